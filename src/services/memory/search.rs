//! Finds the passages worth ranking. The work is bounded, whatever the size of the index or of the query.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use rusqlite::{Connection, OpenFlags, OptionalExtension, params};

use super::Query;
use super::index::Index;
use super::rank::{self, Hit, Term};
use crate::base::sort;
use crate::store::database::untouched_uri;

/// A term is counted up to here; beyond, its frequency is estimated from how densely these lie.
const COUNTED: u32 = 200;
const SEARCHED_TERMS: usize = 20;
/// Rows read for all terms together, rarest first.
const ROWS: u32 = 12_000;
const CANDIDATES: usize = 80;
const COMMON_CANDIDATES: u32 = 20;
const MATCHES: &str = "SELECT rowid FROM search WHERE search MATCH ? ORDER BY rowid DESC LIMIT ?";

impl Index {
    /// With `untouched`, not even SQLite's side files are written.
    pub(super) fn open_for_reading(path: &Path, untouched: bool) -> Result<Index> {
        let db = match untouched_uri(path).filter(|_| untouched) {
            Some(uri) => Connection::open_with_flags(
                uri,
                OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI,
            )?,
            None => Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?,
        };
        db.busy_timeout(Duration::from_secs(3))?;
        // A search reads most pages once, and fresh memory for each costs more than the read.
        db.pragma_update(None, "cache_size", 32)?;
        let index = Index { db, discarded: None };
        index.check_format()?;
        Ok(index)
    }

    /// Best first.
    pub(super) fn search(&self, query: &Query) -> Result<Vec<Hit>> {
        let _snapshot = self.db.unchecked_transaction()?;
        let mut terms = query.terms();
        self.set_frequencies(&mut terms)?;
        let found = self.candidates(&terms)?.into_iter().filter_map(|key| self.hit(key).transpose());
        Ok(rank::best(found.collect::<Result<_>>()?, &terms, query.repo.as_deref()))
    }

    fn set_frequencies(&self, terms: &mut [Term]) -> Result<()> {
        let (total, last): (u32, f64) = self.db.query_row(
            "SELECT (SELECT count(*) FROM passages), coalesce((SELECT max(key) FROM passages), 0)",
            [],
            |row| Ok((row.get(0)?, row.get(1)?)),
        )?;
        let mut count =
            self.db.prepare(&format!("SELECT count(*), coalesce(min(rowid), 0) FROM ({MATCHES})"))?;
        for term in terms {
            let (seen, first): (u32, f64) =
                count.query_row(params![quoted(term), COUNTED], |row| Ok((row.get(0)?, row.get(1)?)))?;
            let estimate = f64::from(seen) * f64::from(total) / (last - first + 1.0);
            term.set_frequency(if seen < COUNTED { seen } else { seen.max(estimate as u32) }, total);
        }
        Ok(())
    }

    fn candidates(&self, terms: &[Term]) -> Result<Vec<i64>> {
        let mut terms: Vec<_> = terms.iter().filter(|term| term.passages > 0).collect();
        sort::by(&mut terms, |a, b| b.weight().total_cmp(&a.weight()));
        terms.truncate(SEARCHED_TERMS);
        let mut matches = self.db.prepare(MATCHES)?;
        let mut rows = |pattern: String, limit: u32| -> Result<Vec<i64>> {
            Ok(matches.query_map(params![pattern, limit], |row| row.get(0))?.collect::<Result<_, _>>()?)
        };
        let (mut scores, mut left, mut is_partial) = (HashMap::<i64, f64>::new(), ROWS, false);
        for term in &terms {
            let limit = left / 3;
            let keys = rows(quoted(term), limit)?;
            is_partial |= keys.len() as u32 == limit;
            left -= keys.len() as u32;
            keys.into_iter().for_each(|key| *scores.entry(key).or_default() += term.weight());
        }
        let mut scores: Vec<_> = scores.into_iter().collect();
        scores.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(b.0.cmp(&a.0)));
        let mut keys: Vec<_> = scores.into_iter().take(CANDIDATES).map(|(key, _)| key).collect();
        // Words that are each too common to read through can still be rare together.
        if is_partial {
            let together: Vec<_> = terms.iter().take(4).map(|term| quoted(term)).collect();
            keys.extend(rows(together.join(" AND "), COMMON_CANDIDATES)?);
        }
        keys.sort_unstable();
        keys.dedup();
        Ok(keys)
    }

    fn hit(&self, key: i64) -> Result<Option<Hit>> {
        let mut query = self.db.prepare_cached(
            "SELECT source, id, title, url, date, repo, heading, text
             FROM passages p JOIN documents d ON d.key = p.document WHERE p.key = ?",
        )?;
        let hit = query.query_row([key], |row| {
            Ok(Hit {
                source: row.get(0)?,
                id: row.get(1)?,
                title: row.get(2)?,
                url: row.get(3)?,
                date: row.get::<_, Option<String>>(4)?.and_then(|date| date.parse().ok()),
                repo: row.get(5)?,
                heading: row.get(6)?,
                text: row.get(7)?,
                score: 0.0,
            })
        });
        Ok(hit.optional()?)
    }
}

fn quoted(term: &Term) -> String {
    format!("\"{}\"", term.text)
}
