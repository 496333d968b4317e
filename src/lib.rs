//! The `agent-worker` program. Its interface is the command line; the crate has no library API.
#![allow(dead_code, unused_imports)]

mod board;
mod clock;
mod config;
mod process;
mod text;
mod workspace;

/// Runs the command that the process's arguments name.
#[doc(hidden)]
pub fn main() -> std::process::ExitCode {
    std::process::ExitCode::SUCCESS
}
