//! The worker's own tools, which a session reaches as the MCP server `worker`.

pub mod arguments;
mod attention;
mod family;
mod journal;
pub mod propose;
pub mod recall;
mod reminders;
mod sending;
mod tool;
mod toolbox;

pub use toolbox::for_caller;
