//! The fuzz target for task files.

use std::path::Path;
use std::sync::LazyLock;

use super::header::Header;
use super::task_file::{parse, with_status};
use crate::base::clock::Time;
use crate::base::text::encoding;
use crate::config::schema::{Schema, Stage};
use crate::config::table::Read;
use crate::services::board::Card;

static SCHEMA: LazyLock<Read<Schema>> = LazyLock::new(|| {
    Schema::parse(Path::new("/layer/_schema.md"), "---\ntracker: ./tasks\nactivity_log: ./journal\n---\n")
});

/// A claim changes the status of a card, and nothing else of it.
pub fn task_file(bytes: &[u8]) {
    assert!(SCHEMA.is_ok());
    let Ok(schema) = &*SCHEMA else { return };
    let (file, text) = (Path::new("/no-such-board/task.md"), encoding::decode(bytes).0);
    let read = |text: &str| parse(schema, "task", file, text, Time::UNIX_EPOCH);
    let card = match read(&text) {
        Ok(Some(card)) => card,
        Ok(None) => return,
        Err(problem) => return assert!(problem.to_string().contains("task.md"), "{problem}"),
    };
    assert!(card.priority.is_none_or(f64::is_finite) && !card.title.contains(char::is_control));
    let Some(claimed) = with_status(file, &text, "status", "In progress") else {
        return assert_ne!(card.stage, Some(Stage::Ready), "a Ready card cannot be claimed");
    };
    let expected = Card { status: "In progress".into(), stage: Some(Stage::InProgress), ..card };
    assert_eq!(read(&claimed).ok().flatten(), Some(expected));
    let body = |text| Header::of(file, text).map(|header| header.rest);
    assert_eq!(body(&claimed), body(&text));
}
