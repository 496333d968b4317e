//! The steps in order. Each keeps what exists, so after a failure `init` can simply be run again.

use std::path::Path;

use anyhow::Result;

use super::setup::Change;
use super::{Options, board, config_file, folder_board, org, repos, token, trust};
use crate::config::paths;
use crate::daemon::Code;
use crate::ui::setup::doctor;
use crate::ui::terminal;

pub async fn run(file: &Path, options: &Options) -> Result<Code> {
    let mut setup = org::choose(file, options).await?;
    trust::refuse_unavailable(&setup, options).await?;
    let board = board::bind(&mut setup, options).await?;
    repos::clone_missing(&setup, options, &board.repos).await?;
    let sample = board.new_folder.map(|tracker| folder_board::add_sample(&setup, &tracker)).transpose()?;
    trust::propose(&mut setup, options).await?;
    super::budget::choose(&mut setup, options).await?;
    super::forge::propose(&mut setup).await;
    if !config_file::save(&setup)? {
        return Ok(Code::Failed);
    }
    token::save(&mut setup)?;
    super::first_mirror::offer(file, &setup, options).await?;
    super::nightly_jobs::offer(&setup, options).await?;

    terminal::line("\nChecking it with `agent-worker doctor`:");
    let code = doctor::run(file, &doctor::Options::default()).await?;

    let is_usual = paths::config_file(None) == file;
    let flag = if is_usual { String::new() } else { format!(" --config {:?}", paths::text(file)) };
    let mut next = Vec::new();
    if code != Code::Fine {
        next.push(format!("Fix what failed above; `agent-worker{flag} doctor` checks again."));
    }
    if setup.org_lines.iter().any(|line| line == "repos:") && setup.change != Change::None {
        next.push(format!(
            "`agent-worker{flag} doctor --repo NAME` tries a repository's `setup` and `check`."
        ));
    }
    next.push(match sample {
        Some(sample) => format!("Read {}, and set its status to Ready.", sample.display()),
        None => board.how_to_release.unwrap_or_else(|| "Give a task a repository, and release it.".into()),
    });
    next.push(format!("`agent-worker{flag} once --dry-run` says what would be claimed."));
    next.push(match setup.change {
        Change::NewOrg => "A running worker takes the new org at its next poll.".into(),
        _ => format!("`agent-worker{flag} run` does the work."),
    });
    terminal::line("\nNext:");
    next.iter().zip(1..).for_each(|(step, number)| outln!("  {number}. {step}"));
    Ok(code)
}
