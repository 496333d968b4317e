//! Starts child processes and finds their descendants.

mod capture;
pub mod descendants;
mod foreground;
pub mod linux;
pub mod output_file;
pub mod socket;
mod spawn;
pub mod supervisor;
mod vars;

pub use capture::{Exit, Output};
pub use descendants::ProcessTable;
pub use linux::SystemProcesses;
pub use spawn::{Group, Spawn, USUAL_PATH, find_program, own_binary};
pub use vars::Vars;
