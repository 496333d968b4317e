//! Starts the coding agent for a session and reads what it does.

pub mod claude;
pub mod prompt;
pub mod skills;
