//! Asks how much a session may do, and proposes each repository's settings to match.

use std::io::IsTerminal;

use anyhow::Result;
use clap::ValueEnum;

use super::ask::{flag_error, question};
use super::options::Trust;
use super::setup::{Change, Setup};
use super::{Options, recipes, registries};
use crate::config::yaml::quote;
use crate::services::sandbox;
use crate::services::workspace::{self, Workplace};
use crate::ui::terminal;

const LEVELS: &str = "\
What may a session run?
  sandbox  any command, confined to its workspace and the project's registries
  dev      the project's usual tools, with all of your powers
  tests    only the project's test and build commands, with all of your powers";

/// Before anything is made, so that a wrong flag leaves nothing behind.
pub async fn refuse_unavailable(setup: &Setup, options: &Options) -> Result<()> {
    if options.trust == Some(Trust::Sandbox)
        && let Some(why) = sandbox::why_unavailable(&setup.config.vars).await
    {
        return Err(flag_error("--trust", why.cause, format!("{}, or pass `--trust dev`", why.fix)));
    }
    Ok(())
}

pub async fn propose(setup: &mut Setup, options: &Options) -> Result<()> {
    let mut repos = workspace::checkouts(&setup.org);
    repos.retain(|repo| !setup.org.repos.iter().any(|(name, _)| name.eq_ignore_ascii_case(&repo.name)));
    if options.trust.is_none() && repos.is_empty() && setup.change == Change::None {
        return Ok(());
    }
    let trust = choose(setup, options).await?;
    // For the whole org, so that a repository that is cloned later is confined too.
    if trust == Trust::Sandbox && setup.org.tasks.session.sandbox.is_none() {
        setup.org_lines.push("tasks: {sandbox: true}".into());
    }
    let lines = agreed_lines(setup, options, &repos, trust).await?;
    setup.org_lines.extend(lines);
    Ok(())
}

/// The org's `repos` key for these repositories. Empty if there is nothing to propose, or it was declined.
pub async fn agreed_lines(
    setup: &Setup,
    options: &Options,
    repos: &[Workplace],
    trust: Trust,
) -> Result<Vec<String>> {
    let (mut lines, vars) = (Vec::new(), setup.config.child_vars(&setup.org)?);
    for repo in repos {
        let (name, proposal) = (&repo.name, recipes::read(&repo.checkout, trust));
        let domains = (trust == Trust::Sandbox).then(|| registries::domains(&repo.checkout, &vars));
        if !proposal.commands.is_empty() {
            lines.push(format!("  {}:", quote(name)));
            lines.extend(proposal.lines(domains.as_deref()).iter().map(|line| format!("    {line}")));
        } else if trust == Trust::Sandbox {
            outln!(
                "{name} has no build file that `init` knows; give it a `check`, and its registries as `sandbox.domains`."
            );
        } else {
            outln!("{name} has no build file that `init` knows; allow its tests in `allowed_tools`.");
        }
    }
    if lines.is_empty() {
        return Ok(lines);
    }
    let (rights, text) = match trust {
        Trust::Sandbox => {
            ("reach `domains`", "A new workspace's `setup` runs the repository's code as you. Use them")
        }
        _ => ("run `allowed_tools`", "They run the repository's code as you. Use them"),
    };
    outln!(
        "`setup` prepares each workspace, `check` must pass before Review, and a session may {rights}:\n{}",
        lines.join("\n")
    );
    let agrees = setup.asker.confirm(question("--commands", &options.commands, text).or("yes")).await?;
    Ok(if agrees { [vec!["repos:".into()], lines].concat() } else { Vec::new() })
}

/// Only a person is asked. A script gets the proposal, unless it passes `--trust` or declines the commands.
pub async fn choose(setup: &Setup, options: &Options) -> Result<Trust> {
    if let Some(trust) = options.trust.or(setup.org.tasks.session.sandbox.as_ref().map(|_| Trust::Sandbox)) {
        return Ok(trust);
    }
    let obstacle = sandbox::why_unavailable(&setup.config.vars).await;
    let is_asked = std::io::stdin().is_terminal() && !options.yes && options.commands.is_none();
    if is_asked {
        terminal::line(LEVELS);
    }
    obstacle.iter().for_each(|why| outln!("`--trust sandbox` cannot be used yet: {why}."));
    if !is_asked {
        let declines = options
            .commands
            .as_ref()
            .is_some_and(|answer| answer.trim().to_lowercase().starts_with(['n', 'f']));
        return Ok(if obstacle.is_none() && !declines { Trust::Sandbox } else { Trust::Tests });
    }
    let chosen = async |answer: &str| match (Trust::from_str(answer, true), &obstacle) {
        (Ok(Trust::Sandbox), Some(why)) => Err(why.to_string()),
        (trust, _) => trust.map_err(|_| "answer sandbox, dev or tests".into()),
    };
    let proposed = if obstacle.is_none() { "sandbox" } else { "tests" };
    setup.asker.ask(question("--trust", &None, "Trust").or(proposed), chosen).await
}
