//! Proposed tasks. The token goes into the title, the one property that every tracker has.

use std::sync::Arc;

use async_trait::async_trait;
use notion_client::objects::page::PageProperty;

use super::client::Call;
use super::journal::{link_to, rewrite_page};
use super::replies::{Column, Page};
use super::tracker::TrackerColumns;
use super::{NotionBoard, markup, requests};
use crate::config::schema::Stage;
use crate::model::{EntryLink, Proposal};
use crate::services::board::{BoardError, BoardResult, Proposals};

#[async_trait]
impl Proposals for NotionBoard {
    async fn find(&self, token: &str) -> BoardResult<Vec<EntryLink>> {
        let carrying =
            |page: Page| (!page.is_gone() && markup::has_token(&page.title(), token)).then(|| link_to(&page));
        let find = |tracker: Arc<TrackerColumns>| {
            let call = Call::query(&tracker.source, requests::rows_containing(&[&tracker.title], token));
            self.client.list(call.only(["title"]), carrying)
        };
        Ok(self.tracker.with(find).await?)
    }

    async fn create(&self, proposal: &Proposal) -> BoardResult<EntryLink> {
        let create = |tracker: Arc<TrackerColumns>| async move {
            let unreleased = tracker.option(Stage::Unreleased, &self.schema).map_err(BoardError::Schema)?;
            let status = (&tracker.status, requests::choice(&tracker.status, unreleased));
            let cells = vec![title(&tracker, proposal), status];
            let body = requests::create_row(&tracker.source, cells, &markup::entry_markdown(&proposal.body));
            self.client.send(&Call::post("pages", body)).await
        };
        Ok(link_to(&self.tracker.with(create).await?))
    }

    async fn update(&self, id: &str, proposal: &Proposal) -> BoardResult<()> {
        let update = |tracker: Arc<TrackerColumns>| async move {
            rewrite_page(&self.client, id, &proposal.body, vec![title(&tracker, proposal)]).await
        };
        Ok(self.tracker.with(update).await.map(drop)?)
    }
}

fn title<'a>(tracker: &'a TrackerColumns, proposal: &Proposal) -> (&'a Column, PageProperty) {
    // Another token in the title would be mistaken for that proposal.
    let title = markup::clean(&proposal.title).replace("proposal:", "proposal ");
    (&tracker.title, requests::text(&tracker.title, &format!("{title} [{}]", proposal.token)))
}
