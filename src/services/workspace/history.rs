//! Questions about commits, and merges that touch neither files nor refs.

use anyhow::{Context, Result, bail};

use super::git::{Git, OUTPUT_LIMIT};
use crate::base::process::Exit;

/// The author of snapshots. No snapshot is ever pushed.
const SNAPSHOT_EMAIL: &str = "snapshot@agent-worker.invalid";
/// How far the search for work that has landed goes.
const MOST_PATHS: usize = 50;
const MOST_COMMITS: usize = 30;

pub struct Merged {
    /// A file with a conflict has its markers. Where there can be none, it is our version.
    pub files: String,
    pub conflicts: Vec<String>,
}

impl Git {
    /// For a command that prints one value.
    pub async fn value(&self, args: &[&str]) -> Result<String> {
        Ok(self.run(args).await?.trim().into())
    }

    pub async fn commit_of(&self, name: &str) -> Result<Option<String>> {
        Ok(self.commits(&[name]).await?.pop().flatten())
    }

    /// The id of a commit's tree.
    pub async fn files_of(&self, commit: &str) -> Result<String> {
        self.value(&["rev-parse", "--verify", &format!("{commit}^{{tree}}")]).await
    }

    /// A commit is its own ancestor.
    pub async fn is_ancestor(&self, old: &str, new: &str) -> Result<bool> {
        Ok(self.merge_base(old, new).await?.as_deref() == Some(old))
    }

    pub async fn merge_base(&self, one: &str, other: &str) -> Result<Option<String>> {
        if one == other {
            return Ok(Some(one.into()));
        }
        let args = ["merge-base", one, other];
        match self.spawn(&args).output(self.limit, 4096).await? {
            output if output.exit == Exit::Code(1) => Ok(None),
            output => Ok(Some(self.checked(&args, output)?.trim().into())),
        }
    }

    pub async fn changed_paths(&self, from: &str, to: &str) -> Result<Vec<String>> {
        let listed = self.run(&["diff-tree", "-r", "-z", "--name-only", "--no-renames", from, to]).await?;
        Ok(listed.split_terminator('\0').map(String::from).collect())
    }

    /// The same files and parents always give the same snapshot.
    pub async fn snapshot(&self, files: &str, parents: &[&str]) -> Result<String> {
        let mut git = self.clone();
        for role in ["AUTHOR", "COMMITTER"] {
            git.vars.set(&format!("GIT_{role}_NAME"), "agent-worker");
            git.vars.set(&format!("GIT_{role}_EMAIL"), SNAPSHOT_EMAIL);
            git.vars.set(&format!("GIT_{role}_DATE"), "2000-01-01T00:00:00Z");
        }
        let files = format!("{files}^{{tree}}");
        let mut args = vec!["commit-tree", "--no-gpg-sign", "-m", "Snapshot of uncommitted work", &files];
        args.extend(parents.iter().flat_map(|parent| ["-p", parent]));
        git.value(&args).await
    }

    pub async fn is_snapshot(&self, commit: &str) -> Result<bool> {
        Ok(self.run(&["cat-file", "commit", commit]).await?.contains(&format!("<{SNAPSHOT_EMAIL}>")))
    }

    /// Joins the changes from `from` to `ours` with those from `from` to `theirs`. Each is a commit or a tree.
    pub async fn merge(&self, from: &str, ours: &str, theirs: &str) -> Result<Merged> {
        let names = [from, ours, theirs].map(|name| format!("{name}^{{tree}}"));
        let trees = self.run(&["rev-parse", &names[0], &names[1], &names[2]]).await?;
        let [from, ours, theirs] = trees.lines().collect::<Vec<_>>()[..] else { bail!("git named no trees") };
        if from == ours || from == theirs || ours == theirs {
            return Ok(Merged {
                files: if from == ours { theirs } else { ours }.into(),
                conflicts: Vec::new(),
            });
        }
        let root = self.snapshot(from, &[]).await?;
        let (ours, theirs) = (self.snapshot(ours, &[&root]).await?, self.snapshot(theirs, &[&root]).await?);
        let args = ["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", &ours, &theirs];
        let output = self.spawn(&args).output(self.limit, OUTPUT_LIMIT).await?;
        let listed = match output.exit {
            Exit::Code(1) if !output.stdout.is_empty() => output.stdout,
            Exit::Code(129) => bail!("merging needs git 2.38 or newer"),
            _ => self.checked(&args, output)?,
        };
        let mut fields = listed.split_terminator('\0').map(String::from);
        Ok(Merged { files: fields.next().context("git named no tree")?, conflicts: fields.collect() })
    }

    /// Whether `commit` has the changes from `from` to `work`.
    pub async fn has_changes(&self, commit: &str, from: &str, work: &str) -> Result<bool> {
        let merged = self.merge(from, work, commit).await?;
        Ok(merged.conflicts.is_empty() && merged.files == self.files_of(commit).await?)
    }

    /// Whether `base` has those changes, or had them before later commits changed the same files.
    pub async fn has_landed(&self, base: &str, from: &str, work: &str) -> Result<bool> {
        if self.has_changes(base, from, work).await? {
            return Ok(true);
        }
        let paths = self.changed_paths(from, work).await?;
        let paths: Vec<_> = paths.iter().take(MOST_PATHS).map(|path| format!(":(literal){path}")).collect();
        let range = format!("{from}..{base}");
        let mut args = vec!["rev-list", "--first-parent", "--reverse", &range, "--"];
        args.extend(paths.iter().map(String::as_str));
        for commit in self.run(&args).await?.lines().take(MOST_COMMITS) {
            // Work that undoes something is also in every commit from before that thing.
            if self.has_changes(commit, from, work).await?
                && !self.has_changes(&format!("{commit}^"), from, work).await.unwrap_or(true)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
