//! Finds runs by org, time, kind, outcome and words. What a user typed is only ever a bound value.

use anyhow::Result;
use rusqlite::types::Value;

use super::filter::Filter;
use super::{Db, rows};
use crate::model::{Kind, Run};

const SEARCHED_TEXT: &str =
    "concat_ws(' ', id, subject, repo, doc ->> '$.title', doc ->> '$.reason', doc ->> '$.branch')";

#[derive(Default)]
pub struct Search<'a> {
    pub within: Filter,
    pub kind: Option<Kind>,
    /// None means any. A run without an outcome is `live`.
    pub outcomes: &'a [&'a str],
    /// Each word must be in the run's title, reason, subject, repository, branch or id, in any case.
    pub words: &'a str,
    /// Only the runs before the one with this id.
    pub before: Option<&'a str>,
}

impl Search<'_> {
    /// Newest first.
    pub fn runs(&self, db: &Db, limit: Option<u32>) -> Result<Vec<Run>> {
        let text = |text: Option<&str>| Value::from(text.map(String::from));
        let (since, until) = self.within.milliseconds();
        let mut values = vec![
            since.into(),
            until.into(),
            text(self.within.org.as_deref()),
            text(self.kind.map(Kind::name)),
            rows::doc(&self.outcomes)?.into(),
            text(self.before),
            limit.map_or(-1, i64::from).into(),
        ];
        let mut sql = format!(
            "SELECT doc FROM runs NOT INDEXED WHERE seq < coalesce((SELECT seq FROM runs WHERE id = ?6), {})",
            i64::MAX
        );
        let Filter { org, since, until } = &self.within;
        if org.is_some() || since.or(*until).is_some() || self.kind.is_some() || !self.outcomes.is_empty() {
            // The index has all of these columns, so a rare match costs no pass through the documents.
            sql += " AND seq IN (SELECT seq FROM runs INDEXED BY runs_by_time
                WHERE started_at >= ?1 AND started_at < ?2 AND (?3 IS NULL OR org = ?3) AND (?4 IS NULL OR kind = ?4)
                AND (?5 = '[]' OR coalesce(outcome, 'live') IN (SELECT value FROM json_each(?5))))";
        }
        let words = self.words.split(|c: char| c.is_whitespace() || c.is_control());
        for word in words.filter(|word| !word.is_empty()) {
            let (operator, pattern) = pattern(word);
            values.push(pattern.into());
            sql += &format!(" AND {SEARCHED_TEXT} {operator} ?{}", values.len());
        }
        rows::all(db, &(sql + " ORDER BY seq DESC LIMIT ?7"), rusqlite::params_from_iter(values))
    }
}

/// `LIKE` is faster, but knows the case of ASCII letters only. `GLOB` gets both cases spelled out.
fn pattern(word: &str) -> (&'static str, String) {
    if word.is_ascii() && !word.contains(['%', '_']) {
        return ("LIKE", format!("%{word}%"));
    }
    let parts = word.chars().map(|c| match c {
        '*' | '?' | '[' => format!("[{c}]"),
        _ if c.is_alphabetic() => format!("[{c}{}{}]", c.to_lowercase(), c.to_uppercase()),
        _ => c.into(),
    });
    ("GLOB", format!("*{}*", parts.collect::<String>()))
}
