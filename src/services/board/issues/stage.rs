//! An issue's stage, and the event that released it, as its labels and events show them.

use crate::config::schema::{Stage, Stages};
use crate::services::forge::{Change, Event, Issue, Label};

const NOT_RECORDED: &str =
    "the forge does not show who set its stage label. To release it, take the label off and put it on again.";
const CLOSED_SINCE: &str =
    "it was closed after it got its stage label. To release it, take the label off and put it on again.";
const TWO_LABELS: &str = "it got two stage labels at once. Take off the one that is wrong.";

/// A label that has Done's name is an ordinary one.
pub fn of_label(stages: &Stages, name: &str) -> Option<Stage> {
    stages.of(name).filter(|stage| *stage != Stage::Done)
}

pub fn labels<'a>(stages: &Stages, issue: &'a Issue) -> Vec<(Stage, &'a Label)> {
    issue.labels.iter().filter_map(|label| Some((of_label(stages, &label.name)?, label))).collect()
}

/// The position of the event that last gave the issue this stage's label.
fn set_at(stages: &Stages, stage: Stage, events: &[Event]) -> Option<usize> {
    events.iter().rposition(
        |event| matches!(&event.change, Change::Labelled(name) if of_label(stages, name) == Some(stage)),
    )
}

/// Of several labels the newest counts, since a move adds one before it takes the other off.
pub fn newest(stages: &Stages, held: &[Stage], events: &[Event]) -> Stage {
    let age = |stage: &Stage| (set_at(stages, *stage, events), *stage != Stage::Ready);
    held.iter().copied().max_by_key(age).unwrap_or(Stage::Unreleased)
}

/// The event that made it Ready and those after it, or why that event releases nothing.
pub fn release<'a>(
    stages: &Stages,
    held: &[Stage],
    events: &'a [Event],
) -> Result<(&'a Event, &'a [Event]), &'static str> {
    let position = set_at(stages, Stage::Ready, events).ok_or(NOT_RECORDED)?;
    let (event, later) = events[position..].split_first().ok_or(NOT_RECORDED)?;
    let is_undone = |later: &Event| matches!(&later.change, Change::Unlabelled(name) if stages.of(name) == Some(Stage::Ready));
    let others = held.iter().filter(|stage| **stage != Stage::Ready);
    let mut others = others.filter_map(|stage| events.get(set_at(stages, *stage, events)?));
    if later.iter().any(|later| later.change == Change::Closed) {
        Err(CLOSED_SINCE)
    } else if later.iter().any(is_undone) {
        Err(NOT_RECORDED)
    } else if others.any(|other| (other.at, &other.actor) == (event.at, &event.actor)) {
        Err(TWO_LABELS)
    } else {
        Ok((event, later))
    }
}
