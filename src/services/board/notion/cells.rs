//! A new task's repositories, project, blockers, priority and parent, as values of the tracker's own columns.

use serde_json::{Map, Value, json};

use super::client::{Call, Client};
use super::failure::{Failure, HOW_TO_SHARE, Outcome};
use super::replies::{Column, Named, Page};
use super::tracker::TrackerColumns;
use crate::base::text::words;
use crate::config::schema::Schema;
use crate::model::Proposal;

#[derive(Default)]
pub struct Cells {
    values: Map<String, Value>,
    /// What the tracker has no place for, each with the fix.
    pub gaps: Vec<String>,
}

/// A column with its value, or why there is none.
type Filled<'a> = Result<(&'a Column, Value), String>;

impl Cells {
    fn put(&mut self, filled: Filled) {
        match filled {
            Ok((column, value)) => {
                drop(self.values.insert(column.name.clone(), json!({&column.kind: value})))
            }
            Err(gap) => self.gaps.push(gap),
        }
    }

    /// Repositories on the card itself would win over its project's.
    pub fn clear_repos(&mut self, schema: &Schema, tracker: &TrackerColumns) {
        let Some(column) = tracker.repos_column(schema) else { return };
        match column.kind.as_str() {
            "multi_select" | "rich_text" | "relation" => self.put(Ok((column, json!([])))),
            "select" | "url" => self.put(Ok((column, Value::Null))),
            _ => {}
        }
    }

    pub fn add_to(self, request: &mut Value) {
        if let Some(properties) = request["properties"].as_object_mut() {
            properties.extend(self.values);
        }
    }
}

pub async fn of(
    client: &Client,
    schema: &Schema,
    tracker: &TrackerColumns,
    proposal: &Proposal,
) -> Outcome<Cells> {
    let mut cells = Cells::default();
    let lacks = |what: &str, name: &str, key: &str| {
        format!(
            "the tracker has no {what} `{name}`; add one in Notion, or name yours under `{key}` in _schema.md"
        )
    };
    if !proposal.repos.is_empty() {
        let name = schema.workplace_path.last().map_or("", String::as_str);
        cells.put(match tracker.repos_column(schema) {
            Some(column) => repos(client, column, &proposal.repos).await?,
            None => Err(lacks("property", name, "workplace_path")),
        });
    }
    if let Some(id) = &proposal.project {
        let name = schema.workplace_path.first().map_or("", String::as_str);
        let filled = tracker.project_column(schema).map(|(_, column)| (column, pages([id])));
        cells.put(filled.ok_or_else(|| lacks("relation", name, "workplace_path")));
    }
    if !proposal.blocked_by.is_empty() {
        let filled = tracker.blocked_by.as_ref().map(|column| (column, pages(&proposal.blocked_by)));
        cells.put(
            filled.ok_or_else(|| lacks("relation", &schema.properties.blocked_by, "properties.blocked_by")),
        );
    }
    if let Some(number) = proposal.priority {
        cells.put(match &tracker.priority {
            Some(column) => priority(column, number),
            None => Err(lacks("property", &schema.properties.priority, "properties.priority")),
        });
    }
    if let Some((column, id)) = tracker.parent.as_ref().zip(proposal.parent.as_ref()) {
        cells.put(Ok((column, pages([id]))));
    }
    Ok(cells)
}

fn pages<'a>(ids: impl IntoIterator<Item = &'a String>) -> Value {
    ids.into_iter().map(|id| json!({"id": id})).collect()
}

fn text(text: &str) -> Value {
    json!([{"type": "text", "text": {"content": text}}])
}

async fn repos<'a>(client: &Client, column: &'a Column, names: &[String]) -> Outcome<Filled<'a>> {
    let value = match (column.kind.as_str(), names) {
        ("multi_select", _) => names.iter().map(|name| json!({"name": name})).collect(),
        ("rich_text", _) => text(&names.join(", ")),
        ("select", [name]) => json!({"name": name}),
        ("url", [name]) => json!(name),
        ("select" | "url", _) => {
            return Ok(Err(format!("`{}` holds only one repository; make it a multi-select", column.name)));
        }
        ("relation", _) => return related_repos(client, column, names).await,
        _ => {
            return Ok(Err(format!("`{}` cannot be written; link a project to the repository", column.name)));
        }
    };
    Ok(Ok((column, value)))
}

async fn related_repos<'a>(client: &Client, column: &'a Column, names: &[String]) -> Outcome<Filled<'a>> {
    let call = Call::query(column.related_source().unwrap_or_default(), json!({"page_size": 100}));
    let row = |page: Page| (!page.is_gone()).then(|| (page.title(), page.id));
    let rows = match client.list(call.only(["title"]), row).await {
        Err(Failure::NotFound(_)) => {
            return Ok(Err(format!("the database behind `{}` cannot be read; {HOW_TO_SHARE}", column.name)));
        }
        rows => rows?,
    };
    // A row's title is `name`, `org/name` or a git URL.
    let is_named = |title: &str, name: &str| {
        let last = title.trim().trim_end_matches('/').rsplit(['/', ':']).next().unwrap_or_default();
        words::same(last.trim_end_matches(".git"), name)
    };
    let id = |name: &String| {
        let found = rows.iter().find(|(title, _)| is_named(title, name)).map(|(_, id)| id);
        found.ok_or_else(|| format!("the database behind `{}` has no row `{name}`; add one", column.name))
    };
    Ok(names.iter().map(id).collect::<Result<Vec<_>, _>>().map(|ids| (column, pages(ids))))
}

/// For a select, the option with that number in its name. If no option has a number, they count from 1.
fn priority(column: &Column, number: f64) -> Filled<'_> {
    let value = match column.kind.as_str() {
        "number" => json!(number),
        "rich_text" => text(&number.to_string()),
        "select" | "status" => {
            let options = column.options();
            let in_name = |option: &Named| {
                option.name.split(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse::<f64>().ok())
            };
            let is_numbered = options.iter().any(|option| in_name(option).is_some());
            let numbers = options.iter().zip(1..).filter_map(|(option, place)| {
                Some((if is_numbered { in_name(option)? } else { f64::from(place) }, option))
            });
            let Some((_, option)) = numbers.clone().find(|(own, _)| *own == number) else {
                let listed: Vec<_> =
                    numbers.map(|(own, option)| format!("{own} for `{}`", option.name)).collect();
                return Err(format!(
                    "`{}` has no option {number}; give one of: {}",
                    column.name,
                    listed.join(", ")
                ));
            };
            json!({"name": option.name})
        }
        _ => return Err(format!("`{}` cannot be written; leave the priority out", column.name)),
    };
    Ok((column, value))
}
