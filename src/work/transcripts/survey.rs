//! Which transcripts are an org's, and what was passed over in reading them.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use serde::Serialize;

use crate::base::clock;
use crate::config::paths;
use crate::model::Kind;
use crate::run::Context;
use crate::services::runner::claude::transcript::{self, Reader, Step, Transcript};
use crate::store::runs;

#[derive(Debug, Default, Serialize)]
pub struct Skipped {
    /// Sessions in which the model never answered.
    pub empty: usize,
    pub jobs: usize,
    pub live: usize,
    /// Cut off, too long, or of an unknown kind.
    pub lines: usize,
    /// Each file or folder, with the cause.
    pub unreadable: Vec<String>,
}

pub struct Found {
    pub transcript: Transcript,
    pub cwd: PathBuf,
}

/// The org's sessions of the last `days`, oldest first, without the worker's jobs.
pub fn sessions(context: &Context, days: u32, skipped: &mut Skipped) -> Result<Vec<Found>> {
    let (config, org) = (&context.config, context.org());

    let folder = transcript::folder(&config.child_vars(org)?);
    let since = clock::before(context.now(), Duration::from_secs(u64::from(days) * 86_400));
    let (transcripts, unreadable) = transcript::list(&folder, since);
    for (path, error) in unreadable {
        if path == folder {
            bail!("cannot read the transcripts in {}: {error}; check its permissions", path.display());
        }
        skipped.note(&path, &error);
    }
    let workspaces = config.workspaces_dir.join(&org.name);
    let mut homes: Vec<_> = org.folders.iter().chain([&workspaces]).map(|home| paths::real(home)).collect();
    // A checkout may be a link to somewhere else, and the CLI records where it really is.
    let checkouts = crate::services::workspace::checkouts(org).into_iter().map(|found| found.checkout);
    homes.extend(checkouts.chain([org.layer.clone()]).map(|checkout| paths::real(&checkout)));

    let mut found = Vec::new();
    for transcript in transcripts {
        let cwd =
            working_directory(&transcript.file).inspect_err(|error| skipped.note(&transcript.file, error));
        let Ok(Some(cwd)) = cwd else { continue };
        let real = paths::real(&cwd);
        if !cwd.is_absolute() || !homes.iter().any(|home| real.starts_with(home)) {
            continue;
        }
        match context.store().read(|db| runs::of_session(db, &transcript.session_id))?.first() {
            Some(run) if run.org != org.name => {}
            Some(run) if run.kind != Kind::Task => skipped.jobs += 1,
            _ => found.push(Found { transcript, cwd }),
        }
    }
    Ok(found)
}

fn working_directory(file: &Path) -> std::io::Result<Option<PathBuf>> {
    let mut reader = Reader::open(file)?;
    while reader.cwd.is_none() && reader.next_step()?.is_some() {}
    Ok(reader.cwd)
}

impl Skipped {
    fn note(&mut self, path: &Path, error: &std::io::Error) {
        self.unreadable.push(format!("{}: {error}", path.display()));
    }

    /// Hands each step of the file to `take`, and counts what it cannot read.
    pub(super) fn read(&mut self, file: &Path, mut take: impl FnMut(Step)) {
        let read = Reader::open(file).and_then(|mut reader| {
            while let Some(step) = reader.next_step()? {
                take(step);
            }
            Ok(reader.skipped)
        });
        match read {
            Ok(lines) => self.lines += lines,
            Err(error) => self.note(file, &error),
        }
    }
}
