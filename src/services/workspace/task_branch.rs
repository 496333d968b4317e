//! A task's worktree as three things: its branch's head, what its changes are measured against, and its files.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::git::{Git, GitDirs};
use super::record::{self, Position, Progress, Record};
use super::{files, index, snapshot};
use crate::base::process::Vars;
use crate::base::text::{file, words};
use crate::config::paths;
use crate::model::{Tree, Workspace};

pub struct TaskBranch {
    pub tree: Tree,
    pub name: String,
    pub(super) git: Git,
    pub(super) record: Record,
    pub(super) folder: PathBuf,
    pub(super) dirs: GitDirs,
}

/// An index of the worker's own. Unlike a `Snapshot`, its objects go into the repository.
pub(super) struct ScratchIndex {
    pub git: Git,
    _folder: TempDir,
}

/// Keeps a task's latest snapshot, whose first parent is its start. Its reflog has the earlier ones.
pub(super) fn snapshot_ref(branch: &str) -> String {
    format!("refs/agent-worker/{}", words::digest(branch, 16))
}

impl TaskBranch {
    /// The caller holds the workspace's lock. A move that a crash cut off is completed.
    pub async fn open(workspace: &Workspace, tree: &Tree, vars: &Vars) -> Result<TaskBranch> {
        let (folder, path) = (record::folder(&workspace.folder, tree), tree.path.display());
        let record = Record::load(&folder).filter(|record| record.progress != Progress::Creating);
        let (record, dirs) = record
            .zip(GitDirs::of(&tree.path))
            .with_context(|| format!("{path} is not a complete worktree"))?;
        let name = record.branch.clone().or(tree.branch.clone()).context("it has no branch")?;
        let git = tree.git(vars);
        let current = git.value(&["symbolic-ref", "--quiet", "HEAD"]).await.unwrap_or_default();
        ensure!(
            current == format!("refs/heads/{name}"),
            "{path} is not on the branch {name}; finish the rebase there, or check that branch out"
        );
        let mut branch = TaskBranch { tree: tree.clone(), name, git, record, folder, dirs };
        if let Some(position) = branch.record.moving_to.clone() {
            for lock in [branch.dirs.own.join("index.lock"), branch.branch_lock()] {
                let _ = fs::remove_file(lock);
            }
            branch.move_to(&position).await?;
        }
        Ok(branch)
    }

    fn branch_lock(&self) -> PathBuf {
        self.dirs.common.join(format!("refs/heads/{}.lock", self.name))
    }

    pub async fn position(&self) -> Result<Position> {
        Ok(self.staged_position().await?.0)
    }

    /// With the index that holds its files.
    async fn staged_position(&self) -> Result<(Position, ScratchIndex)> {
        let head = self.git.commit_of("HEAD").await?.context("it has no commit")?;
        let start = start_now(&self.git, &self.record).await?;
        let index = self.stage(&start).await?;
        let position = Position {
            files: index.git.value(&["write-tree"]).await?,
            head,
            start,
            base: self.record.base.clone(),
            layers: self.record.layers.clone(),
            merge_head: super::git::first_line(&self.dirs.own.join("MERGE_HEAD")),
            pushed: self.record.pushed.clone(),
            conflicts: unresolved(&self.tree.path, &self.record),
        };
        Ok((position, index))
    }

    pub(super) fn scratch_index(&self) -> Result<ScratchIndex> {
        let folder = tempfile::tempdir_in(&self.folder)?;
        let (index, mut git) = (folder.path().join("index"), self.git.clone());
        snapshot::copy_index(&self.dirs.own.join("index"), &index)?;
        git.vars.set("GIT_INDEX_FILE", paths::text(&index));
        Ok(ScratchIndex { git, _folder: folder })
    }

    async fn stage(&self, start: &str) -> Result<ScratchIndex> {
        let index = self.scratch_index()?;
        // Naming an ignored file, even to exclude it, is an error of `git add`.
        let ignored =
            self.git.ignored(&[], &Vec::from_iter(self.record.copied.iter().map(Path::new))).await?;
        let visible = self.record.copied.iter().filter(|path| !ignored.contains(Path::new(path)));
        let add = ["add", "--all", "--pathspec-from-file=-", "--pathspec-file-nul"];
        index.git.bytes(&add, &index::input(":(exclude,literal)", visible)).await?;
        self.unstage_copies(&index, start).await?;
        Ok(index)
    }

    /// A session or a hook may have staged them.
    pub(super) async fn unstage_copies(&self, index: &ScratchIndex, start: &str) -> Result<()> {
        if !self.record.copied.is_empty() {
            let reset = ["reset", "--quiet", start, "--pathspec-from-file=-", "--pathspec-file-nul"];
            index.git.bytes(&reset, &index::input(":(literal)", &self.record.copied)).await?;
        }
        Ok(())
    }

    pub async fn keep_snapshot(&self, Position { head, start, files, .. }: &Position) -> Result<String> {
        let parents = if head == start { vec![&**start] } else { vec![&**start, head] };
        let snapshot = self.git.snapshot(files, &parents).await?;
        self.git
            .run(&["update-ref", "--create-reflog", &snapshot_ref(&self.name), &snapshot])
            .await
            .map(|_| snapshot)
    }

    /// Keeps a snapshot of what is there, and then changes the files, the branch and the index.
    pub async fn move_to(&mut self, to: &Position) -> Result<()> {
        let (from, index) = self.staged_position().await?;
        self.keep_snapshot(&from).await?;
        self.record.moving_to = Some(to.clone());
        self.record.save(&self.folder)?;

        if from.files != to.files {
            index.git.run(&["read-tree", "--reset", "-u", "--no-recurse-submodules", &to.files]).await?;
            self.update_submodules(&index, to).await;
        }
        self.git.run(&["update-ref", &format!("refs/heads/{}", self.name), &to.head]).await?;
        let staged = self.index_at(to).await?;
        self.set_index(&staged, to.merge_head.as_deref()).await?;
        self.track_ignored(&staged, &to.files).await?;

        let record = &mut self.record;
        record.pushed = to.pushed.clone();
        if from.start != to.start {
            record.progress = Progress::Created;
        }
        record.start_before_merge =
            to.merge_head.as_ref().map(|_| record.start_before_merge.take().unwrap_or(from.start));
        (record.start, record.base, record.layers) = (to.start.clone(), to.base.clone(), to.layers.clone());
        (record.conflicts, record.staged, record.moving_to) = (to.conflicts.clone(), Some(staged), None);
        record.save(&self.folder)?;
        self.keep_snapshot(to).await.map(drop)
    }

    /// All but the uncommitted work, so that `git diff` shows that work and nothing else.
    async fn index_at(&self, Position { head, start, files, .. }: &Position) -> Result<String> {
        let head_files = self.git.files_of(head).await?;
        match self.git.merge_base(head, start).await?.filter(|_| head_files != *files) {
            Some(common) => Ok(self.git.merge(&common, head, start).await?.files),
            None => Ok(head_files),
        }
    }

    async fn set_index(&self, files: &str, merge_head: Option<&str>) -> Result<()> {
        self.git.run(&["read-tree", "--reset", files]).await?;
        let _ = self.git.run(&["update-index", "-q", "--refresh"]).await;
        let path = self.dirs.own.join("MERGE_HEAD");
        match merge_head {
            Some(commit) => fs::write(&path, format!("{commit}\n"))?,
            None => drop(fs::remove_file(path)),
        }
        Ok(())
    }

    /// A file that was added by force would otherwise drop out of the work.
    async fn track_ignored(&self, staged: &str, files: &str) -> Result<()> {
        let added =
            ["diff-tree", "-r", "-z", "--name-only", "--no-renames", "--diff-filter=A", staged, files];
        let added = self.git.paths(&added, &[]).await?;
        // None of them is in the index, which git would otherwise search once for each.
        let ignored =
            self.git.ignored(&["--no-index"], &Vec::from_iter(added.iter().map(PathBuf::as_path))).await?;
        if !ignored.is_empty() {
            let add = ["add", "--force", "--intent-to-add", "--pathspec-from-file=-", "--pathspec-file-nul"];
            self.git.bytes(&add, &index::input(":(literal)", &ignored)).await?;
        }
        Ok(())
    }

    /// Not from addresses that the session wrote.
    async fn update_submodules(&self, index: &ScratchIndex, Position { start, files, .. }: &Position) {
        if self.tree.path.join(".gitmodules").is_file()
            && self
                .git
                .changed_paths(start, files)
                .await
                .is_ok_and(|own| !own.contains(&".gitmodules".into()))
            && let Err(error) =
                index.git.run(&["submodule", "update", "--quiet", "--init", "--recursive"]).await
        {
            tracing::warn!("the submodules of {} are not up to date: {error:#}", self.tree.path.display());
        }
    }

    /// Takes back the index and the open merge that `move_to` left, unless someone has staged more since.
    pub(super) async fn unstage(&self) -> Result<()> {
        if self.record.staged.is_some() && self.git.value(&["write-tree"]).await.ok() == self.record.staged {
            self.set_index("HEAD", None).await?;
        }
        Ok(())
    }

    pub async fn is_ancestor(&self, old: &str, new: &str) -> Result<bool> {
        self.git.is_ancestor(old, new).await
    }

    pub async fn merge_base(&self, one: &str, other: &str) -> Result<Option<String>> {
        self.git.merge_base(one, other).await
    }

    pub async fn files_of(&self, commit: &str) -> Result<String> {
        self.git.files_of(commit).await
    }

    pub async fn own_paths(&self, position: &Position) -> Result<Vec<String>> {
        self.git.changed_paths(&position.start, &position.files).await
    }

    /// Fails if a commit of the files would lack a part of the work.
    pub async fn check_submodules(&self, position: &Position) -> Result<()> {
        let before = self.git.entries(&position.start).await?;
        let has_list = self.tree.path.join(".gitmodules").is_file();
        for (path, entry) in
            self.git.entries(&position.files).await?.iter().filter(|(_, entry)| entry.is_submodule())
        {
            let inner = Git::new(&self.tree.path.join(path), &self.git.vars, self.git.limit);
            let unpushed = ["rev-list", "-1", "HEAD", "--not", "--remotes"];
            let is_clean = GitDirs::of(&inner.folder).is_none()
                || inner.value(&["status", "--porcelain"]).await?.is_empty()
                    && (before.get(path) == Some(entry) || inner.value(&unpushed).await?.is_empty());
            ensure!(
                is_clean && (has_list || before.contains_key(path)),
                "{} is a repository with changes of its own; commit and push those by hand first",
                inner.folder.display()
            );
        }
        Ok(())
    }
}

/// What the changes are measured against, also after a rebase or an aborted merge by hand.
pub(super) async fn start_now(git: &Git, record: &Record) -> Result<String> {
    let mut start = record.start.clone();
    let Some(base) = &record.base else { return Ok(start) };
    let [Some(head), base] = &git.commits(&["HEAD", base]).await?[..] else { return Ok(start) };
    if *head == start {
        return Ok(start);
    }
    if let Some(earlier) = &record.start_before_merge
        && git.commit_of("MERGE_HEAD").await?.is_none()
    {
        let distance = async |commit: &str| {
            let rows = git.run(&["diff", "--numstat", "--no-renames", commit, "--"]).await?;
            let counts = rows.lines().flat_map(|row| row.split('\t').take(2));
            anyhow::Ok(counts.map(|lines| lines.parse().unwrap_or(1)).sum::<u64>())
        };
        if distance(earlier).await? <= distance(&start).await? {
            start = earlier.clone();
        }
    }
    match base {
        Some(base) => start_with(git, start, head, base).await,
        None => Ok(start),
    }
}

/// `start`, with as much of `base` as `head` has taken in.
pub(super) async fn start_with(git: &Git, start: String, head: &str, base: &str) -> Result<String> {
    let Some(taken) = git.merge_base(head, base).await? else { return Ok(start) };
    match git.merge_base(&taken, &start).await? {
        Some(common) if common == taken => Ok(start),
        Some(common) if git.is_snapshot(&start).await? => {
            git.snapshot(&git.merge(&common, &start, &taken).await?.files, &[&taken]).await
        }
        _ => Ok(taken),
    }
}

/// The files of a conflict that still have markers.
pub(super) fn unresolved(tree: &Path, record: &Record) -> Vec<String> {
    record.conflicts.iter().filter(|path| has_markers(tree, path)).cloned().collect()
}

pub(super) fn has_markers(tree: &Path, path: &str) -> bool {
    let bytes = file::read_bytes(&tree.join(path), files::LARGE).unwrap_or_default();
    bytes
        .split(|byte| *byte == b'\n')
        .any(|line| line.starts_with(b"<<<<<<< ") || line.starts_with(b">>>>>>> "))
}
