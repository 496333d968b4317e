//! Lists, adds and removes the files of `jobs_dir`.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::{Job, load};
use crate::base::clock::Time;
use crate::base::text::{file, words};
use crate::config::{Config, FILE_LIMIT, Problem, Usage, yaml};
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

/// Writes a new job file from its keys, if they make a job that would load. Null values and empty lists are left out.
pub fn add(config: &Config, name: &str, keys: &[(&str, Value)]) -> Result<Job> {
    let fix = "add a line such as `jobs_dir: jobs`";
    let folder = config
        .jobs_dir
        .as_ref()
        .ok_or_else(|| Problem::new(&config.file, "jobs_dir", "it is not set", fix))?;
    let stem =
        Some(words::slug(name, 80)).filter(|stem| !stem.is_empty()).unwrap_or_else(|| words::digest(name, 8));
    let path = folder.join(format!("{stem}.yaml"));
    let given = keys
        .iter()
        .filter(|(_, value)| !value.is_null() && value.as_array().is_none_or(|list| !list.is_empty()));
    // JSON is YAML, and keeps any text as it is.
    let text = given.fold(format!("name: {}\n", yaml::quote(name)), |text, (key, value)| {
        format!("{text}{key}: {value}\n")
    });
    let job = Job::parse(config, &path, &text)?;
    let existing = load(config);
    if let Ok(twin) = existing.find(name) {
        bail!(Usage(format!(
            "the job `{}` exists already, in {}; choose another name",
            twin.name,
            twin.file.display()
        )));
    }
    job.needs.iter().try_for_each(|need| existing.find(need).map(drop))?;
    let write = || {
        std::fs::create_dir_all(folder)?;
        let mut draft = tempfile::Builder::new().prefix(".agent-worker-").tempfile_in(folder)?;
        draft.write_all(text.as_bytes())?;
        draft.as_file().sync_all()?;
        draft.persist_noclobber(&path).map_err(|error| error.error)
    };
    match write() {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            bail!(Usage(format!("{} exists already; choose another name", path.display())))
        }
        written => written.with_context(|| format!("cannot write {}", path.display()))?,
    };
    Ok(job)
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
