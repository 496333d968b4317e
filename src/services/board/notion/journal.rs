//! Entries in the activity log. If a column is missing, its value goes into the title.

use notion_client::objects::page::PageProperty;
use serde::de::IgnoredAny;

use super::client::{Call, Client, checked_id};
use super::collection::Binding;
use super::failure::Outcome;
use super::replies::{Column, DataSource, Named, Page};
use super::{markup, requests};
use crate::base::text::cut;
use crate::config::Problem;
use crate::config::schema::{Properties, Schema};
use crate::model::{Entry, EntryLink};

const TITLE_LIMIT: usize = 300;
const FINAL_NAMES: [&str; 5] = ["Final", "Done", "Complete", "Completed", "Published"];

#[derive(PartialEq)]
pub struct ActivityLog {
    source: String,
    title: Column,
    session: Option<Column>,
    /// The status column, with its Draft option.
    draft: Option<(Column, Named)>,
    task: Option<Column>,
}

impl Binding for ActivityLog {
    const KEY: &str = "activity_log";

    fn bind(source: &DataSource, schema: &Schema) -> Result<ActivityLog, Problem> {
        let names = &schema.properties;
        // Only a Notion page can be the end of a relation. Any other task's id is text.
        let leads_to_tasks = |column: &&Column| match schema.place.in_notion().tracker {
            Some(tracker) => column.relates_to(tracker),
            None => column.kind == "rich_text",
        };
        let status = source.column(&names.entry_status);
        Ok(ActivityLog {
            source: source.id.clone(),
            title: Self::title_column(source, schema)?,
            session: source.column(&names.session).filter(|column| column.kind == "rich_text").cloned(),
            draft: status.and_then(|column| Some((column.clone(), column.option("Draft")?.clone()))),
            task: source.column(&names.entry_task).filter(leads_to_tasks).cloned(),
        })
    }
}

pub fn link_to(page: &Page) -> EntryLink {
    EntryLink { id: page.id.clone(), url: page.link() }
}

impl ActivityLog {
    /// For each missing column: the consequence, and the column to add.
    pub fn gaps(&self, schema: &Schema) -> Vec<(&'static str, String)> {
        let Properties { session, entry_status, entry_task, .. } = &schema.properties;
        let mut gaps = Vec::new();
        if self.session.is_none() {
            gaps.push(("the session token goes into the title", format!("a text property `{session}`")));
        }
        if self.draft.is_none() {
            let column = format!("a select `{entry_status}` with the option `Draft`");
            gaps.push(("a draft is marked in its title", column));
        }
        if self.task.is_none() {
            let column = match schema.place.in_notion().tracker {
                Some(_) => format!("a relation `{entry_task}` to the tracker"),
                None => format!("a text property `{entry_task}`"),
            };
            gaps.push(("an entry does not link to its task", column));
        }
        gaps
    }

    /// The oldest, if there are duplicates. A session that writes its own entry may put the token in either place.
    pub async fn find(&self, client: &Client, token: &str) -> Outcome<Option<EntryLink>> {
        let columns: Vec<_> = self.session.iter().chain([&self.title]).collect();
        let call = Call::query(&self.source, requests::rows_containing(&columns, token));
        let carries_token = |page: &Page| {
            columns
                .iter()
                .filter_map(|column| page.cell(&column.name))
                .any(|cell| markup::has_token(&cell.text(), token))
        };
        let call = call.only(columns.iter().map(|column| column.id.as_str()));
        let found = client
            .list(call, |page: Page| (!page.is_gone() && carries_token(&page)).then(|| link_to(&page)))
            .await?;
        Ok(found.into_iter().next())
    }

    pub async fn create(&self, client: &Client, entry: &Entry, link_task: bool) -> Outcome<Page> {
        let mut cells = self.cells(entry);
        if let (Some(column), Some(task), true) = (&self.task, &entry.task_id, link_task) {
            let is_text = column.kind == "rich_text";
            cells.push((
                column,
                if is_text { requests::text(column, task) } else { requests::relation(task) },
            ));
        }
        // Left alone, a status takes its default, which may be Draft.
        cells.extend(self.final_status().filter(|_| !entry.draft));
        let body = requests::create_row(&self.source, cells, &markup::entry_markdown(&entry.body));
        client.send(&Call::post("pages", body)).await
    }

    /// The Draft mark comes off last, and only if it is there: a person may have set another status.
    pub async fn update(&self, client: &Client, id: &str, entry: &Entry) -> Outcome<Page> {
        let page = rewrite_page(client, id, &entry.body, self.cells(entry)).await?;
        match &self.draft {
            Some((column, draft))
                if !entry.draft && page.cell(&column.name).is_some_and(|cell| cell.text() == draft.name) =>
            {
                let body = self
                    .final_status()
                    .map_or_else(|| requests::clear(column), |cell| requests::update(vec![cell]));
                client.send(&Call::patch(&format!("pages/{}", checked_id(id)?), body)).await
            }
            _ => Ok(page),
        }
    }

    fn cells(&self, entry: &Entry) -> Vec<(&Column, PageProperty)> {
        let (mut title, mut cells) = (cut::line(&markup::clean(&entry.title), TITLE_LIMIT), Vec::new());
        // Another session's token in a title would be mistaken for that session's entry.
        title = title.replace("session:", "session ");
        match &self.session {
            Some(column) => cells.push((column, requests::text(column, &entry.token))),
            None => title = format!("{title} {}", entry.token),
        }
        match &self.draft {
            _ if !entry.draft => {}
            Some((column, draft)) => cells.push((column, requests::choice(column, draft))),
            None => title = format!("[Draft] {title}"),
        }
        cells.push((&self.title, requests::text(&self.title, &title)));
        cells
    }

    /// A select can be empty, but a status cannot.
    fn final_status(&self) -> Option<(&Column, PageProperty)> {
        let (column, draft) = self.draft.as_ref().filter(|(column, _)| column.kind == "status")?;
        let named = FINAL_NAMES.iter().find_map(|name| column.option(name));
        let option = named.or_else(|| column.options().iter().find(|option| *option != draft))?;
        Some((column, requests::choice(column, option)))
    }
}

/// Replaces a page's text, and then sets these cells.
async fn rewrite_page(
    client: &Client,
    id: &str,
    text: &str,
    cells: Vec<(&Column, PageProperty)>,
) -> Outcome<Page> {
    let path = format!("pages/{}", checked_id(id)?);
    let body = requests::replace_body(&markup::entry_markdown(text));
    client.send::<IgnoredAny>(&Call::patch(&format!("{path}/markdown"), body)).await?;
    client.send(&Call::patch(&path, requests::update(cells))).await
}
