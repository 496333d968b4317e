//! A card that waits for a verdict, and the order of such cards. Users' scripts rely on these JSON keys.

use serde::{Serialize, Serializer};
use serde_json::json;

use crate::base::clock::Time;
use crate::base::sort;
use crate::base::text::cut;
use crate::model::{Change, CheckResult, Outcome, Run, Task};

/// `status` and the digest only count the cards behind these.
const MOST_IN_SUMMARY: usize = 100;

#[derive(Default, Serialize)]
pub struct ToReview {
    /// All of them; JSON has the first ones, in brief.
    #[serde(serialize_with = "in_brief")]
    pub cards: Vec<Waiting>,
    pub total: usize,
    /// Boards that could not be asked, and task files that could not be read.
    pub problems: Vec<String>,
}

#[derive(Clone, Default, Serialize)]
pub struct Waiting {
    pub org: String,
    pub task_id: String,
    /// The shortest name that commands take for it.
    pub short_id: String,
    pub title: String,
    pub url: String,
    /// The board has just said that it waits.
    pub confirmed: bool,
    /// Of its latest run, as are the next five. `None` if it was not run on this host.
    pub run_id: Option<String>,
    pub outcome: Option<Outcome>,
    pub reason: Option<String>,
    pub check: Option<CheckResult>,
    pub caveats: Vec<String>,
    pub ended_at: Option<Time>,
    pub files: Option<usize>,
    pub added: Option<u64>,
    pub removed: Option<u64>,
    /// `None` until git has been asked, as is `conflicts`.
    pub behind: Option<u64>,
    pub conflicts: Option<Vec<String>>,
    /// The ids of the tasks that have to be accepted first.
    pub lands_after: Vec<String>,
    pub pull_requests: Vec<Pull>,
    /// Of all its priced runs.
    pub cost_usd: Option<f64>,
    pub unpriced_runs: u32,
    /// Why its workspace could not be examined.
    pub problem: Option<String>,
    #[serde(skip)]
    pub task: Task,
    #[serde(skip)]
    pub run: Option<Run>,
}

#[derive(Clone, Serialize)]
pub struct Pull {
    pub repo: String,
    pub number: u64,
    pub url: String,
}

impl ToReview {
    pub fn new(mut cards: Vec<Waiting>, problems: Vec<String>) -> ToReview {
        // Oldest first among equals, which puts a blocker before the tasks that stand on it.
        sort::by_key(&mut cards, |card| (card.urgency(), card.ended_at));
        ToReview { total: cards.len(), cards, problems }
    }
}

impl Waiting {
    pub fn count(&mut self, changes: &[Change]) {
        self.files = Some(changes.len());
        self.added = Some(changes.iter().filter_map(|change| change.added).sum());
        self.removed = Some(changes.iter().filter_map(|change| change.removed).sum());
    }

    pub fn outcome_name(&self) -> &'static str {
        self.outcome.map_or("elsewhere", Outcome::name)
    }

    /// For `status` and the digest.
    pub fn line(&self) -> String {
        let outcome = (self.outcome != Some(Outcome::Done)).then(|| self.outcome_name().to_string());
        let notes: Vec<_> = outcome.into_iter().chain(self.caveats.iter().cloned()).collect();
        let notes = if notes.is_empty() { String::new() } else { format!(" ({})", notes.join(", ")) };
        format!("{}: {}{notes}", self.short_id, cut::line(&self.title, 60))
    }

    /// Lower needs more care.
    fn urgency(&self) -> u8 {
        let has_conflicts = self.conflicts.as_ref().is_some_and(|paths| !paths.is_empty());
        let was_denied = self.run.as_ref().is_some_and(|run| !run.denials.is_empty());
        match self.outcome {
            None => 5,
            Some(Outcome::Done) if has_conflicts || self.problem.is_some() => 2,
            Some(Outcome::Done) if was_denied || self.check != Some(CheckResult::Passed) => 3,
            Some(Outcome::Done) => 4,
            Some(Outcome::Flagged) => 1,
            Some(_) => 0,
        }
    }
}

fn in_brief<S: Serializer>(cards: &[Waiting], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(cards.iter().take(MOST_IN_SUMMARY).map(|card| {
        let Waiting { org, task_id, short_id, title, url, outcome, .. } = card;
        json!({"org": org, "task_id": task_id, "short_id": short_id, "title": title, "url": url, "outcome": outcome})
    }))
}
