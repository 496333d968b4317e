//! The operations that the command line, the dashboard and the MCP server share.

pub mod allow;
pub mod chat;
pub mod commands;
pub mod context;
pub mod diff;
pub mod disk;
pub mod filing;
pub mod merging;
pub mod open;
pub mod people;
pub mod report;
pub mod send_back;
pub mod steering;
pub mod tasks;
pub mod writes;
