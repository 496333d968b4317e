//! Read-only reports for the command line, the dashboard and the MCP server.

pub mod agents;
pub mod cost;
pub mod current_patch;
pub mod digest;
pub mod for_person;
mod gather;
pub mod needs;
pub mod plan;
pub mod queue;
pub mod review;
pub mod runs;
pub mod scope;
mod shape;
pub mod status;
pub mod wording;

pub use gather::gather;
pub use shape::*;
