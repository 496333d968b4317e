//! What a person does on each kind of tracker.

mod folder;
mod gitea;
mod interface;
mod labels;
mod notion;

pub use folder::FolderTracker;
pub use gitea::GiteaTracker;
pub use interface::{FOLDER_JOURNAL, Tracker, without_signature};
pub use notion::NotionTracker;
