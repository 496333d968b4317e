//! One line for each card. The title takes the room that the other columns leave.

use unicode_width::UnicodeWidthStr;

use crate::base::text::{cut, fence, words};
use crate::model::CheckResult;
use crate::ops::report::review::{ToReview, Waiting};
use crate::ops::report::wording;

const HEADINGS: [&str; 9] = ["TASK", "TITLE", "OUTCOME", "CHECK", "FILES", "LINES", "BASE", "PR", "COST"];
const TITLE: usize = 1;
const NARROWEST_TITLE: usize = 12;
const GAP: usize = 2;
const WIDTH_OF_A_PIPE: usize = 160;

pub fn terminal_width() -> usize {
    let size = rustix::termios::tcgetwinsize(std::io::stdout()).ok();
    size.map(|size| usize::from(size.ws_col)).filter(|columns| *columns > 0).unwrap_or(WIDTH_OF_A_PIPE)
}

/// A column that is empty for every card is left out. An id is never cut.
pub fn render(list: &ToReview, width: usize) -> String {
    if list.total == 0 {
        return if list.problems.is_empty() { "Nothing to review." } else { "No card is known to wait." }
            .into();
    }
    let mut rows = vec![HEADINGS.map(String::from)];
    rows.extend(list.cards.iter().map(|card| cells(card).map(|cell| fence::masked(&cut::line(&cell, 300)))));
    let is_used = |column: &usize| rows[1..].iter().any(|row| !row[*column].is_empty());
    let columns: Vec<_> = (0..HEADINGS.len()).filter(is_used).collect();
    let mut widths: [usize; 9] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
    let others: usize =
        columns.iter().filter(|column| **column != TITLE).map(|column| widths[*column] + GAP).sum();
    widths[TITLE] = widths[TITLE].min(width.saturating_sub(others).max(NARROWEST_TITLE));
    let line = |row: &[String; 9]| {
        let cells = columns.iter().map(|column| fitted(&row[*column], widths[*column]));
        cells.collect::<Vec<_>>().join(&" ".repeat(GAP)).trim_end().to_string()
    };
    let left_out = list.total - list.cards.len();
    let more = (left_out > 0).then(|| format!("and {left_out} more"));
    rows.iter().map(line).chain(more).collect::<Vec<_>>().join("\n")
}

/// Cut or padded to this many columns of a terminal.
fn fitted(text: &str, width: usize) -> String {
    let mut shorter = (1..=width).rev().map(|length| cut::head(text, length));
    let text = if text.width() <= width {
        text.into()
    } else {
        shorter.find(|text| text.width() <= width).unwrap_or_default()
    };
    format!("{text}{}", " ".repeat(width - text.width()))
}

fn cells(card: &Waiting) -> [String; 9] {
    let check = card.check.map_or("", |check| match check {
        CheckResult::Passed => "passed",
        CheckResult::Failed => "failed",
        CheckResult::NotChecked => "none",
    });
    let pulls: Vec<_> = card.pull_requests.iter().map(|pull| format!("#{}", pull.number)).collect();
    [
        card.short_id.clone(),
        card.title.clone(),
        card.outcome_name().into(),
        check.into(),
        card.files.map(|files| files.to_string()).unwrap_or_default(),
        lines(card),
        base(card),
        pulls.join(" "),
        cost(card),
    ]
}

pub fn lines(card: &Waiting) -> String {
    card.added.zip(card.removed).map(|(added, removed)| format!("+{added} -{removed}")).unwrap_or_default()
}

pub fn base(card: &Waiting) -> String {
    let conflicts = card.conflicts.as_ref().map_or(0, Vec::len);
    let parts = [
        card.problem.as_ref().map(|_| "unknown".to_string()),
        card.behind.filter(|behind| *behind > 0).map(|behind| format!("{behind} behind")),
        (conflicts > 0).then(|| words::count(conflicts, "conflict")),
        (!card.lands_after.is_empty()).then(|| "stacked".into()),
    ];
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    if parts.is_empty() && card.behind.is_some() { "current".into() } else { parts.join(", ") }
}

pub fn cost(card: &Waiting) -> String {
    match (card.cost_usd, card.unpriced_runs) {
        (None, 0) => String::new(),
        (usd, unpriced) => wording::sum(usd.unwrap_or(0.0), unpriced.into()),
    }
}
