//! Starts child processes and finds their descendants.

mod capture;
pub mod descendants;
mod foreground;
pub mod keep_awake;
pub mod linux;
mod lsof;
pub mod output_file;
mod platform;
mod portable;
pub mod socket;
mod spawn;
pub mod supervisor;
mod system;
mod vars;

pub use capture::{Exit, Output};
pub use descendants::ProcessTable;
pub use platform::is_portable;
pub use spawn::{Group, Spawn, USUAL_PATH, find_program, own_binary};
pub use system::{SystemProcesses, user_of};
pub use vars::Vars;
