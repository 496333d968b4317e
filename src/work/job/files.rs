//! Lists and removes the files of `jobs_dir`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Job;
use crate::base::clock::Time;
use crate::base::text::file;
use crate::config::{Config, FILE_LIMIT, Problem};
use crate::store::folder::StateFolder;

const MOST_JOBS: usize = 10_000;

/// Sorted by name.
pub fn list(config: &Config) -> Result<Vec<PathBuf>, Problem> {
    let Some(folder) = &config.jobs_dir else { return Ok(Vec::new()) };
    let problem = |cause: String, fix| Problem::new(&config.file, "jobs_dir", cause, fix);
    let mut files = file::list(folder, &["yaml", "yml"]).map_err(|error| {
        problem(format!("cannot read {}: {error}", folder.display()), "create that folder, or name another")
    })?;
    // Jobs may lie beside the configuration.
    files.retain(|file| *file != config.file);
    if files.len() > MOST_JOBS {
        return Err(problem(
            format!("it holds {} jobs, and the limit is {MOST_JOBS}", files.len()),
            "remove some",
        ));
    }
    Ok(files)
}

/// Whether the job's file holds nothing more to run. It is read afresh, since a reminder may be put off meanwhile.
pub fn is_spent(config: &Config, job: &Job, attempt: Time) -> bool {
    let text = file::read_text(&job.file, FILE_LIMIT).ok();
    let current = text.and_then(|text| Job::parse(config, &job.file, &text).ok());
    current.is_some_and(|current| current.name == job.name && current.schedule.after(attempt).is_none())
}

/// Moves the file into the state folder, since a person may have written it. Returns where it is now.
pub fn remove(config: &Config, path: &Path) -> Result<PathBuf> {
    let folder = StateFolder(&config.state_dir).removed_jobs();
    let kept = folder.join(path.file_name().unwrap_or_default());
    let moved = file::create_private_dir(&folder)
        .and_then(|()| std::fs::copy(path, &kept))
        .and_then(|_| std::fs::remove_file(path));
    moved.with_context(|| format!("cannot remove {}", path.display()))?;
    Ok(kept)
}
