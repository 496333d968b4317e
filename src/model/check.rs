//! What became of the operator's own commands around a task's run: `check` and `after`.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckResult {
    Passed,
    Failed,
    #[default]
    NotChecked,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Check {
    #[serde(rename = "verdict")]
    pub result: CheckResult,
    pub command: Option<String>,
    /// Why it failed, or was not run.
    pub reason: Option<String>,
    /// The start and end of what a failed check printed.
    pub output: Option<String>,
    /// How often a failure went back to the session in this claim.
    pub rounds: u32,
    /// Files that define the check, and that the task changed.
    pub definition_changed: Vec<String>,
    /// Files that the check itself wrote or deleted.
    pub left_behind: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AfterState {
    Due,
    Running,
    Succeeded,
    Failed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct After {
    pub state: AfterState,
    /// The text that was posted on the card.
    pub message: Option<String>,
}
