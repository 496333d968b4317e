//! Opens the board that an org's bindings name.

use std::sync::Arc;

use super::Board;
use super::folder::FolderBoard;
use super::notion::NotionBoard;
use crate::base::text::secrets;
use crate::config::schema::{Place, Schema};
use crate::config::{Config, Org, Problem};

/// The board that the org's bindings name. Makes no request.
pub fn open(config: &Config, org: &Org, schema: &Schema) -> Result<Board, Problem> {
    Ok(match &schema.place {
        Place::Folder(folders) => Board::of(Arc::new(FolderBoard::new(schema, folders))),
        Place::Notion(ids) => {
            let token = config.notion_token(org)?;
            secrets::register(token.trim());
            NotionBoard::new(&config.notion, token.trim(), schema, ids).into()
        }
    })
}
