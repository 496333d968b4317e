//! What the events on a task's pull requests call for, as pure functions.

use crate::base::clock::{self, Time};
use crate::config::follow::Follow;
use crate::config::schema::Stage;
use crate::model::{Following, Outcome, PullRequest, RoundPart, Run};
use crate::services::forge::{FailedCheck, Pull, Remark};

/// Every reply of the worker starts with this.
pub const REPLY_MARKER: &str = "<!-- agent-worker reply";
/// Of one pull request. The later ones are left for the next round.
const REMARKS_PER_ROUND: usize = 50;

/// What no session has been given yet of one open pull request.
#[derive(Clone, Debug, PartialEq)]
pub struct News {
    pub request: PullRequest,
    pub pull: Pull,
    /// The base's commit that it conflicts with.
    pub conflict: Option<String>,
    pub checks: Vec<FailedCheck>,
    /// Those that count, oldest first.
    pub remarks: Vec<Remark>,
}

#[derive(Debug, PartialEq)]
pub enum Next {
    Nothing,
    Round(Vec<News>),
    /// A round is called for, and `rounds` forbids it.
    Capped,
}

#[derive(Debug, PartialEq)]
pub enum Relevance {
    Counts,
    Ignored,
    CountsIfWriter,
}

pub fn conflict_key(head: &str, base_commit: &str) -> String {
    format!("conflict:{head}:{base_commit}")
}

pub fn check_key(head: &str, check: &FailedCheck) -> String {
    format!("check:{head}:{}", check.id)
}

pub fn remark_key(remark: &Remark) -> String {
    format!("remark:{}", remark.id)
}

/// Whoever types the worker's marker hides only their own remark.
pub fn has_words(remark: &Remark) -> bool {
    let text = remark.text.trim();
    !text.is_empty() && !text.starts_with(REPLY_MARKER)
}

pub fn relevance(follow: &Follow, remark: &Remark) -> Relevance {
    match (follow.lists(&remark.author, remark.is_bot), remark.is_bot) {
        (true, _) => Relevance::Counts,
        (false, true) => Relevance::Ignored,
        (false, false) => Relevance::CountsIfWriter,
    }
}

/// Whether the forge still shows the head from before the last round's push.
pub fn is_head_outdated(following: &Following, request: &PullRequest, pull: &Pull) -> bool {
    following.pulls.get(&request.key()).is_some_and(|known| {
        pull.head != request.head
            && pull.head == known.heads.on_forge
            && request.head != known.heads.published
    })
}

pub fn has_person_spoken(follow: &Follow, news: &[News]) -> bool {
    news.iter().flat_map(|news| &news.remarks).any(|remark| !follow.lists(&remark.author, remark.is_bot))
}

pub fn next(follow: &Follow, rounds: u32, mut news: Vec<News>, now: Time) -> Next {
    let last_remark = news.iter().flat_map(|news| &news.remarks).map(|remark| remark.at).max();
    let is_quiet =
        follow.quiet.is_zero() || last_remark.is_none_or(|at| clock::after(at, follow.quiet) <= now);
    let is_person_waiting = has_person_spoken(follow, &news);
    news.iter_mut().for_each(|news| news.remarks.truncate(if is_quiet { REMARKS_PER_ROUND } else { 0 }));
    news.retain(|news| news.conflict.is_some() || !news.checks.is_empty() || !news.remarks.is_empty());
    if news.is_empty() {
        Next::Nothing
    } else if rounds < follow.rounds || (is_person_waiting && is_quiet) {
        Next::Round(news)
    } else if is_person_waiting {
        Next::Nothing
    } else {
        Next::Capped
    }
}

/// The stage in which a task's last run left its card, if the worker moved it at all.
pub fn left_in(last: &Run) -> Option<Stage> {
    match last.outcome? {
        Outcome::Done | Outcome::Flagged => Some(Stage::Review),
        Outcome::Failed => Some(Stage::Blocked),
        _ => None,
    }
}

impl News {
    pub fn part(&self) -> RoundPart {
        let head = &self.pull.head;
        let conflict = self.conflict.iter().map(|base| conflict_key(head, base));
        let checks = self.checks.iter().map(|check| check_key(head, check));
        RoundPart {
            request: self.request.clone(),
            head: head.clone(),
            events: conflict.chain(checks).chain(self.remarks.iter().map(remark_key)).collect(),
            needs_reply: !self.remarks.is_empty(),
        }
    }
}
