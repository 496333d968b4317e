//! Makes one source of the index equal to a listing, reading only the rows that changed.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::report::{Progress, SourceCounts};
use crate::base::clock::{self, Time};
use crate::services::board::{BoardDocument, BoardError, BoardResult, Content, DocumentList};
use crate::services::memory::index::{Document, Index, JOURNAL, UNMIRRORED};

/// Bounds the work lost to an interruption, and how long a run waits to write its own entry.
const BATCH_TIME: Duration = Duration::from_millis(500);
const BATCH_BYTES: usize = 512 << 10;
const DROPS_PER_BATCH: usize = 500;
/// Equals no row's version, so that the next refresh reads the row again.
const READ_AGAIN: &str = "hot";

pub struct Source<'a> {
    index: &'a Index,
    progress: Progress<'a>,
    /// Versions by id, from before the listing. What a run puts in later is never dropped.
    before: HashMap<String, String>,
    pending: Vec<Document>,
    pub tally: SourceCounts,
    pub skipped: Vec<String>,
}

/// It names the row, since an entry's id in the index is its token, which a listing need not know.
fn version(row: &BoardDocument) -> String {
    format!("{}@{}", row.id, row.stamp)
}

impl<'a> Source<'a> {
    /// To be called before the source is listed.
    pub fn open(name: &'static str, index: &'a Index, progress: Progress<'a>) -> Result<Self> {
        progress(&format!("{name}: listing"));
        let (before, tally) =
            (index.versions(name)?, SourceCounts { source: name, ..SourceCounts::default() });
        Ok(Source { index, progress, before, pending: Vec::new(), tally, skipped: Vec::new() })
    }

    /// The listing shows all that was written before `complete_until`.
    pub async fn update(
        &mut self,
        listing: DocumentList,
        complete_until: Time,
        read: impl AsyncFnMut(&BoardDocument) -> BoardResult<Content>,
    ) -> Result<()> {
        self.skipped = listing.skipped;
        let (mut kept, mut changed) = (HashSet::new(), listing.rows);
        let ids: HashMap<_, _> = self.before.iter().map(|(id, version)| (version, id)).collect();
        changed.retain(|row| ids.get(&version(row)).map(|id| kept.insert(id.to_string())).is_none());
        drop(ids);
        self.tally.unchanged = kept.len();

        let outcome = self.read_all(&changed, &mut kept, read).await;
        self.save()?;
        outcome?;
        if let Some(gap) = listing.gap {
            bail!("the listing is incomplete: {gap}");
        }
        kept.extend(self.put_by_runs_since(complete_until)?);
        let gone: Vec<_> = self.before.keys().filter(|id| !kept.contains(*id)).collect();
        for ids in gone.chunks(DROPS_PER_BATCH) {
            self.index.write(|batch| ids.iter().try_for_each(|id| batch.remove(self.tally.source, id)))?;
            self.tally.dropped += ids.len();
        }
        Ok(())
    }

    async fn read_all(
        &mut self,
        rows: &[BoardDocument],
        kept: &mut HashSet<String>,
        mut read: impl AsyncFnMut(&BoardDocument) -> BoardResult<Content>,
    ) -> Result<()> {
        let (mut saved_at, mut bytes) = (Instant::now(), 0);
        for (done, row) in rows.iter().enumerate() {
            if bytes > BATCH_BYTES || saved_at.elapsed() > BATCH_TIME {
                self.save()?;
                (self.progress)(&format!("{}: {done} of {}", self.tally.source, rows.len()));
                // Reading files never waits, and a signal must be seen.
                tokio::task::yield_now().await;
                (saved_at, bytes) = (Instant::now(), 0);
            }
            let content = match read(row).await {
                Err(BoardError::Gone(cause) | BoardError::Refused(cause)) => {
                    self.skipped.push(format!("{}: {cause}", row.url));
                    continue;
                }
                content => content?,
            };
            let token = content.token.filter(|token| self.tally.source == JOURNAL && !kept.contains(token));
            let id = token.unwrap_or_else(|| row.id.clone());
            kept.insert(id.clone());
            bytes += content.text.len() + content.title.len();
            self.pending.push(Document {
                source: self.tally.source.into(),
                id,
                title: content.title,
                url: Some(row.url.clone()),
                date: Some(content.date),
                repo: content.repo,
                version: if row.is_just_edited { READ_AGAIN.into() } else { version(row) },
                text: content.text,
            });
        }
        Ok(())
    }

    fn save(&mut self) -> Result<()> {
        let documents = std::mem::take(&mut self.pending);
        self.index.write(|batch| documents.iter().try_for_each(|document| batch.put(document)))?;
        self.tally.read += documents.len();
        Ok(())
    }

    fn put_by_runs_since(&self, time: Time) -> Result<Vec<String>> {
        let mut query = self
            .index
            .db
            .prepare("SELECT id FROM documents WHERE source = ? AND version = ? AND date >= ?")?;
        let ids =
            query.query_map([self.tally.source, UNMIRRORED, &clock::rfc3339(time)], |row| row.get(0))?;
        Ok(ids.collect::<Result<_, _>>()?)
    }
}
