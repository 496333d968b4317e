//! Guesses at the bindings, from the names and types of a database's columns.

use crate::config::schema::Stage;
use crate::services::board::notion::{Field, Kind, Outline};

/// Best first. Nothing that a backlog may be called counts as Ready, since all of it would then be run.
fn stage_names(stage: Stage) -> &'static [&'static str] {
    match stage {
        Stage::Unreleased => &["not started", "backlog", "to do", "todo", "inbox", "new", "open"],
        Stage::Ready => &["ready for agent", "agent ready", "ready for claude", "ready for ai", "ready"],
        Stage::InProgress => {
            &["in progress", "doing", "working", "in development", "started", "wip", "active"]
        }
        Stage::Review => {
            &["review", "in review", "needs review", "ready for review", "code review", "to review", "qa"]
        }
        Stage::Blocked => &["blocked", "stuck", "on hold", "waiting"],
        Stage::Done => &["done", "complete", "completed", "finished", "shipped", "closed"],
    }
}

/// Lower-case words, without emoji, numbering or punctuation.
fn plain(name: &str) -> String {
    let words: Vec<_> = name.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()).collect();
    words.join(" ").to_lowercase()
}

pub fn is_one_of(name: &str, names: &[&str]) -> bool {
    names.contains(&plain(name).as_str())
}

pub fn options(field: &Field) -> &[String] {
    match &field.kind {
        Kind::Choice(options) => options,
        _ => &[],
    }
}

pub fn stage<'a>(stage: Stage, options: impl Iterator<Item = &'a String> + Clone) -> Option<&'a str> {
    let named = |name: &&str| options.clone().find(|option| plain(option) == *name);
    stage_names(stage).iter().find_map(named).map(String::as_str)
}

/// The choice whose name and options look most like a workflow's.
pub fn status(tracker: &Outline) -> Option<&Field> {
    let score = |field: &&Field| {
        let stages = Stage::ALL.into_iter().filter_map(|each| stage(each, options(field).iter())).count();
        stages + 2 * usize::from(is_one_of(&field.name, &["status", "state", "stage"]))
    };
    tracker.fields.iter().filter(|field| !options(field).is_empty() && score(field) >= 2).max_by_key(score)
}

/// The optional `properties` that the databases have, by key.
pub fn properties<'a>(tracker: &'a Outline, log: &'a Outline) -> Vec<(&'static str, &'a str)> {
    let find =
        |outline: &'a Outline, fits: &dyn Fn(&Field) -> bool| outline.fields.iter().find(|field| fits(field));
    let to_tasks = Kind::Relation(tracker.id.clone());
    let is_priority = |field: &Field| {
        matches!(field.kind, Kind::Number | Kind::Choice(_))
            && is_one_of(&field.name, &["priority", "prio", "urgency", "importance"])
    };
    let is_blocker = |field: &Field| {
        let names = ["blocked by", "depends on", "dependencies", "waiting on", "waiting for", "blockers"];
        field.kind == to_tasks && is_one_of(&field.name, &names)
    };
    let is_session =
        |field: &Field| field.kind == Kind::Text && is_one_of(&field.name, &["session", "session id"]);
    let has_draft = |field: &Field| options(field).iter().any(|option| is_one_of(option, &["draft"]));
    let found = [
        ("priority", find(tracker, &is_priority)),
        ("blocked_by", find(tracker, &is_blocker)),
        ("session", find(log, &is_session)),
        ("entry_status", find(log, &has_draft)),
        ("entry_task", find(log, &|field| field.kind == to_tasks)),
    ];
    found.into_iter().filter_map(|(key, field)| Some((key, field?.name.as_str()))).collect()
}

/// An unusual name alone is not enough, since the database could be a person's own journal.
pub fn activity_log<'a>(tracker: &Outline, shared: &'a [Outline]) -> Option<&'a Outline> {
    let score = |other: &&Outline| {
        let has = |key| properties(tracker, other).iter().any(|(found, _)| *found == key);
        let is_usual = is_one_of(&other.title, &["activity log", "agent log", "agent journal"]);
        let is_log =
            plain(&other.title).split(' ').any(|word| ["log", "journal", "activity"].contains(&word));
        [is_usual, is_log, has("session"), has("entry_task")].into_iter().filter(|sign| *sign).count()
    };
    shared.iter().filter(|other| other.id != tracker.id && score(other) >= 2).max_by_key(score)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stages_are_found_through_decoration_and_a_backlog_is_never_ready() {
        let options = ["To-do", "2. Doing 🔨", "Ready for review", "✅ DONE"].map(String::from);
        assert_eq!(
            Stage::ALL.map(|each| stage(each, options.iter())),
            [Some("To-do"), None, Some("2. Doing 🔨"), Some("Ready for review"), None, Some("✅ DONE")]
        );
    }
}
