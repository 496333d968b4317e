//! Where a task is done: its repositories, a git worktree of each, and what changed there.

mod base;
mod changes;
mod copy;
mod git;
mod plan;
mod prepare;
mod record;
mod snapshot;
#[cfg(test)]
mod tests;
mod workplace;
mod worktree;

pub use changes::{Change, ChangeKind};
pub use plan::{Tree, Workspace};
pub use prepare::PrepareError;
pub use workplace::{Workplace, repo_name, resolve};
