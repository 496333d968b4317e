//! What a task changed: a list of files, and a patch.

use std::collections::HashSet;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::current::CurrentTree;
use super::files::{self, LARGE};
use super::git::{self, GIT_LIMIT, Git, GitDirs};
use super::index::{self, Entries, Entry};
use super::record::{self, Progress, Record};
use super::snapshot::Snapshot;
use crate::base::process::Vars;
use crate::base::text::file;
use crate::model::{Change, ChangeKind, Workspace};

/// One repository's part of the patch: a tree, or a submodule in it.
struct Part {
    git: Git,
    start: String,
    prefix: String,
    hidden: Vec<String>,
}

impl Workspace {
    /// Replaces `patch_file`, unless it fails. A tree that was never prepared has no changes.
    pub async fn changes(&self, vars: &Vars, patch_file: &Path) -> Result<Vec<Change>> {
        let cannot_write = || format!("cannot write {}", patch_file.display());
        let parent = patch_file.parent().unwrap_or(Path::new("."));
        file::create_private_dir(parent).with_context(cannot_write)?;
        let patch = tempfile::NamedTempFile::new_in(parent).with_context(cannot_write)?;
        let changes = self.compare(vars, Some(patch.as_file()), &[]).await?;
        patch.persist(patch_file).with_context(cannot_write)?;
        Ok(changes)
    }

    /// Takes a snapshot of each tree that is not among `taken`. Large files are unstaged from every snapshot.
    pub(super) async fn compare(
        &self,
        vars: &Vars,
        patch: Option<&File>,
        taken: &[CurrentTree],
    ) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        for tree in &self.trees {
            let folder = record::folder(&self.folder, tree);
            let Some(record) = Record::load(&folder).filter(|record| record.progress != Progress::Creating)
            else {
                ensure!(
                    tree.base.is_none() || tree.retired,
                    "the workspace {} is gone",
                    self.folder.display()
                );
                continue;
            };
            ensure!(
                tree.branch.is_none() || GitDirs::of(&tree.path).is_some(),
                "the worktree {} is gone",
                tree.path.display()
            );
            let prefix = self.prefix(tree);
            let git = tree.git(vars);
            let mut taken = taken.iter().find(|taken| taken.branch.tree.path == tree.path);
            let start = match taken {
                Some(taken) => taken.start.clone(),
                None => super::task_branch::start_now(&git, &record).await?,
            };
            let mut parts = vec![Part { git, start, prefix, hidden: record.copied }];
            while let Some(part) = parts.pop() {
                let snapshot = match taken.take() {
                    Some(taken) => &taken.snapshot,
                    None => &Snapshot::take(part.git.clone(), &folder).await?,
                };
                changes.extend(part.write(snapshot, patch).await?);
                if tree.branch.is_some() {
                    parts.extend(part.submodules().await?);
                }
            }
        }
        Ok(changes)
    }
}

impl Part {
    /// `diff-index` is plumbing, which the user's diff settings do not reach.
    async fn write(&self, snapshot: &Snapshot, patch: Option<&File>) -> Result<Vec<Change>> {
        let hidden: Vec<_> = self.hidden.iter().map(|path| format!(":(exclude,literal){path}")).collect();
        let scope: Vec<_> =
            [self.start.as_str(), "--"].into_iter().chain(hidden.iter().map(String::as_str)).collect();
        let diff = ["diff-index", "--cached", "--no-renames"];
        let raw = snapshot.git.bytes(&[&diff[..], &["-z", "--raw"], &scope].concat(), &[]).await?;
        if raw.is_empty() {
            return Ok(Vec::new());
        }
        let (mut large, mut as_before) = (Vec::new(), Entries::new());
        for (path, old, kind) in large_changes(&snapshot.git, &raw).await? {
            let name = format!("{}{}", self.prefix, path.display());
            if let Some(mut patch) = patch {
                writeln!(patch, "# Too large for this patch: {}", name.escape_debug())?;
            }
            large.push(Change { path: name, kind, added: None, removed: None });
            as_before.insert(path, old);
        }
        snapshot.git.stage(&as_before).await?;
        let (old, new) =
            (format!("--src-prefix=a/{}", self.prefix), format!("--dst-prefix=b/{}", self.prefix));
        let counts = [&diff[..], &["-z", "--raw", "--numstat"], &scope].concat();
        let lines = [&diff[..], &["--patch", "--binary", &old, &new], &scope].concat();
        let write_patch = async {
            let Some(patch) = patch else { return Ok(()) };
            let output =
                snapshot.git.spawn(&lines).output_into(patch.try_clone()?, GIT_LIMIT, 64 * 1024).await?;
            snapshot.git.checked(&lines, output).map(drop)
        };
        let (listed, ()) = tokio::try_join!(snapshot.git.run(&counts), write_patch)?;
        ensure!(
            listed.len() < git::OUTPUT_LIMIT,
            "too many files changed in {} to list",
            self.git.folder.display()
        );
        Ok([parse(&listed, &self.prefix), large].concat())
    }

    async fn submodules(&self) -> Result<Vec<Part>> {
        if !self.git.folder.join(".gitmodules").is_file() {
            return Ok(Vec::new());
        }
        let listed = self.git.run(&["ls-tree", "-r", "-d", "-z", &self.start]).await?;
        let links =
            listed.split('\0').filter_map(|entry| entry.strip_prefix("160000 commit ")?.split_once('\t'));
        let parts = links.map(|(commit, path)| Part {
            git: Git::new(&self.git.folder.join(path), &self.git.vars, GIT_LIMIT),
            start: commit.to_string(),
            prefix: format!("{}{path}/", self.prefix),
            hidden: self
                .hidden
                .iter()
                .filter_map(|name| name.strip_prefix(path)?.strip_prefix('/'))
                .map(String::from)
                .collect(),
        });
        Ok(parts.filter(|part| GitDirs::of(&part.git.folder).is_some()).collect())
    }
}

/// Git lists each file's status and path, and then each file's line counts in the same order.
fn parse(listed: &str, prefix: &str) -> Vec<Change> {
    let mut fields = listed.split('\0').peekable();
    let mut changes = Vec::new();
    while let Some(status) = fields.next_if(|field| field.starts_with(':')) {
        let kind = kind(status);
        let path = format!("{prefix}{}", fields.next().unwrap_or_default());
        changes.push(Change { path, kind, added: None, removed: None });
    }
    for (change, counts) in changes.iter_mut().zip(fields) {
        let mut counts = counts.split('\t').map(|count| count.parse().ok());
        (change.added, change.removed) = (counts.next().flatten(), counts.next().flatten());
    }
    changes
}

fn kind(status: &str) -> ChangeKind {
    match status.chars().last() {
        Some('A') => ChangeKind::Added,
        Some('D') => ChangeKind::Deleted,
        _ => ChangeKind::Modified,
    }
}

/// The changes in `raw` with a large file on either side, each with its old entry.
async fn large_changes(git: &Git, raw: &[u8]) -> Result<Vec<(PathBuf, Entry, ChangeKind)>> {
    let fields = Vec::from_iter(index::fields(raw));
    let (mut blobs, mut changes) = (Vec::new(), Vec::new());
    for [status, path] in fields.as_chunks().0 {
        let status = String::from_utf8_lossy(status);
        let words: Vec<_> = status.trim_start_matches(':').split(' ').collect();
        let [old_mode, new_mode, old, new, _] = words[..] else { continue };
        let sides = [Entry::new(old_mode, old), Entry::new(new_mode, new)];
        let path = index::path(path);
        // The snapshot lacks its blob, and a partial clone would ask the remote for it.
        let is_large = sides[1].is_regular_file() && files::is_large(&git.folder.join(&path));
        blobs.extend(
            sides
                .iter()
                .filter(|side| !is_large && side.is_regular_file())
                .map(|side| format!("{}\n", side.id)),
        );
        changes.push((path, sides, kind(&status), is_large));
    }
    let sizes = git
        .bytes(&["cat-file", "--batch-check=%(objectname) %(objectsize)"], blobs.concat().as_bytes())
        .await?;
    let sizes = String::from_utf8_lossy(&sizes);
    let sizes = sizes.lines().filter_map(|line| line.split_once(' '));
    let large: HashSet<_> = sizes
        .filter(|(_, size)| !size.parse().is_ok_and(|size: u64| size <= LARGE))
        .map(|(id, _)| id)
        .collect();
    changes.retain(|(_, sides, _, is_large)| {
        *is_large || sides.iter().any(|side| large.contains(side.id.as_str()))
    });
    Ok(changes.into_iter().map(|(path, [old, _], kind, _)| (path, old, kind)).collect())
}
