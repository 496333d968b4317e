//! The worker's own tools, which a session reaches as the MCP server `worker`.

mod arguments;
mod attention;
mod family;
mod journal;
mod propose;
mod recall;
mod sending;
mod toolbox;

pub use toolbox::for_caller;
