//! Opens the board that an org's bindings name.

use std::sync::Arc;

use super::Board;
use super::folder::FolderBoard;
use super::mixed::{self, Tasks};
use super::notion::NotionBoard;
use crate::base::text::secrets;
use crate::config::schema::{Location, Schema, TrackerLocation};
use crate::config::{Config, Org, Problem};

/// The board that the org's bindings name. Makes no request.
pub fn open(config: &Config, org: &Org, schema: &Schema) -> Result<Board, Problem> {
    // From here on, the org of a forge tracker has that forge.
    let org = &config.with_tracker(org, &schema.place.tracker)?;
    let place = &schema.place;
    let folders = Board::of(Arc::new(FolderBoard::new(schema)));
    let notion = (!place.in_notion().is_empty()).then(|| notion(config, org, schema)).transpose()?;
    let in_notion = notion.as_ref().unwrap_or(&folders);
    let tasks: Tasks = match &place.tracker {
        TrackerLocation::Folder(_) => Tasks::on(&folders),

        TrackerLocation::Forge(tracker) => super::issues::open(config, org, schema, tracker)?.into(),

        TrackerLocation::Notion(_) => Tasks::on(in_notion),

        TrackerLocation::Linear(team) => super::linear::open(config, org, schema, team)?.into(),
    };
    let journal = match place.activity_log {
        Location::Folder(_) => folders.journal.clone(),
        Location::Notion(_) => in_notion.journal.clone(),
    };
    Ok(mixed::board(place, tasks, journal, folders, notion))
}

fn notion(config: &Config, org: &Org, schema: &Schema) -> Result<Board, Problem> {
    let token = config.notion_token(org)?;
    secrets::register(token.trim());
    Ok(NotionBoard::new(&config.notion, token.trim(), schema).into())
}
