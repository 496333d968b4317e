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
/// No hook sees a `stash pop`, but every stash command stops at a setting that is no boolean, and prints it.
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
        let push_hook = format!("#!/bin/sh\necho '{}' >&2\nexit 1\n", NOWHERE.trim_matches(['/', ' ']));
        for (name, script) in [("reference-transaction", REFERENCE_HOOK), ("pre-push", &push_hook)] {
            fs::write(hooks.join(name), script)?;
            fs::set_permissions(hooks.join(name), fs::Permissions::from_mode(0o700))?;
        }
        // A submodule cannot be cloned under the hook, so it is only kept from pushing.
        let for_submodules = folder.join("submodules");
        fs::write(&for_submodules, no_push())?;

        let repositories =
            self.trees.iter().filter_map(|tree| tree.checkout.ancestors().find_map(GitDirs::of));
        for (index, GitDirs { common, .. }) in repositories.enumerate() {
            let own_settings = file::read_text(&common.join("config"), FILE_LIMIT).unwrap_or_default();
            let guard = folder.join(format!("repository-{index}"));
            fs::write(&guard, settings(&hooks, &own_settings))?;
            let common = escaped(&paths::text(&common), "*?[\\");
            for (below, file) in [("", &guard), ("/worktrees/*", &guard), ("/**/modules/", &for_submodules)] {
                add_setting(vars, &format!("includeIf.gitdir:{common}{below}.path"), &paths::text(file));
            }
        }
        Ok(())
    }
}

fn no_push() -> String {
    // Without `default`, a bare push stops earlier, and advises the session to set an upstream.
    format!("[url \"{NOWHERE}\"]\npushInsteadOf =\n[push]\ndefault = current\n")
}

fn settings(hooks: &Path, own_settings: &str) -> String {
    let hooks = escaped(&paths::text(hooks), "\"\\");
    // Housekeeping and fetched tags would run into the hook, and fail a harmless fetch.
    let mut text = format!(
        "[core]\nhooksPath = \"{hooks}\"\n[stash]\nshowStat = \"{NO_STASH}\"\n[gc]\nauto = 0\n[maintenance]\nauto = false\n{}",
        no_push()
    );
    // A remote's `pushurl`, or a `pushInsteadOf` of the operator's, would beat the rule for all addresses.
    for section in own_settings.split("[remote \"").skip(1) {
        let Some((name, keys)) = section.split_once("\"]") else { continue };
        let keys = keys.split("\n[").next().unwrap_or_default().to_lowercase();
        let forget = if keys.contains("pushurl") { "pushurl =\n" } else { "" };
        text += &format!("[remote \"{name}\"]\ntagOpt = --no-tags\n{forget}pushurl = \"{NOWHERE}\"\n");
    }
    text
}

fn escaped(text: &str, special: &str) -> String {
    text.chars().flat_map(|c| special.contains(c).then_some('\\').into_iter().chain([c])).collect()
}
