//! Clones the repositories that the org lacks. One that fails does not stop the set-up.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

use super::Options;
use super::ask::question;
use super::setup::Setup;
use crate::base::text::{secrets, words};
use crate::config::paths;
use crate::services::workspace;

pub async fn clone_missing(setup: &Setup, options: &Options, named: &[String]) -> Result<()> {
    for source in &options.repo {
        clone_typed(setup, source).await;
    }
    clone_named(setup, options, named).await?;
    if options.repo.is_empty() && named.is_empty() && workspace::checkouts(&setup.org).is_empty() {
        let which = question("--repo", &None, "A repository to work in, by URL or path (Enter to skip)");
        let source = setup.asker.text(which.or("")).await?;
        if !source.is_empty() {
            clone_typed(setup, &source).await;
        }
    }
    Ok(())
}

async fn clone_named(setup: &Setup, options: &Options, named: &[String]) -> Result<()> {
    let mut missing: BTreeMap<String, Option<&str>> = BTreeMap::new();
    for value in named {
        if let Some(name) = workspace::repo_name(value).filter(|name| is_missing(setup, name)) {
            let url = remote_url(value, &name);
            let known = missing.entry(name).or_default();
            *known = known.or(url);
        }
    }
    if missing.is_empty() {
        return Ok(());
    }
    outln!("The tracker names repositories that are not in {}:", setup.folder().display());
    missing.iter().for_each(|(name, url)| outln!("  {}", url.unwrap_or(name)));
    if !setup.asker.confirm(question("--clone", &options.clone, "Clone them").or("yes")).await? {
        return Ok(());
    }
    let mut prefix = String::new();
    if missing.values().any(Option::is_none) {
        let text = "What goes before a bare name, such as git@github.com:acme (Enter to skip)";
        prefix = setup.asker.text(question("--clone-from", &options.clone_from, text).or("")).await?;
    }
    for (name, url) in missing {
        let separator = if prefix.ends_with(['/', ':']) { "" } else { "/" };
        match url {
            Some(url) => clone(setup, url, &name).await,
            None if prefix.is_empty() => {
                outln!("Skipped {name}: --clone-from would give its URL")
            }
            None => clone(setup, &located(&format!("{prefix}{separator}{name}")), &name).await,
        }
    }
    Ok(())
}

/// A card may name a server, but never a folder of this machine, which could be another org's.
fn remote_url<'a>(value: &'a str, name: &str) -> Option<&'a str> {
    let is_remote = match value.split_once("://") {
        Some((scheme, _)) => ["https", "http", "ssh", "git"].contains(&scheme),
        None => value.split_once(':').is_some_and(|(host, _)| host.contains('@') && !host.contains('/')),
    };
    let page = ["-", "tree", "blob", "pull", "issues"]
        .iter()
        .find_map(|page| value.find(&format!("/{name}/{page}/")));
    is_remote.then(|| page.map_or(value, |at| &value[..at + 1 + name.len()]))
}

fn is_missing(setup: &Setup, name: &str) -> bool {
    let is_there = workspace::checkouts(&setup.org).iter().any(|found| words::same(&found.name, name));
    !is_there && !setup.folder().join(name).exists()
}

/// Git runs in the org's folder, so a path must be absolute.
fn located(source: &str) -> String {
    let path = paths::absolute(Path::new(source));
    if path.is_dir() { paths::text(&path) } else { source.into() }
}

/// What git is given for a typed URL or path, and the name of its checkout.
pub fn source_and_name(typed: &str) -> (String, Option<String>) {
    let source = located(typed.trim());
    let as_url = if source.starts_with('/') { format!("file://{source}") } else { source.clone() };
    (source, workspace::repo_name(&as_url))
}

async fn clone_typed(setup: &Setup, typed: &str) {
    let (source, name) = source_and_name(typed);
    match name {
        Some(name) if is_missing(setup, &name) => clone(setup, &source, &name).await,
        Some(name) => outln!("Kept the checkout of {name}"),
        None => outln!("Skipped `{source}`: it is neither a git URL nor a folder"),
    }
}

/// A clone that fails is reported, and the set-up goes on.
async fn clone(setup: &Setup, source: &str, name: &str) {
    if let Err(error) = try_to_clone(setup, source, name).await {
        outln!("  {error:#}\n  Clone it there yourself. The worker's git cannot ask for a password.");
    }
}

pub async fn try_to_clone(setup: &Setup, source: &str, name: &str) -> Result<()> {
    let mut vars = setup.config.child_vars(&setup.org)?;
    vars.0.retain(|name, _| setup.org.token_names().all(|token| token != name));
    outln!("Cloning {} into {}", secrets::mask(source), setup.folder().join(name).display());
    workspace::clone(source, setup.folder(), name, &vars).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_card_gives_a_url_only_if_it_names_a_server() {
        for (value, url) in [
            ("git@example.com:acme/site.git", Some("git@example.com:acme/site.git")),
            ("https://example.com/acme/site/tree/main", Some("https://example.com/acme/site")),
            ("file:///agents/other/site", None),
            ("acme/site", None),
        ] {
            assert_eq!(remote_url(value, "site"), url);
        }
    }
}
