//! What the operator writes, read into validated settings.

pub mod approval;
pub mod budget;
mod dashboard;
mod disk;
pub mod environment;
pub mod finding;
pub mod front_matter;
#[cfg(any(fuzzing, test))]
pub mod fuzz;
pub mod link;
pub mod notify;
pub mod paths;
pub mod postgres;
mod problem;
pub mod schema;
pub mod session_settings;
pub mod settings;
pub mod table;
pub mod task_settings;
pub mod yaml;
mod yaml_size;

pub use problem::{Problem, Usage};
pub use settings::{Config, NotionSettings, Org, is_org_name};

/// The largest settings file of any kind.
pub const FILE_LIMIT: u64 = 1 << 20;
