//! Whether a session may start now, and if not, why.

pub mod breaker;
pub mod budget;
pub mod choice;
pub mod conditions;
pub mod holds;
pub mod pause;
pub mod repo_limits;
mod runner_list;
pub mod shares;
pub mod slot;
pub mod windows;
