//! Writes a new `config.yaml`, or adds an org to one and keeps every other byte.

use std::path::Path;

use anyhow::{Context, Result};

use super::setup::{Change, Setup, create_file};
use crate::base::text::{encoding, file};
use crate::config::yaml::{Step, quote};
use crate::config::{Config, edit};

const HEADER: &str = "\
# agent-worker's settings. Relative paths start at this file's folder.
# Secrets go in the file `env` beside it. After a change, run `agent-worker doctor`.";

/// False if the org is not in the file, and a person has to add it.
pub fn save(setup: &Setup) -> Result<bool> {
    let (path, name) = (&setup.config.file, &setup.org.name);
    let mut entry = vec![format!("- name: {}", quote(name))];
    entry.extend(setup.org_lines.iter().map(|line| format!("  {line}")));
    match setup.change {
        Change::NewConfig => {
            let text =
                format!("{HEADER}\n{}\n\norgs:\n  {}\n", setup.top_lines.join("\n"), entry.join("\n  "));
            Config::parse(path, &text)?;
            let jobs = path.with_file_name("jobs");
            file::create_private_dir(&jobs).with_context(|| format!("cannot create {}", jobs.display()))?;
            create_file(path, &text)?;
        }
        Change::NewOrg => {
            if let Err(why) = add_org(path, &entry) {
                let (path, entry) = (path.display(), entry.join("\n  "));
                outln!(
                    "Kept {path}: {why:#}.\nAdd this under `orgs`, then run `init` again with the same org:\n  {entry}"
                );
                return Ok(false);
            }
            outln!("Added {name} to {}", path.display());
        }
        Change::None if setup.org_lines.is_empty() => outln!("Kept {}", path.display()),
        Change::None => {
            let (path, lines) = (path.display(), setup.org_lines.join("\n    "));
            outln!("Kept {path}. To use those commands, add this to {name}'s entry:\n    {lines}");
        }
    }
    Ok(true)
}

fn add_org(path: &Path, entry: &[String]) -> Result<()> {
    edit::rewrite(path, |old| {
        edit::add_lines(old, &[Step::Key("orgs".into())], entry)
            .filter(|new| Config::parse(path, &encoding::unix_newlines(new)).is_ok())
            .context("its `orgs` is written in a form that cannot be added to safely")
    })
}
