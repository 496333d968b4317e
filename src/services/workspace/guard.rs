//! Makes git refuse a session's commits, tags, pushes and stashes in the task's repositories, and nowhere else.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};

use super::git::{GitDirs, add_setting};
use crate::base::process::Vars;
use crate::base::text::file;
use crate::config::{FILE_LIMIT, paths};
use crate::model::Workspace;

/// Git prints an address that it cannot push to, so the address is the explanation.
const NOWHERE: &str = "/agent-worker: a session does not push. A person reviews the work first. /";
/// A command stops at a setting of its own that is no boolean, and prints it. No flag or later `-c` prevents that.
/// `status` stops `commit`, and `followTags` stops `push`. `gpgSign` stops `send-pack`, which prints only the file's name.
/// `cleanup` explains to `merge`, `cherry-pick` and the like why they fail: git makes no commit under an empty name.
const NO_COMMIT_OR_PUSH: &str = r#"[commit]
status = "agent-worker: a session does not commit. A person reviews the uncommitted files."
cleanup = "agent-worker: a session does not commit. A person reviews the uncommitted files."
[committer]
name = "<>"
[push]
followTags = "agent-worker: a session does not push. A person reviews the work first."
gpgSign = refused
"#;
const REFUSALS_FILE: &str = "agent-worker: a session does not commit or push";
/// No hook sees a `stash pop`, so it is stopped by a setting too.
const NO_STASH: &str = "agent-worker: a session does not stash, since the stash belongs to the operator";
/// Unlike `pre-commit`, this hook is not skipped by `--no-verify`.
const REFERENCE_HOOK: &str = r#"#!/bin/sh
test "$1" = prepared || exit 0
while read -r _ target name; do
  case $name in
    refs/remotes/* | refs/bisect/*) ;;
    HEAD | refs/*)
      if test "$(git rev-parse --quiet --verify "$name")" != "$target"; then
        echo "agent-worker: a session does not commit, tag or move $name. A person reviews the uncommitted files." >&2
        exit 1
      fi
      ;;
  esac
done
"#;

impl Workspace {
    /// Writes the guard into `folder`. It holds for the processes that get `vars`; no repository is changed.
    pub fn guard(&self, folder: &Path, vars: &mut Vars) -> Result<()> {
        self.trees.iter().skip(1).for_each(|tree| tree.export_filters(vars));
        self.write_guard(folder, vars)
            .with_context(|| format!("cannot write the git guard in {}", folder.display()))
    }

    fn write_guard(&self, folder: &Path, vars: &mut Vars) -> std::io::Result<()> {
        let hooks = folder.join("hooks");
        file::create_private_dir(&hooks)?;
        let hook = hooks.join("reference-transaction");
        fs::write(&hook, REFERENCE_HOOK)?;
        fs::set_permissions(&hook, fs::Permissions::from_mode(0o700))?;
        let refusals = folder.join(REFUSALS_FILE);
        fs::write(&refusals, NO_COMMIT_OR_PUSH)?;

        let mut for_clones = String::new();
        for (index, tree) in self.trees.iter().enumerate() {
            let Some(GitDirs { common, .. }) = tree.checkout.ancestors().find_map(GitDirs::of) else {
                continue;
            };
            let own_settings = file::read_text(&common.join("config"), FILE_LIMIT).unwrap_or_default();
            let guard = folder.join(format!("repository-{index}"));
            fs::write(&guard, settings(&hooks, &own_settings))?;
            for_clones += &no_push_to(&own_settings, [&tree.checkout, &tree.path]);
            let common = escaped(&paths::text(&common), "*?[\\");
            // A submodule cannot be cloned under the hook, so it gets only the refusals.
            for (below, file) in [("", &guard), ("/worktrees/*", &guard), ("/**/modules/", &refusals)] {
                add_setting(vars, &format!("includeIf.gitdir:{common}{below}.path"), &paths::text(file));
            }
        }
        let everywhere = folder.join("clones");
        fs::write(&everywhere, for_clones)?;
        add_setting(vars, "include.path", &paths::text(&everywhere));
        Ok(())
    }
}

/// Keeps any other repository, such as a second clone, from pushing to this one or to its remotes.
fn no_push_to(own_settings: &str, folders: [&Path; 2]) -> String {
    let rule = |target: &str, prefix: &str| {
        format!("[url {}]\npushInsteadOf = {}\n", quoted(target), quoted(prefix))
    };
    let keys = own_settings.lines().filter_map(|line| line.split_once('='));
    let urls =
        keys.filter(|(key, _)| ["url", "pushurl"].iter().any(|name| key.trim().eq_ignore_ascii_case(name)));
    let remotes = urls.flat_map(|(_, url)| spellings(url.trim().trim_matches('"')));
    let mut text: String = remotes.map(|prefix| rule(NOWHERE, &prefix)).collect();
    for folder in folders.map(paths::text) {
        // The longest prefix wins, so a throw-away repository inside the folder still takes a push.
        let inside = format!("{folder}/");
        text.extend([
            rule(NOWHERE, &folder),
            rule(&inside, &inside),
            rule(NOWHERE, &format!("{inside}.git")),
        ]);
    }
    text
}

/// The usual ways to write a remote's address, without any password. None for a relative path.
fn spellings(url: &str) -> Vec<String> {
    if let Some(path) = Some(url.trim_start_matches("file://")).filter(|path| path.starts_with('/')) {
        return vec![path.into(), format!("file://{path}")];
    }
    let parts = match url.split_once("://") {
        Some((_, rest)) => rest.split_once('/'),
        None => url.split_once(':'),
    };
    let Some((authority, path)) = parts else { return Vec::new() };
    let host = authority.rsplit('@').next().unwrap_or(authority);
    let path = path.trim_end_matches('/').trim_end_matches(".git");
    let mut all =
        ["https://", "http://", "git://", "ssh://git@"].map(|start| format!("{start}{host}/{path}")).to_vec();
    all.push(format!("git@{host}:{path}"));
    all.extend((!url.starts_with("http")).then(|| url.to_string()));
    all
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", escaped(&text.replace('\n', " "), "\"\\"))
}

fn settings(hooks: &Path, own_settings: &str) -> String {
    // Housekeeping and fetched tags would run into the hook, and fail a harmless fetch.
    let mut text = format!(
        "[include]\npath = \"{REFUSALS_FILE}\"\n[core]\nhooksPath = {}\n[stash]\nshowStat = \"{NO_STASH}\"\n\
         [gc]\nauto = 0\n[maintenance]\nauto = false\n",
        quoted(&paths::text(hooks))
    );
    for (name, _) in own_settings.split("[remote \"").skip(1).filter_map(|section| section.split_once("\"]"))
    {
        text += &format!("[remote \"{name}\"]\ntagOpt = --no-tags\n");
    }
    text
}

fn escaped(text: &str, special: &str) -> String {
    text.chars().flat_map(|c| special.contains(c).then_some('\\').into_iter().chain([c])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remote_is_known_in_each_spelling_and_its_password_is_not_copied() {
        for url in ["https://me:hunter2@example.com/acme/site.git", "git@example.com:acme/site.git"] {
            let all = spellings(url);
            assert!(all.contains(&"https://example.com/acme/site".into()), "{all:?}");
            assert!(all.contains(&"git@example.com:acme/site".into()), "{all:?}");
            assert!(!all.concat().contains("hunter2"));
        }
        assert!(spellings("../far.git").is_empty());
    }
}
