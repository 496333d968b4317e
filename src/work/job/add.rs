//! Writes a new job file.

use std::io::{ErrorKind, Write};

use anyhow::{Context as _, Result, bail};
use serde_json::Value;

use super::{Action, Job, load};
use crate::base::text::words;
use crate::config::{Config, Problem, Usage, yaml};
use crate::work::filing;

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
    if let Action::Task(task) = &job.action {
        for org in &job.orgs {
            filing::repo_names(config.org(org)?, &task.repos)?;
        }
    }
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
