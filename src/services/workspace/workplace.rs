//! From what a card calls a repository to the operator's checkout of it.

use std::path::{Path, PathBuf};

use super::git::GitDirs;
use crate::base::text::{cut, file, words};
use crate::config::task_settings::Isolation;
use crate::config::{Org, paths};

const MOST_REPOS: usize = 50;

#[derive(Clone, Debug, PartialEq)]
pub struct Workplace {
    pub name: String,
    pub checkout: PathBuf,
}

/// Never empty. The error is written for the card.
pub fn resolve(org: &Org, values: &[String]) -> Result<Vec<Workplace>, String> {
    let mut workplaces: Vec<Workplace> = Vec::new();
    for value in values.iter().map(|value| value.trim()).filter(|value| !value.is_empty()) {
        let found =
            find(org, value).map_err(|why| format!("the repository `{}` {why}", cut::line(value, 200)))?;
        if !workplaces.iter().any(|other| paths::real(&other.checkout) == paths::real(&found.checkout)) {
            workplaces.push(found);
        }
    }
    match workplaces.len() {
        0 => Err("the task names no repository; fill in Repos on it or on its project".into()),
        1..=MOST_REPOS => Ok(workplaces),
        count => {
            Err(format!("the task names {count} repositories; split it into tasks of at most {MOST_REPOS}"))
        }
    }
}

/// The folder that `git clone` would make for `name`, `org/name` or a URL.
pub fn repo_name(value: &str) -> Option<String> {
    split(value).map(|(_, name)| name.to_string())
}

/// The owner is given only for `org/name`.
fn split(value: &str) -> Option<(Option<&str>, &str)> {
    let value = value.trim().trim_end_matches('/');
    let url_path = match value.split_once("://") {
        Some((_, rest)) => Some(rest.split_once('/')?.1),
        None => value
            .split_once([':', '/'])
            .filter(|(host, path)| {
                host.contains('@') && !path.is_empty()
                    || value[host.len()..].starts_with(':')
                    || host.trim_matches('.').contains('.') && path.contains('/')
            })
            .map(|(_, path)| path.trim_start_matches('/')),
    };
    let path =
        url_path.map_or(value, |path| path.split(['?', '#']).next().unwrap_or(path).trim_end_matches('/'));
    let mut parts: Vec<_> = path.split('/').map(str::trim).collect();
    if parts.iter().any(|part| matches!(*part, "" | "." | ".." | "~") || part.contains(char::is_control)) {
        return None;
    }
    // A link copied from a page inside the repository.
    let page = parts.iter().skip(2).position(|part| ["-", "tree", "blob", "pull", "issues"].contains(part));
    if let (Some(page), Some(_)) = (page, url_path) {
        parts.truncate(page + 2);
    }
    let (owner, name) = match parts[..] {
        [.., name] if url_path.is_some() => (None, name),
        [name] => (None, name),
        [owner, name] => (Some(owner), name),
        _ => return None,
    };
    let name = name.strip_suffix(".git").unwrap_or(name);
    (!matches!(name, "" | "." | "..")).then_some((owner, name))
}

fn find(org: &Org, value: &str) -> Result<Workplace, String> {
    let home = org.folders.first().ok_or("cannot be looked for, because the org has no folder")?;
    let outside = || format!("leads outside the org's folder; name a checkout in {}", home.display());
    let (owner, name) =
        split(value).ok_or_else(|| format!("{}, as `name`, `org/name` or a git URL", outside()))?;
    if owner.is_some_and(|owner| !words::same(owner, &org.name) && home.with_file_name(owner).is_dir()) {
        return Err(outside());
    }
    let checkout = locate(org, name).ok_or_else(|| {
        let known = names_in(org);
        let hint = words::nearest(name, known.iter().map(|(name, _)| name.as_str()));
        let hint = hint.map(|other| format!(" (did you mean `{other}`?)")).unwrap_or_default();
        let parent = org.layer.parent().unwrap_or(home).display();
        format!("has no checkout; clone it into {parent}, or correct the name{hint}")
    })?;
    let (real, layer) = (paths::real(&checkout), paths::real(&org.layer));
    if !org
        .folders
        .iter()
        .map(|folder| paths::real(folder))
        .any(|folder| real.starts_with(&folder) && real != folder)
    {
        return Err(outside());
    }
    if real.starts_with(&layer) || layer.starts_with(&real) {
        return Err(
            "leads to the org's agent-context, where tasks are not done; name another repository".into()
        );
    }
    let name = checkout.file_name().map_or(name.into(), |name| name.to_string_lossy().into_owned());
    if org.tasks_in(&name).isolation == Isolation::Worktree && GitDirs::of(&checkout).is_none() {
        let folder = checkout.display();
        return Err(format!(
            "is not a git checkout; run `git init` and commit in {folder}, or set `isolation: none` for it"
        ));
    }
    Ok(Workplace { name, checkout })
}

/// The exact name, else the only folder that differs from it just in case or separators.
fn locate(org: &Org, name: &str) -> Option<PathBuf> {
    let exact = org
        .folders
        .iter()
        .map(|folder| folder.join(name))
        .find(|path| path.is_dir() && !file::is_misspelled(path));
    exact.or_else(|| {
        let mut alike = names_in(org).into_iter().filter(|(other, _)| words::same(other, name));
        alike.next().filter(|_| alike.next().is_none()).map(|(_, path)| path)
    })
}

pub fn names_in(org: &Org) -> Vec<(String, PathBuf)> {
    let entries =
        org.folders.iter().flat_map(|folder| Path::read_dir(folder).into_iter().flatten().flatten());
    let named = entries.filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry.path())));
    named.filter(|(_, path)| path.is_dir() && *path != org.layer).collect()
}
