//! `mcp`: the worker as a stdio MCP server, for the operator's own Claude Code or editor.

mod catalogue;
mod jobs;
mod proposal;
mod server;

pub use server::run;
