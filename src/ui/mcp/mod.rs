//! `mcp`: the worker as a stdio MCP server, for the operator's own Claude Code or editor.

mod catalogue;
mod jobs;
mod server;

pub use server::run;
