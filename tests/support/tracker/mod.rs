//! What a person does on each kind of tracker.

mod folder;
mod gitea;
mod github;
mod interface;
pub mod labels;
mod linear;
mod notion;

pub use folder::FolderTracker;
pub use gitea::GiteaTracker;
pub use github::GitHubTracker;
pub use interface::{FOLDER_JOURNAL, Tracker, without_signature};
pub use notion::NotionTracker;
