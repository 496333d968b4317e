//! New tasks. A token goes into the title, the one property that every tracker has. An added task carries none.

use std::sync::Arc;

use async_trait::async_trait;
use chrono::TimeDelta;
use serde::de::IgnoredAny;
use serde_json::json;

use super::client::{Call, checked_id};
use super::journal::link_to;
use super::replies::{Page, page_url};
use super::tracker::TrackerColumns;
use super::{NotionBoard, cells, markup, requests};
use crate::base::clock::Time;
use crate::model::{EntryLink, Proposal};
use crate::services::board::{BoardError, BoardResult, Card, Project, Proposals, Route};

/// Notion cuts a page's time to the minute, and its clock is not ours.
const CLOCK_MARGIN: TimeDelta = TimeDelta::minutes(10);

#[async_trait]
impl Proposals for NotionBoard {
    async fn find(&self, token: &str) -> BoardResult<Vec<EntryLink>> {
        // What stands before a proposal's own token is a title that a session chose.
        let is_own =
            |title: &str| token.starts_with(Proposal::PROPOSED) || !title.contains(Proposal::IN_TITLE);
        self.titled(token, |page| markup::has_token(&page.title(), token) && is_own(&page.title())).await
    }

    async fn find_added(&self, proposal: &Proposal, since: Time) -> BoardResult<Vec<EntryLink>> {
        let (title, own_user) = (title(proposal), self.notes.own_user().await?);
        let earliest = since.min(self.client.server_time()) - CLOCK_MARGIN;
        let is_it = |page: &Page| {
            page.title() == title
                && page.created_time >= Some(earliest)
                && page.created_by.as_ref().is_some_and(|author| author.id == own_user)
        };
        self.titled(&title, is_it).await
    }

    async fn gap(&self, proposal: &Proposal) -> BoardResult<Option<String>> {
        if proposal.body.lines().count() > markup::LINE_LIMIT {
            return Ok(Some(format!(
                "Notion takes a body of at most {} lines; shorten it",
                markup::LINE_LIMIT
            )));
        }
        let tracker = self.tracker.get().await?;
        Ok(cells::of(&self.client, &self.schema, &tracker, proposal).await?.gaps.into_iter().next())
    }

    async fn create(&self, proposal: &Proposal) -> BoardResult<EntryLink> {
        let create = |tracker: Arc<TrackerColumns>| async move {
            let stage = tracker.option(proposal.stage(), &self.schema).map_err(BoardError::Schema)?;
            let own = vec![
                (&tracker.title, requests::text(&tracker.title, &title(proposal))),
                (&tracker.status, requests::choice(&tracker.status, stage)),
            ];
            let mut body = requests::create_row(&tracker.source, own, &markdown(proposal));
            cells::of(&self.client, &self.schema, &tracker, proposal).await?.add_to(&mut body);
            self.client.send(&Call::post("pages", body)).await
        };
        Ok(link_to(&self.tracker.with(create).await?))
    }

    async fn update(&self, id: &str, proposal: &Proposal) -> BoardResult<()> {
        let path = &format!("pages/{}", checked_id(id)?);
        let update = |tracker: Arc<TrackerColumns>| async move {
            let mut body =
                requests::update(vec![(&tracker.title, requests::text(&tracker.title, &title(proposal)))]);
            let mut cells = cells::of(&self.client, &self.schema, &tracker, proposal).await?;
            if proposal.project.is_some() && proposal.repos.is_empty() {
                cells.clear_repos(&self.schema, &tracker);
            }
            cells.add_to(&mut body);
            let text = requests::replace_body(&markdown(proposal));
            self.client.send::<IgnoredAny>(&Call::patch(&format!("{path}/markdown"), text)).await?;
            self.client.send::<IgnoredAny>(&Call::patch(path, body)).await
        };
        Ok(self.tracker.with(update).await.map(drop)?)
    }

    async fn projects(&self) -> BoardResult<Vec<Project>> {
        let tracker = self.tracker.get().await?;
        let Some((position, column)) = tracker.project_column(&self.schema) else { return Ok(Vec::new()) };
        let project = |page: Page| {
            let later = self.schema.workplace_path.iter().enumerate().skip(position + 1);
            let mut filled: Vec<_> =
                later.filter_map(|(at, name)| Some((at, page.cell(name)?.values()))).collect();
            filled.retain(|(_, values)| !values.is_empty());
            // A row that is whole saves reading the page again.
            if filled.is_empty() || page.cells().any(|(_, cell)| cell.has_more()) {
                filled = vec![(position, vec![page.id.clone()])];
            }
            (!page.is_gone()).then(|| Project { title: page.title(), route: Route { filled }, id: page.id })
        };
        let source = column.related_source().unwrap_or_default();
        Ok(self.client.list(Call::query(source, json!({"page_size": 100})), project).await?)
    }

    async fn project_of(&self, card: &Card) -> BoardResult<Option<Project>> {
        let tracker = self.tracker.get().await?;
        Ok(tracker.project_column(&self.schema).and_then(|(position, _)| Project::on(card, position)))
    }
}

impl NotionBoard {
    async fn titled(&self, text: &str, is_it: impl Fn(&Page) -> bool + Sync) -> BoardResult<Vec<EntryLink>> {
        let link = |page: Page| (!page.is_gone() && is_it(&page)).then(|| link_to(&page));
        let find = |tracker: Arc<TrackerColumns>| {
            let call = Call::query(&tracker.source, requests::rows_containing(&[&tracker.title], text));
            self.client.list(call.only(["title"]), &link)
        };
        Ok(self.tracker.with(find).await?)
    }
}

fn title(proposal: &Proposal) -> String {
    // Another token in the title would be mistaken for that proposal.
    let title = markup::clean(&proposal.title).replace(Proposal::PROPOSED, "proposal ");
    if proposal.is_added() { title } else { format!("{title} [{}]", proposal.token) }
}

fn markdown(proposal: &Proposal) -> String {
    let parent = proposal.parent.as_ref().map(|id| format!("\n\nProposed by [this task]({}).", page_url(id)));
    markup::entry_markdown(&proposal.body) + &parent.unwrap_or_default()
}
