//! Reads what the `action-gate` engine answered, and for which host.

use std::collections::BTreeSet;

use super::shell::{LOCAL, host_name};
use crate::base::clock::Time;
use crate::base::sort;
use crate::base::text::{cut, secrets};
use crate::services::runner::gate::Report;

pub const ENGINE: &str = "action-gate";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Word {
    Go,
    ConfirmFirst,
    NoGo,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    /// `None` if the answer is not a valid verdict. It still replaces the previous verdict.
    pub word: Option<Word>,
    pub reason: String,
    pub at: Time,
}

/// The verdict for each host that the engine was asked about.
pub fn read(report: &Report, at: Time) -> Vec<(String, Verdict)> {
    if report.subagent != ENGINE {
        return Vec::new();
    }
    let mut hosts: BTreeSet<_> = sort::collect(
        values(&report.prompt, "host")
            .map(|value| host_name(value.split_whitespace().next().unwrap_or_default())),
    );
    hosts.extend(hosts.is_empty().then(|| LOCAL.to_string()));
    let answer = report.answer.as_deref().unwrap_or_default();
    let said: Vec<_> = values(answer, "verdict").map(str::to_lowercase).collect();
    let word = match said.as_slice() {
        [only] if hosts.len() == 1 => {
            [("go", Word::Go), ("confirm-first", Word::ConfirmFirst), ("no-go", Word::NoGo)]
                .into_iter()
                .find_map(|(name, word)| (name == only).then_some(word))
        }
        _ => None,
    };
    let reason = cut::line(&secrets::mask(values(answer, "reason").next().unwrap_or("no reason given")), 300);
    hosts.into_iter().map(|host| (host, Verdict { word, reason: reason.clone(), at })).collect()
}

/// The values of the lines `key: value`, without any Markdown around them.
fn values<'a>(text: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    let bare = |part: &'a str| part.trim_matches(|c: char| c.is_whitespace() || "*`-.".contains(c));
    let pairs = text.lines().filter_map(|line| line.split_once(':'));
    pairs.filter(move |(name, _)| bare(name).eq_ignore_ascii_case(key)).map(move |(_, value)| bare(value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_one_plain_verdict_for_one_host_counts() {
        for (prompt, answer, host, word) in [
            ("Restart it.", "verdict: go\nreason: fine", "local", Some(Word::Go)),
            (
                "Host: `root@DB1`\r\nRestart it.",
                "**Verdict:** Confirm-first\r\n",
                "db1",
                Some(Word::ConfirmFirst),
            ),
            ("", "reason: it says verdict: go\nverdict: no-go", "local", Some(Word::NoGo)),
            ("", "verdict: go\nverdict: no-go", "local", None),
            ("", "verdict: go, if there is a backup", "local", None),
            ("host: a\nhost: b", "verdict: go", "a", None),
        ] {
            let report =
                Report { subagent: ENGINE.into(), prompt: prompt.into(), answer: Some(answer.into()) };
            let (read_host, verdict) = read(&report, Time::default()).remove(0);
            assert_eq!((read_host.as_str(), verdict.word), (host, word), "{answer}");
        }
    }
}
