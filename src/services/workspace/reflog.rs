//! Reads git's reflogs for what a branch's tip does not show: an undone commit, one in a submodule, and a push.

use std::fs;
use std::path::{Path, PathBuf};

use super::git::GitDirs;
use crate::base::text::file;
use crate::config::paths;

const LOG_LIMIT: u64 = 16 << 20;
/// In folders below `modules`, where a submodule's name may have several parts.
const DEPTH_LIMIT: usize = 12;
/// How the entry for a new commit starts.
const COMMITTING: [&str; 7] = ["commit", "cherry-pick", "revert", "merge", "rebase", "pull", "am"];

pub struct Reflog {
    pub repo: String,
    pub path: PathBuf,
    pub kind: Kind,
}

#[derive(PartialEq)]
pub enum Kind {
    Head,
    Submodule(String),
    /// Of the task's branch on this remote.
    Remote(String),
}

/// Those of one worktree, which only its task writes to. They need not exist.
pub fn all(repo: &str, worktree: &Path, branch: &str) -> Vec<Reflog> {
    let Some(GitDirs { own, common }) = GitDirs::of(worktree) else { return Vec::new() };
    let log = |path, kind| Reflog { repo: repo.into(), path, kind };
    let name = |folder: &Path, parent: &Path| paths::text(folder.strip_prefix(parent).unwrap_or(folder));
    let (modules, remotes) = (own.join("modules"), common.join("logs/refs/remotes"));
    let mut logs = vec![log(own.join("logs/HEAD"), Kind::Head)];
    for folder in submodules(&modules, DEPTH_LIMIT) {
        logs.push(log(folder.join("logs/HEAD"), Kind::Submodule(name(&folder, &modules))));
    }
    logs.extend(
        folders_in(&remotes).map(|folder| log(folder.join(branch), Kind::Remote(name(&folder, &remotes)))),
    );
    logs
}

fn folders_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path())
}

fn submodules(parent: &Path, depth: usize) -> Vec<PathBuf> {
    let Some(depth) = depth.checked_sub(1) else { return Vec::new() };
    let below = |folder: PathBuf| match folder.join("HEAD").is_file() {
        true => [submodules(&folder.join("modules"), depth), vec![folder]].concat(),
        false => submodules(&folder, depth),
    };
    folders_in(parent).flat_map(below).collect()
}

impl Reflog {
    pub fn length(&self) -> u64 {
        self.path.metadata().map_or(0, |file| file.len())
    }

    /// A sentence for the report, if an entry after this many bytes is a commit or a push.
    pub fn finding_after(&self, start: u64) -> Option<String> {
        let bytes = file::read_bytes(&self.path, LOG_LIMIT).ok()?;
        let added = String::from_utf8_lossy(bytes.get(usize::try_from(start).ok()?..)?);
        let counts = |message: &str| match self.kind {
            Kind::Remote(_) => message.starts_with("update by push"),
            _ => message.split([' ', ':']).next().is_some_and(|verb| COMMITTING.contains(&verb)),
        };
        let (entry, _) =
            added.lines().filter_map(|line| line.split_once('\t')).rfind(|(_, message)| counts(message))?;
        let (id, repo) = (entry.split(' ').nth(1)?.get(..10)?, &self.repo);
        Some(match &self.kind {
            Kind::Head => format!("While the session ran, {repo} was at commit {id}, and then went back."),
            Kind::Submodule(name) => {
                format!("While the session ran, the submodule {name} of {repo} got commit {id}.")
            }
            Kind::Remote(name) => {
                format!("While the session ran, commit {id} of {repo} was pushed to {name}.")
            }
        })
    }
}
