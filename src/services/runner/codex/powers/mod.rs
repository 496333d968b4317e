//! What a Codex session may do. Codex asks before each command, edit and MCP call, and the worker answers by the
//! rules that Claude Code would apply.

mod approvals;
mod commands;
mod files;
mod programs;
mod sandbox;
mod servers;
#[cfg(test)]
mod tests;
mod thread;
mod worker_tools;

pub use approvals::Powers;
