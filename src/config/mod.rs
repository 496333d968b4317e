//! What the operator writes, read into validated settings.

pub mod approval;
pub mod budget;
pub mod card_settings;
pub mod codex;
pub mod codex_support;
pub mod copied_secrets;
pub mod credentials;
mod dashboard;
mod disk;
pub mod edit;
pub mod environment;
pub mod finding;
pub mod follow;
pub mod forge;
pub mod front_matter;
#[cfg(any(fuzzing, test))]
pub mod fuzz;
mod linear;
pub mod link;
pub mod notify;
mod notion;
mod org;
pub mod paths;
mod place;
pub mod postgres;
mod problem;
pub mod runners;
pub mod sandbox;
pub mod schema;
pub mod session_settings;
pub mod settings;
pub mod table;
pub mod task_list;
pub mod task_settings;
pub mod telegram;
pub mod tool_rule;
mod tracker_access;
pub mod tracker_link;
pub mod values;
pub mod yaml;
mod yaml_size;

/// The largest settings file of any kind.
pub const FILE_LIMIT: u64 = 1 << 20;

pub use linear::LinearSettings;
pub use notion::NotionSettings;
pub use org::{LINEAR_TOKEN, Org, is_org_name};
pub use problem::{Fixable, Problem, Usage};
pub use settings::Config;
