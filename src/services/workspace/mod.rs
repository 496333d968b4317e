//! Where a task is done: its repositories, a git worktree of each, and what changed there.

mod base;
pub mod branch;
mod changes;
mod checkouts;
mod commits;
mod contents;
mod copy;
mod fast_forward;
mod git;
mod guard;
mod inspect;
pub mod interface;
mod plan;
mod prepare;
pub mod probe;
mod record;
mod removal;
mod saved;
mod snapshot;
#[cfg(test)]
mod tests;
mod workplace;
mod worktree;

pub use checkouts::{checkouts, clone};
pub use fast_forward::fast_forward;
pub use inspect::inspect;
pub use prepare::PrepareError;
pub use removal::empty_bin;
pub use workplace::{Workplace, repo_name, resolve};
