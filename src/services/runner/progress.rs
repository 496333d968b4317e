//! What is known of a run from its session's events so far.

use std::collections::HashSet;
use std::time::Duration;

use crate::base::clock::Time;
use crate::model::{Denial, Ending, Totals, Window};

#[derive(Debug, Default)]
pub struct Progress {
    /// The model answered at least once.
    pub worked: bool,
    pub model: Option<String>,
    /// The main agent's latest words.
    pub summary: String,
    pub has_final_answer: bool,
    /// The latest tool calls, oldest first.
    pub actions: Vec<String>,
    pub denials: Vec<Denial>,
    pub turns: u64,
    /// Of this run so far, after each answer: input and output, without what was read from the cache.
    pub tokens: u64,
    pub totals: Option<Totals>,
    pub limits: Limits,
    pub unconnected_servers: Vec<String>,
    /// How the latest turn ended; cleared when another starts.
    pub ending: Option<Ending>,
    /// The CLI's own announced wait before its next try.
    pub retry_wait: Option<Duration>,
    /// The runner has saved `totals`, so a resume counts on from them. False after a kill.
    pub are_totals_saved: bool,
    pub(super) open_calls: HashSet<String>,
    /// The kind of the last failed request, and whether it named the usage limit.
    pub(super) api_error: Option<(String, bool)>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Limits {
    /// Also true for a plain 429 and during paid overage.
    pub rejected: bool,
    pub overage: bool,
    /// The family of models, if the limit that was reached binds no other.
    pub model: Option<String>,
    pub resets_at: Option<Time>,
    pub windows: Vec<Window>,
}

impl Progress {
    pub fn is_in_tool_call(&self) -> bool {
        !self.open_calls.is_empty()
    }
}
