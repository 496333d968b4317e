//! Where a task is done: its repositories, a git worktree of each, and what changed there.

mod base;
mod changes;
mod copy;
mod git;
mod inspect;
mod plan;
mod prepare;
mod record;
mod snapshot;
#[cfg(test)]
mod tests;
mod workplace;
mod worktree;

pub use changes::Change;
pub use inspect::inspect;
pub use plan::{Tree, Workspace};
pub use prepare::PrepareError;
#[cfg(test)]
pub use workplace::repo_name;
pub use workplace::{Workplace, checkout_names, resolve};
