//! `repo add`: the steps of `init` for one more repository.

use std::path::Path;

use anyhow::{Context, Result, bail};
use clap::{Args, Subcommand};

use super::ask::Asker;
use super::options::Trust;
use super::setup::{Change, Setup};
use super::{Options, repos, trust};
use crate::base::text::{encoding, secrets, words};
use crate::config::task_list::org_entry;
use crate::config::yaml::{self, Node, Step, quote};
use crate::config::{Config, Problem, Usage, edit};
use crate::ops::steering::refuse_sessions;
use crate::services::workspace::{self, Workplace};

#[derive(Subcommand)]
pub enum RepoCommand {
    /// Clone a repository into an org, and propose its `setup` and `check`
    Add(Add),
}

#[derive(Args)]
pub struct Add {
    /// A git URL or a folder
    url: String,
    /// The org, if there are several
    #[arg(long)]
    org: Option<String>,
    /// Ask nothing: take what is proposed
    #[arg(long, short)]
    yes: bool,
    /// Accept the commands that are proposed [default: yes]
    #[arg(long, value_name = "yes|no")]
    commands: Option<String>,
    /// What a session may run there [default: sandbox where that works, else tests]
    #[arg(long, value_enum, ignore_case = true)]
    trust: Option<Trust>,
}

pub async fn run_repo(config: Config, RepoCommand::Add(add): RepoCommand) -> Result<()> {
    refuse_sessions("repo add")?;
    let options = Options { yes: add.yes, commands: add.commands, trust: add.trust, ..Options::default() };
    let setup = Setup {
        asker: Asker { takes_defaults: add.yes || !std::io::IsTerminal::is_terminal(&std::io::stdin()) },
        change: Change::None,
        org: config.chosen_org(add.org.as_deref())?.clone(),
        config,
        top_lines: Vec::new(),
        org_lines: Vec::new(),
        unsaved_tokens: Vec::new(),
    };
    trust::refuse_unavailable(&setup, &options).await?;
    let repo = check_out(&setup, &add.url).await?;
    let (file, name) = (&setup.config.file, repo.name.clone());
    if setup.org.repos.iter().any(|(known, _)| known.eq_ignore_ascii_case(&name)) {
        outln!("Kept its settings in {}", file.display());
    } else {
        let trust = trust::choose(&setup, &options).await?;
        let mut lines = trust::agreed_lines(&setup, &options, &[repo], trust).await?;
        if lines.is_empty() && trust == Trust::Sandbox && setup.org.tasks.session.sandbox.is_none() {
            lines = vec!["repos:".into(), format!("  {}: {{sandbox: true}}", quote(&name))];
        }
        if !lines.is_empty() {
            save(file, &setup.org.name, &name, &lines.join("\n"))?;
            outln!("Added {name} to {}", file.display());
        }
    }
    let name = quote(&name);
    let org = if setup.config.orgs.len() > 1 {
        format!(" --org {}", quote(&setup.org.name))
    } else {
        String::new()
    };
    outln!(
        "`agent-worker doctor --repo {name}` tries it, and `agent-worker add TITLE --repo {name}{org}` files a task."
    );
    Ok(())
}

/// Clones it, unless the org has that very repository.
async fn check_out(setup: &Setup, typed: &str) -> Result<Workplace> {
    let (source, name) = repos::source_and_name(typed);
    let shown = secrets::mask(&source);
    let Some(name) = name.filter(|_| source.contains(':') || Path::new(&source).is_dir()) else {
        bail!(Usage(format!(
            "`{shown}` is neither a git URL nor a folder; write one such as git@github.com:acme/site.git"
        )));
    };
    let Some(known) =
        workspace::checkouts(&setup.org).into_iter().find(|repo| words::same(&repo.name, &name))
    else {
        let cloned = repos::try_to_clone(setup, &source, &name).await;
        cloned.context("it could not be cloned, and the worker's git cannot ask for a password")?;
        return Ok(Workplace { checkout: setup.folder().join(&name), name });
    };
    let origin =
        workspace::origin(&known, &setup.config.child_vars(&setup.org)?).await.map(|origin| origin.url);
    if Path::new(&source) != known.checkout
        && origin.as_deref().map(owner_and_name) != Some(owner_and_name(&source))
    {
        bail!(
            "{} is another repository's checkout; clone this one beside it under a name of its own, and add that folder",
            known.checkout.display()
        );
    }
    outln!("Kept the checkout {}", known.checkout.display());
    Ok(known)
}

/// The same for a repository's SSH and HTTPS addresses.
fn owner_and_name(url: &str) -> Vec<String> {
    let path = url.trim().trim_end_matches('/').trim_end_matches(".git");
    path.rsplit(['/', ':']).take(2).map(str::to_lowercase).collect()
}

/// `repos` is that key with the one repository. Every other byte of the file stays.
fn save(path: &Path, org: &str, name: &str, repos: &str) -> Result<()> {
    let edited = |old: &str| {
        let place = [Step::Key("repos".into()), Step::Key(name.into())];
        let settings: Node = yaml::parse(path, repos, 1).ok()?.at(&place)?.clone();
        let entry = org_entry(&yaml::parse(path, old, 1).ok()?, org)?;
        edit::add(old, &[entry, place].concat(), settings)
    };
    edit::rewrite(path, |old| {
        let new = edited(old).ok_or_else(|| {
            Problem::new(
                path,
                format!("orgs.{org}"),
                edit::UNSAFE_FORM,
                format!("add this yourself:\n{repos}"),
            )
        })?;
        Config::parse(path, &encoding::unix_newlines(&new))?;
        Ok(new)
    })
}
