//! Formats times, amounts and summary lines for the reports.

use super::OpenRequest;
use crate::base::clock::{self, Time, Tz};
use crate::base::text::{cut, words};
use crate::store::tally::Tally;

/// The shortest form that is clear relative to `now`: `07:00`, `tomorrow 07:00`, `Mon 4 Jan 07:00`.
pub fn moment(time: Time, now: Time, zone: Tz) -> String {
    let local = time.with_timezone(&zone);
    let format = match (local.date_naive() - now.with_timezone(&zone).date_naive()).num_days() {
        0 => "%H:%M",
        1 => "tomorrow %H:%M",
        -1 => "yesterday %H:%M",
        -180..180 => "%a %-d %b %H:%M",
        _ => "%Y-%m-%d %H:%M",
    };
    local.format(format).to_string()
}

pub fn span(from: Time, to: Time) -> String {
    words::duration(std::time::Duration::from_secs(clock::between(from, to).as_secs()))
}

pub fn quoted(title: &str) -> String {
    format!("\"{}\"", cut::line(title, 60))
}

/// Two decimals, or four for an amount under ten cents.
pub fn dollars(usd: f64) -> String {
    if usd > 0.0 && usd < 0.1 { format!("${usd:.4}") } else { format!("${usd:.2}") }
}

/// A sum over runs. A `+` marks one that lacks unpriced runs.
pub fn sum(usd: f64, unpriced: u64) -> String {
    match unpriced {
        0 => dollars(usd),
        _ if usd > 0.0 => dollars(usd) + "+",
        _ => "unpriced".into(),
    }
}

impl OpenRequest {
    pub fn line(&self) -> String {
        let asker = self.asked_by.as_ref().map_or(String::new(), |title| format!(" from {}", quoted(title)));
        match self.kind {
            "alert" => self.title.clone(),
            kind => format!("{kind} {}{asker}: {}", self.id, self.title),
        }
    }
}

impl Tally {
    pub fn line(&self) -> String {
        if self.runs == 0 {
            return "no runs".into();
        }
        let outcomes = self.outcomes.iter().map(|(outcome, count)| format!("{count} {outcome}"));
        let live = self.runs - self.outcomes.values().sum::<u32>();
        let outcomes: Vec<_> = outcomes.chain((live > 0).then(|| format!("{live} live"))).collect();
        let unpriced =
            if self.unpriced > 0 { format!(", without {} unpriced", self.unpriced) } else { String::new() };
        let (cost, runs) = (dollars(self.cost_usd), words::count(self.runs as usize, "run"));
        format!("{cost} at list price{unpriced}; {runs}: {}", outcomes.join(", "))
    }
}

pub fn time(time: Time, zone: Tz) -> String {
    time.with_timezone(&zone).format("%Y-%m-%d %H:%M").to_string()
}

/// `: reason`, or nothing.
pub fn cause(reason: &Option<String>) -> String {
    reason.as_ref().map_or(String::new(), |reason| format!(": {reason}"))
}

/// Describes each count that is not zero.
pub fn counts(counts: &[(usize, &str)], describe: fn(usize, &str) -> String) -> Vec<String> {
    counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| describe(*count, what)).collect()
}

/// The command that answers a request of this kind. An alert has none.
pub fn answer_command(kind: &str, id: i64) -> Option<String> {
    let answer = if kind == "approval" { "approve|deny" } else { "TEXT" };
    (kind != "alert").then(|| format!("agent-worker attention answer {id} {answer}"))
}
