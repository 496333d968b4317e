//! What an issue's history says about who released it, and about what outsiders changed since.

use super::issue::{Change, Issue, is_member};
use super::team::Team;
use crate::config::schema::Stage;

macro_rules! with_fix {
    ($cause:literal) => {
        concat!($cause, "; a member must read it, move it out of this state, and move it back")
    };
}

/// Why a Ready issue is not worked.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unreleased {
    MovedByOutsider,
    ChangedByOutsider,
    WrittenByOutsider,
    /// Linear records nothing of an issue's first minutes. It matters only in a team that has guests.
    Unrecorded,
}

impl Unreleased {
    pub fn message(self) -> &'static str {
        match self {
            Unreleased::MovedByOutsider => {
                with_fix!("a guest or an integration moved it here, and only a member releases a task")
            }
            Unreleased::ChangedByOutsider => {
                with_fix!("a guest or an integration changed it after it was released")
            }
            Unreleased::WrittenByOutsider => {
                with_fix!("it came from outside, and its history shows no release by a member")
            }
            Unreleased::Unrecorded => with_fix!(
                "the team has guests, and Linear does not record who changed an issue in its first 3 minutes"
            ),
        }
    }
}

/// For an issue with its whole history, oldest first.
pub struct Release<'a> {
    issue: &'a Issue,
    team: &'a Team,
    /// The last move to Ready by a member.
    release: Option<&'a Change>,
}

impl<'a> Release<'a> {
    pub fn of(issue: &'a Issue, team: &'a Team) -> Release<'a> {
        let release = moves_to_ready(issue, team).rfind(|change| is_by_member(change));
        Release { issue, team, release }
    }

    pub fn why_not_released(&self) -> Option<Unreleased> {
        let is_claim = |change: &Change| {
            is_by_member(change) && stage(self.team, &change.to_state_id) == Some(Stage::InProgress)
        };
        let was_claimed = self.issue.history.nodes.iter().any(is_claim);
        if moves_to_ready(self.issue, self.team).next_back().is_some_and(|change| !is_by_member(change)) {
            Some(Unreleased::MovedByOutsider)
        } else if self.is_unvetted() {
            Some(Unreleased::WrittenByOutsider)
        } else if self.later_changes().any(|change| alters_text(change) || alters_labels(change)) {
            Some(Unreleased::ChangedByOutsider)
        } else if self.release.is_none() && !was_claimed && self.issue.updated_at > self.issue.created_at {
            Some(Unreleased::Unrecorded)
        } else {
            None
        }
    }

    /// An outsider wrote it, and no member has released it.
    pub fn is_unvetted(&self) -> bool {
        self.release.is_none() && !self.issue.is_by_member()
    }

    pub fn has_outsiders_description(&self) -> bool {
        self.is_unvetted() || self.later_changes().any(alters_description)
    }

    /// The title from before an outsider changed it.
    pub fn title(&self) -> &'a str {
        let renamed = self.later_changes().filter(|change| !is_by_member(change));
        renamed.filter_map(|change| change.from_title.as_deref()).next().unwrap_or(&self.issue.title)
    }

    /// Whether an outsider has put this label on since the release.
    pub fn is_outsiders_label(&self, id: &str) -> bool {
        let adds = |change: &&Change| change.added_labels.iter().flatten().any(|label| label.id == id);
        self.later_changes().filter(adds).last().is_some_and(|change| !is_by_member(change))
    }

    /// An entry grows while its actor goes on, so its end counts.
    fn later_changes(&self) -> impl Iterator<Item = &'a Change> {
        let since = self.release.map(|release| release.created_at);
        self.issue.history.nodes.iter().filter(move |change| Some(change.updated_at) >= since)
    }
}

fn stage(team: &Team, state_id: &Option<String>) -> Option<Stage> {
    team.stage_of_id(state_id.as_deref()?)
}

/// Without those by which the worker gave a card back, since nobody read the card for them.
fn moves_to_ready<'a>(issue: &'a Issue, team: &'a Team) -> impl DoubleEndedIterator<Item = &'a Change> {
    issue.history.nodes.iter().filter(|change| {
        let is_given_back = change.actor.as_ref().is_some_and(|actor| actor.is_me)
            && is_by_member(change)
            && matches!(stage(team, &change.from_state_id), Some(Stage::InProgress | Stage::Blocked));
        stage(team, &change.to_state_id) == Some(Stage::Ready) && !is_given_back
    })
}

fn is_by_member(change: &Change) -> bool {
    is_member(change.actor.as_ref(), change.bot_actor.is_some())
}

/// This and the next two are true only of an outsider's change.
fn alters_description(change: &Change) -> bool {
    let editors = change.description_updated_by.as_deref().unwrap_or_default();
    match editors {
        [] => change.updated_description == Some(true) && !is_by_member(change),
        _ => !editors.iter().all(|editor| is_member(Some(editor), change.bot_actor.is_some())),
    }
}

fn alters_text(change: &Change) -> bool {
    alters_description(change) || (change.from_title.is_some() && !is_by_member(change))
}

fn alters_labels(change: &Change) -> bool {
    let mut labels = change.added_labels.iter().chain(&change.removed_labels).flatten();
    !is_by_member(change) && labels.any(|label| label.is_setting() || label.repo().is_some())
}
