//! Git's clean and smudge filters, whose programs and keys a new worktree may lack.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::git::{self, Git, GitDirs};
use super::git_folder;
use super::index::{self, Entries};
use crate::base::text::words;
use crate::config::paths;
use crate::model::Tree;

/// Git settings, by their key.
pub type Settings = BTreeMap<String, String>;

/// The commands of a repository's filters, by keys such as `filter.lfs.smudge`.
pub struct Filters(Settings);

impl Filters {
    pub async fn of(git: &Git) -> Filters {
        // It exits with 1 if there are none.
        let listed = git
            .run(&["config", "-z", "--get-regexp", r"^filter\..*\.(clean|smudge|process)$"])
            .await
            .unwrap_or_default();
        let settings = listed.split('\0').filter_map(|setting| setting.split_once('\n'));
        Filters(settings.map(|(key, command)| (key.into(), command.into())).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn names(&self) -> BTreeSet<&str> {
        self.0.keys().filter_map(|key| Some(key.strip_prefix("filter.")?.rsplit_once('.')?.0)).collect()
    }

    /// For a first checkout, which brings the filters' own programs if the repository tracks them.
    pub fn switched_off(&self, git: &Git) -> Git {
        let off = [("smudge", ""), ("clean", ""), ("process", ""), ("required", "false")];
        let settings = self
            .names()
            .into_iter()
            .flat_map(|name| off.map(|(key, value)| (format!("filter.{name}.{key}"), value.to_string())));
        git.with(&settings.collect())
    }

    /// Checks the filtered files out again, now through their filters, except those in `skipped`.
    /// Returns the settings that the filters need in this worktree from now on.
    pub async fn smudge(
        &self,
        tree: &Tree,
        git: &Git,
        head: &Entries,
        skipped: &HashSet<PathBuf>,
        notes: &mut Vec<String>,
    ) -> Result<Settings> {
        if self.names().iter().any(|name| *name != "lfs") {
            share_keys(tree)?;
        }
        let mut settings = self.run_in_checkout(tree, |command| needs_checkout(command, tree));
        let filtered = self.filtered(git, head).await?;
        if filtered.is_empty() {
            return Ok(settings);
        }
        let mut complaint = check_out(&git.with(&settings), &filtered, skipped).await;
        let all = self.run_in_checkout(tree, |command| !command.contains("git-lfs"));
        if !matches!(complaint, Ok(None)) && all != settings {
            // A filter may read a file that only the checkout has.
            settings = all;
            complaint = check_out(&git.with(&settings), &filtered, skipped).await;
        }
        notes.extend(complaint?.map(|why| {
            format!("a git filter failed in {}, so some files are as git stores them: {why}", tree.repo)
        }));
        Ok(settings)
    }

    async fn filtered(&self, git: &Git, head: &Entries) -> Result<Entries> {
        let files = head.iter().filter(|(_, entry)| entry.is_regular_file()).map(|(path, _)| path);
        let listed = git.bytes(&["check-attr", "-z", "--stdin", "filter"], &index::input("", files)).await?;
        let (fields, names) = (Vec::from_iter(index::fields(&listed)), self.names());
        let rows = fields
            .as_chunks()
            .0
            .iter()
            .filter(|[_, _, name]| names.iter().any(|known| known.as_bytes() == *name));
        Ok(rows
            .filter_map(|[path, ..]| head.get_key_value(&index::path(path)))
            .map(|(path, entry)| (path.clone(), entry.clone()))
            .collect())
    }

    /// Settings that run the chosen commands in the operator's checkout, where they are known to work.
    fn run_in_checkout(&self, tree: &Tree, is_chosen: impl Fn(&str) -> bool) -> Settings {
        let change_folder = words::shell_line(&["cd".into(), paths::text(&tree.checkout)]);
        let chosen = self.0.iter().filter(|(_, command)| !command.is_empty() && is_chosen(command));
        let moved = chosen.map(|(key, command)| {
            // Git expands `%f` in `clean` and `smudge`.
            let change_folder = if key.ends_with(".process") { change_folder.clone() } else { change_folder.replace('%', "%%") };
            (key.clone(), format!("{change_folder} || exit; unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_OBJECT_DIRECTORY; {command}"))
        });
        moved.collect()
    }
}

/// Whether it names a file that only the checkout has, such as `.venv/bin/python` or `.git/key`.
fn needs_checkout(command: &str, tree: &Tree) -> bool {
    let mut words = command
        .split(|c: char| c.is_whitespace() || "\"';&|()<>=".contains(c))
        .map(|word| word.strip_prefix("file:").unwrap_or(word));
    words.any(|word| tree.checkout.join(word).is_file() && !tree.path.join(word).exists())
}

/// Programs such as git-crypt look for their keys in the worktree's own git folder.
fn share_keys(tree: &Tree) -> Result<()> {
    let (Some(checkout), Some(worktree)) = (GitDirs::of(&tree.checkout), GitDirs::of(&tree.path)) else {
        return Ok(());
    };
    for entry in
        [&checkout.own, &checkout.common].into_iter().flat_map(|folder| git_folder::foreign_entries(folder))
    {
        let link = worktree.own.join(entry.file_name().map_or(Path::new(""), Path::new));
        if link.symlink_metadata().is_err() {
            std::os::unix::fs::symlink(&entry, &link)
                .with_context(|| format!("cannot write {}", link.display()))?;
        }
    }
    Ok(())
}

/// Returns git's complaint about a filter that failed but is not `required`.
async fn check_out(git: &Git, filtered: &Entries, skipped: &HashSet<PathBuf>) -> Result<Option<String>> {
    filtered.keys().for_each(|path| drop(fs::remove_file(git.folder.join(path))));
    // Makes the index forget the sizes of the unfiltered files.
    git.stage(filtered).await?;
    let args = ["checkout-index", "--force", "--index", "-z", "--stdin"];
    let (output, _) = git
        .exchange(&args, &index::input("", filtered.keys().filter(|path| !skipped.contains(*path))))
        .await?;
    let complaint =
        output.stderr.lines().any(|line| line.starts_with("error:")).then(|| git::error_line(&output));
    git.checked(&args, output).map(|_| complaint)
}
