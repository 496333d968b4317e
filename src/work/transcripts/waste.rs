//! The loops of an org's sessions, added up by signature.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use super::Skipped;
use super::loops::Finder;
use super::survey::{self, Found};
use crate::base::clock::Time;
use crate::base::sort;
use crate::run::Context;

pub use super::loops::Kind;

#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub org: String,
    pub days: u32,
    pub sessions_read: usize,
    /// The costliest first.
    pub loops: Vec<Loop>,
    /// Loops beyond the limit.
    pub left_out: usize,
    pub skipped: Skipped,
}

#[derive(Debug, Serialize)]
pub struct Loop {
    pub key: String,
    pub kind: Kind,
    pub signature: String,
    pub count: usize,
    pub sessions: Vec<String>,
    pub estimated_tokens: usize,
    pub last_seen: Time,
    pub last_error: Option<String>,
}

pub fn find(context: &Context, days: u32, limit: usize) -> Result<Report> {
    let mut report = Report { org: context.org().name.clone(), days, ..Report::default() };
    let mut loops = BTreeMap::new();
    for Found { transcript, cwd } in survey::sessions(context, days, &mut report.skipped)? {
        report.sessions_read += 1;
        for file in transcript.subagents.iter().chain([&transcript.file]) {
            let mut finder = Finder::default();
            report.skipped.read(file, |step| finder.take(step, &cwd));
            for streak in finder.finish() {
                let sum = loops.entry((streak.key.clone(), streak.kind)).or_insert_with(|| Loop {
                    key: streak.key,
                    kind: streak.kind,
                    signature: streak.signature,
                    count: 0,
                    sessions: Vec::new(),
                    estimated_tokens: 0,
                    last_seen: transcript.changed,
                    last_error: None,
                });
                sum.count += streak.calls;
                sum.estimated_tokens += streak.tokens;
                (sum.last_seen, sum.last_error) = (transcript.changed, streak.error);
                if !sum.sessions.contains(&transcript.session_id) {
                    sum.sessions.push(transcript.session_id.clone());
                }
            }
        }
    }
    report.loops = loops.into_values().collect();
    sort::by_key(&mut report.loops, |found| std::cmp::Reverse(found.estimated_tokens));
    report.left_out = report.loops.len().saturating_sub(limit);
    report.loops.truncate(limit);
    Ok(report)
}
