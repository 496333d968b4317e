//! A pull request that `publish` opened for a task.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PullRequest {
    /// The checkout's name.
    pub repo: String,
    /// The repository on the forge, as `owner/name`.
    pub project: String,
    pub number: u64,
    pub url: String,
    /// The commit that `publish` pushed last.
    pub head: String,
}
