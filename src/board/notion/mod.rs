//! The board in Notion.

#[cfg(test)]
#[path = "../../../tests/support/notion/mod.rs"]
pub(crate) mod stand_in;
