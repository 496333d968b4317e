//! What is known of a run from its session's events so far.

use std::collections::HashSet;
use std::time::Duration;

use crate::base::clock::Time;
use crate::base::text::{cut, secrets};
use crate::model::{Denial, Ending, Totals, Window};

const KEPT_ACTIONS: usize = 40;
const MOST_OPEN_CALLS: usize = 1000;
const KEPT_DENIALS: usize = 20;
const SUMMARY_LIMIT: usize = 20_000;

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
    /// The ids of this turn's answers that are in `tokens`.
    pub(super) counted_answers: HashSet<String>,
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

    pub(super) fn open_call(&mut self, id: &str, summary: String) {
        if self.open_calls.len() < MOST_OPEN_CALLS {
            self.open_calls.insert(id.into());
        }
        self.actions.push(summary);
        self.actions.drain(..self.actions.len().saturating_sub(KEPT_ACTIONS));
    }

    pub(super) fn note_denial(&mut self, denial: Denial) {
        if !self.denials.contains(&denial) && self.denials.len() < KEPT_DENIALS {
            self.denials.push(denial);
        }
    }

    pub(super) fn summarize(&mut self, text: &str) {
        if !text.trim().is_empty() {
            let masked = secrets::mask(&cut::head_and_tail(text.trim(), SUMMARY_LIMIT));
            self.summary = cut::head_and_tail(&masked, SUMMARY_LIMIT);
        }
    }
}
