//! The operations that the command line, the dashboard and the MCP server share.

pub mod report;
pub mod steering;
