//! Proposed tasks. The token goes into the title, the one property that every tracker has.

use notion_client::objects::page::PageProperty;
use serde::de::IgnoredAny;

use super::client::{Call, Client, checked};
use super::failure::Outcome;
use super::journal::link_to;
use super::replies::{Column, Page};
use super::tracker::TrackerColumns;
use super::{markup, requests};
use crate::config::schema::{Schema, Stage};
use crate::model::{EntryLink, Proposal};
use crate::services::board::BoardError;

pub async fn find(client: &Client, tracker: &TrackerColumns, token: &str) -> Outcome<Vec<EntryLink>> {
    let call =
        Call::query(&tracker.source, requests::rows_containing(&[&tracker.title], token)).only(["title"]);
    let carrying =
        |page: Page| (!page.is_gone() && markup::has_token(&page.title(), token)).then(|| link_to(&page));
    client.list(call, carrying).await
}

pub async fn create(
    client: &Client,
    tracker: &TrackerColumns,
    schema: &Schema,
    proposal: &Proposal,
) -> Outcome<EntryLink> {
    let unreleased = tracker.option(Stage::Unreleased, schema).map_err(BoardError::Schema)?;
    let cells =
        vec![title(tracker, proposal), (&tracker.status, requests::choice(&tracker.status, unreleased))];
    let body = requests::create_row(&tracker.source, cells, &markup::entry_markdown(&proposal.body));
    Ok(link_to(&client.send(&Call::post("pages", body)).await?))
}

pub async fn update(client: &Client, tracker: &TrackerColumns, id: &str, proposal: &Proposal) -> Outcome<()> {
    let path = format!("pages/{}", checked(id)?);
    let body = requests::replace_body(&markup::entry_markdown(&proposal.body));
    client.send::<IgnoredAny>(&Call::patch(&format!("{path}/markdown"), body)).await?;
    client
        .send::<IgnoredAny>(&Call::patch(&path, requests::update(vec![title(tracker, proposal)])))
        .await
        .map(drop)
}

fn title<'a>(tracker: &'a TrackerColumns, proposal: &Proposal) -> (&'a Column, PageProperty) {
    // Another token in the title would pass for that proposal.
    let title = markup::clean(&proposal.title).replace("proposal:", "proposal ");
    (&tracker.title, requests::text(&tracker.title, &format!("{title} [{}]", proposal.token)))
}
