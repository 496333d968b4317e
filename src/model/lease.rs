//! A host's right to work on a card that several hosts can see.

use serde::{Deserialize, Serialize};

/// Stored before it is asked for, so that it can be released after a crash.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Lease {
    pub task_id: String,
    pub claim_id: String,
    pub session_id: String,
    /// Where this host does the work.
    pub workspace: String,
    /// From the grant.
    pub fence: i64,
}
