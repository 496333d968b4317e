//! The ignore rules from before a task. Those that came later may hide its work.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::git::{self, Git, GitDirs};
use super::index::{self, Entries};
use crate::base::process::{Exit, Output};
use crate::base::text::file;
use crate::config::{FILE_LIMIT, paths};

/// In a tree's record folder: the rules that are in no commit.
pub const FILE: &str = "exclude";

/// The user's rules and then the repository's, since the last rule that matches wins.
pub async fn remember(git: &Git, dirs: &GitDirs, folder: &Path) -> Result<()> {
    if folder.join(FILE).exists() {
        return Ok(());
    }
    let configured = git.run(&["config", "--path", "core.excludesFile"]).await.ok();
    let settings = git.vars.get("XDG_CONFIG_HOME").map(PathBuf::from);
    let settings = settings.or_else(|| Some(Path::new(git.vars.get("HOME")?).join(".config")));
    let users = configured
        .map(|path| git.folder.join(path.trim_end()))
        .or(settings.map(|folder| folder.join("git/ignore")));
    let sources = users.into_iter().chain([dirs.common.join("info/exclude")]);
    let rules: Vec<_> = sources.filter_map(|path| file::read_text(&path, FILE_LIMIT).ok()).collect();
    Ok(file::write_atomic(&folder.join(FILE), rules.join("\n").as_bytes())?)
}

/// Which of `candidates` the remembered rules, or the `.gitignore` files among `start`, ignore.
pub async fn ignored_before(
    git: &Git,
    start: &Entries,
    folder: &Path,
    candidates: &[&Path],
) -> Result<HashSet<PathBuf>> {
    if candidates.is_empty() {
        return Ok(HashSet::new());
    }
    let scratch = tempfile::tempdir_in(folder)?;
    for (path, entry) in
        start.iter().filter(|(path, entry)| path.ends_with(".gitignore") && entry.is_regular_file())
    {
        let path = scratch.path().join(path);
        fs::create_dir_all(path.parent().unwrap_or(scratch.path()))?;
        fs::write(path, git.bytes(&["cat-file", "blob", &entry.id], &[]).await?)?;
    }
    let mut judge = Git::new(scratch.path(), &git.vars, git.limit);
    judge.vars.0.retain(|name, _| !["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"].contains(&name.as_str()));
    judge.run(&["init", "--quiet", "--template="]).await?;
    git::add_setting(&mut judge.vars, "core.excludesFile", &paths::text(&folder.join(FILE)));
    let (output, ignored) = judge.check_ignore(&["--no-index"], candidates).await?;
    if output.exit != Exit::Code(1) {
        judge.checked(&["check-ignore"], output)?;
    }
    Ok(ignored)
}

impl Git {
    /// By today's rules. A path that git refuses, such as one in a submodule, ends the search without an error.
    pub(super) async fn ignored(&self, options: &[&str], paths: &[&Path]) -> Result<HashSet<PathBuf>> {
        if paths.is_empty() {
            return Ok(HashSet::new());
        }
        Ok(self.check_ignore(options, paths).await?.1)
    }

    async fn check_ignore(&self, options: &[&str], paths: &[&Path]) -> Result<(Output, HashSet<PathBuf>)> {
        let args = [&["check-ignore", "-z", "--stdin"], options].concat();
        // Without `./`, a name that starts with a colon would be read as an option of the path.
        let (output, matched) = self.exchange(&args, &index::input("./", paths)).await?;
        let matched = index::fields(&matched).filter_map(|field| field.strip_prefix(b"./"));
        Ok((output, matched.map(index::path).collect()))
    }
}
