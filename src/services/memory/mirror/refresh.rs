//! One refresh: the layer, then each collection. A source that fails does not stop the others.

use std::fs::File;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::Report;
use super::report::Progress;
use super::repos::TaskRepos;
use super::source::Source;
use crate::base::clock::{self, Clock};
use crate::base::text::{cut, file, secrets, words};
use crate::config::schema::{Schema, Stage};
use crate::config::{Config, Org, Problem};
use crate::services::board::folder::documents;
use crate::services::board::{self, Board, BoardCollection, BoardDocument, BoardError};
use crate::services::memory::index::{self, Index, JOURNAL};
use crate::services::workspace::{self, file_lock};

const LOCK_WAIT: Duration = Duration::from_secs(10 * 60);
/// Tasks come first, since they tell which repository an entry is about.
const COLLECTIONS: [(BoardCollection, &str); 4] = [
    (BoardCollection::Tasks, "task"),
    (BoardCollection::ActivityLog, JOURNAL),
    (BoardCollection::Knowledge, "knowledge"),
    (BoardCollection::Anchor, "project"),
];

pub async fn refresh(config: &Config, org: &Org, progress: Progress<'_>) -> Result<Report> {
    let _lock = lock_org(config, org, progress).await?;
    // Reading an org's variables makes its secrets known to the masker.
    config.orgs.iter().for_each(|org| drop(config.org_vars(org)));
    let index = Index::open_for_writing(&config.state_dir, &org.name)?;
    let report = Report { org: org.name.clone(), ..Report::default() };
    let mut refresh = Refresh { index: &index, progress, report, repos: TaskRepos::default() };
    if let Err(error) = refresh.all(config, org).await {
        refresh.fail("", &error);
    }

    let (mut report, now) = (refresh.report, Clock::default().now());
    report.warnings.extend(index.discarded.iter().map(|cause| format!("the index was built anew: {cause}")));
    report.documents = index.documents()?;
    index.write(|batch| {
        if report.failures.is_empty() {
            batch.set_refreshed_at(now)?;
        }
        batch.set_failure(&cut::line(&secrets::mask(&report.failures.join("; ")), 1000))
    })?;
    Ok(report)
}

/// One refresh of an org at a time. The kernel lets go of the lock however the process ends.
async fn lock_org(config: &Config, org: &Org, progress: Progress<'_>) -> Result<File> {
    let path = index::path(&config.state_dir, &org.name).with_extension("lock");
    let open = || {
        file::create_private_dir(path.parent().unwrap_or(&config.state_dir))?;
        File::options().create(true).append(true).open(&path)
    };
    let file = open().with_context(|| format!("cannot write {}", path.display()))?;
    let on_wait = || progress("waiting for another `mirror` of this org");
    let is_taken = file_lock::take(&file, LOCK_WAIT, on_wait).await;
    if !is_taken.with_context(|| format!("cannot lock {}", path.display()))? {
        let waited = words::duration(LOCK_WAIT);
        bail!("another `mirror` of {} is still running after {waited}; let it finish", org.name);
    }
    Ok(file)
}

struct Refresh<'a> {
    index: &'a Index,
    progress: Progress<'a>,
    report: Report,
    repos: TaskRepos,
}

impl Refresh<'_> {
    async fn all(&mut self, config: &Config, org: &Org) -> Result<()> {
        (self.progress)("layer: fetching");
        if let Err(error) = workspace::fast_forward(&org.layer, &config.child_vars(org)?).await {
            self.report.warnings.push(format!("{} was not fast-forwarded: {error:#}", org.layer.display()));
        }
        let schema = Schema::load(&org.schema_file())?;
        let mut source = Source::open("layer", self.index, self.progress)?;
        let read = async |row: &BoardDocument| documents::content(row, &schema);
        let outcome = async {
            source.update(documents::notes(&org.layer, &schema)?, Clock::default().now(), read).await
        };
        let outcome = outcome.await;
        self.note(source, outcome);

        let board = board::open(config, org, &schema)?;
        for (collection, name) in COLLECTIONS {
            let mut source = Source::open(name, self.index, self.progress)?;
            let outcome = self.collection(&board, collection, &mut source).await;
            self.note(source, outcome);
        }
        Ok(())
    }

    async fn collection(
        &mut self,
        board: &Board,
        collection: BoardCollection,
        source: &mut Source<'_>,
    ) -> Result<()> {
        let complete_until = clock::before(Clock::default().now(), board.journal.query_lag());
        let mut listing = board.documents.list(collection).await?;
        if collection == BoardCollection::Tasks {
            self.repos.learn(&listing.rows);
            listing.rows.retain(|row| matches!(row.task, Some((Some(Stage::Review | Stage::Done), _))));
        }
        let read = async |row: &BoardDocument| {
            let mut content = board.documents.read(row).await?;
            content.repo = content.repo.as_deref().and_then(workspace::repo_name);
            let task =
                if collection == BoardCollection::Tasks { Some(&row.id) } else { content.task_id.as_ref() };
            if let (None, Some(task)) = (&content.repo, task) {
                content.repo = self.repos.of(board, task).await?;
            }
            Ok(content)
        };
        source.update(listing, complete_until, read).await
    }

    fn note(&mut self, source: Source, outcome: Result<()>) {
        if let Err(error) = outcome {
            self.fail(&format!("{}: ", source.tally.source), &error);
        }
        self.report.skipped.extend(source.skipped);
        self.report.sources.push(source.tally);
    }

    fn fail(&mut self, prefix: &str, error: &anyhow::Error) {
        self.report.is_misconfigured |=
            error.is::<Problem>() || matches!(error.downcast_ref(), Some(BoardError::Schema(_)));
        self.report.failures.push(format!("{prefix}{error:#}"));
    }
}
