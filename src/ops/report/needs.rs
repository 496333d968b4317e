//! What needs a person. Every screen asks here before it says that nothing does.

use chrono::TimeDelta;

use super::Overview;
use crate::base::text::{cut, words};

/// A flagged job has no card or alert to close, so it counts for this long.
const FLAGGED_JOB_LIFE: TimeDelta = TimeDelta::hours(24);

pub struct Needs {
    pub requests: usize,
    pub to_review: usize,
    /// What is neither a request nor a card to review.
    pub others: Vec<Need>,
}

pub struct Need {
    pub kind: NeedKind,
    pub text: String,
    pub run_id: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum NeedKind {
    CannotStart,
    SetAside,
    NotMerged,
    FlaggedJob,
    NotRead,
}

impl Needs {
    pub fn total(&self) -> usize {
        self.requests + self.to_review + self.others.len()
    }
}

/// What an open alert already says is counted once.
pub fn of(overview: &Overview) -> Needs {
    let Overview { attention, orgs, to_review, .. } = overview;
    let mut others = Vec::new();
    let mut add = |kind, text| others.push(Need { kind, text, run_id: None });
    let prefix = |org: &str| if orgs.len() > 1 { format!("{org}: ") } else { String::new() };
    let has_no_alert = |text: &&String| attention.iter().all(|request| !request.title.contains(*text));

    for org in orgs {
        let name = prefix(&org.name);
        for card in org.queue.cards.iter().filter(|card| card.needs_person) {
            add(
                NeedKind::CannotStart,
                format!("{name}\"{}\" cannot be started: {}", cut::line(&card.title, 60), card.reason),
            );
        }
        let scope = format!("outbox:{}", org.name);
        if org.unsent.set_aside > 0 && attention.iter().all(|request| request.scope != scope) {
            let writes = words::count(org.unsent.set_aside, "write");
            add(NeedKind::SetAside, format!("{name}{writes} set aside; see `agent-worker outbox`"));
        }
        if let Some(error) = org.queue.error.as_ref().filter(has_no_alert) {
            add(NeedKind::NotRead, format!("{name}the board cannot be read: {error}"));
        }
    }
    for task in &overview.not_merged {
        add(
            NeedKind::NotMerged,
            format!("{}\"{}\" is done, but not merged", prefix(&task.org), cut::line(&task.title, 60)),
        );
    }
    let problems = to_review.problems.iter().chain(&overview.job_problems).chain(&overview.agent_problems);
    problems.filter(has_no_alert).for_each(|problem| add(NeedKind::NotRead, problem.clone()));
    for job in overview.jobs.iter().filter(|job| job.last_result == Some("flagged")) {
        if job.last_attempt.is_some_and(|at| overview.at - at < FLAGGED_JOB_LIFE) {
            let text = format!("the job {} is flagged{}", job.name, super::wording::cause(&job.reason));
            others.push(Need { kind: NeedKind::FlaggedJob, text, run_id: job.run_id.clone() });
        }
    }
    Needs { requests: overview.attention_total, to_review: to_review.total, others }
}
