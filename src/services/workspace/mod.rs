//! Where a task is done: its repositories, a git worktree of each, and what changed there.

pub mod attachments;
mod base;
pub mod branch;
mod changes;
mod checkouts;
mod commits;
mod confine;
mod contents;
mod copy;
mod fast_forward;
pub mod files;
pub mod filters;
mod git;
pub mod git_folder;
pub mod git_version;
mod guard;
pub mod ignores;
pub mod index;
mod inspect;
pub mod interface;
pub mod made;
mod plan;
mod prepare;
pub mod probe;
mod record;
mod reflog;
mod removal;
pub mod restore;
mod saved;
mod snapshot;
pub mod survey;
#[cfg(test)]
mod tests;
pub mod work_list;
mod workplace;
mod worktree;

pub use checkouts::{Origin, checkouts, clone, origin};
pub use fast_forward::fast_forward;
pub use files::{Listing, same as same_file};
pub use inspect::inspect;
pub use made::Maker;
pub use prepare::PrepareError;
pub use removal::empty_bin;
pub use workplace::{Workplace, repo_name, resolve};
