//! `add`

use std::sync::Arc;

use anyhow::{Result, bail};
use clap::Args;

use crate::base::text::words;
use crate::config::{Config, Usage};
use crate::ops::filing::{self, Filed, NewTask};
use crate::ops::steering::refuse_sessions;
use crate::ops::tasks::checkout_here;
use crate::ui::terminal;
use crate::work::filing::BODY_LIMIT;

#[derive(Args)]
pub struct Options {
    /// What should be done, in one line
    title: String,
    /// A repository to work in; repeat it for several [default: the checkout that you are in]
    #[arg(long = "repo", value_name = "REPO")]
    repos: Vec<String>,
    /// The project's name, id or link [default: the one that leads to the repository]
    #[arg(long)]
    project: Option<String>,
    /// The instruction, in Markdown; `-` reads it from standard input
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    body: Option<String>,
    /// A task that must be Done first: its id or link, one of its runs, or `last`; repeat it for several
    #[arg(long, value_name = "TASK")]
    blocked_by: Vec<String>,
    /// Lower goes first
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    priority: Option<f64>,
    /// Release it at once
    #[arg(long)]
    ready: bool,
    /// The org, if there are several [default: that of the checkout that you are in]
    #[arg(long)]
    org: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(config: Config, options: Options) -> Result<()> {
    refuse_sessions("add")?;
    let Options { title, mut repos, project, body, blocked_by, priority, ready, org, json } = options;
    let config = Arc::new(config);
    let here = checkout_here(&config);
    let of_repo = repos.first().and_then(|repo| config.org(repo.split_once('/')?.0).ok());
    let org = org.or(of_repo.filter(|_| here.is_none()).map(|org| org.name.clone()));
    let org = match (&org, &here) {
        (Some(name), _) => config.chosen_org(Some(name))?,
        (None, Some((org, _))) => org,
        (None, None) => config.chosen_org(None).map_err(|problem| match config.orgs.len() {
            0 | 1 => anyhow::Error::from(problem),
            _ => {
                let names: Vec<_> = config.orgs.iter().map(|org| org.name.as_str()).collect();
                Usage(format!("there are several orgs; add --org with one of {}", names.join(", "))).into()
            }
        })?,
    };
    if repos.is_empty() && project.is_none() {
        let Some((_, repo)) = here.filter(|(own, _)| own.name == org.name) else {
            bail!(Usage(format!(
                "name a repository of {} with --repo, or run this inside its checkout",
                org.name
            )));
        };
        repos.push(repo);
    }
    let body = if body.as_deref() == Some("-") { standard_input()? } else { body.unwrap_or_default() };
    let task = NewTask { title, body, repos, project, blocked_by, priority, is_ready: ready };
    let filed = filing::add(&config, org, task).await?;
    if json {
        return terminal::json(&filed);
    }
    print(&filed, config.orgs.len() > 1);
    Ok(())
}

fn print(filed: &Filed, names_org: bool) {
    let (Some(id), Some(url)) = (&filed.task_id, &filed.url) else {
        outln!(
            "Queued: the board has not confirmed it yet. The worker's next poll files it, so do not add it again."
        );
        filed.error.iter().for_each(|error| outln!("The last try: {error}"));
        return;
    };
    outln!("Added {id}\n{url}");
    if filed.ready {
        terminal::line("It is Ready.");
    } else {
        let org = names_org.then_some(["--org", &filed.org]).into_iter().flatten();
        let command: Vec<_> =
            ["agent-worker", "release", id].into_iter().chain(org).map(String::from).collect();
        outln!("It waits for: {}", words::shell_line(&command));
    }
}

fn standard_input() -> Result<String> {
    let too_long = || Usage(format!("the body is past the limit of {BODY_LIMIT} characters; shorten it"));
    Ok(terminal::piped(BODY_LIMIT)?.ok_or_else(too_long)?)
}
