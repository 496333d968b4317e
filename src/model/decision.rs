//! What the approval gate decided about one tool call.

use serde::{Deserialize, Serialize};

use crate::base::clock::Time;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DecisionState {
    #[default]
    Waiting,
    Approved,
    Denied,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Judge {
    #[default]
    Person,
    Command,
    Engine,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Decision {
    pub id: i64,
    pub at: Time,
    pub call: String,
    pub decision: DecisionState,
    pub by: Judge,
    pub reason: String,
}

impl Decision {
    pub fn line(&self) -> String {
        format!(
            "{} {} ({})",
            ["waiting:", "approved:", "denied:"][self.decision as usize],
            self.call,
            self.reason
        )
    }
}
