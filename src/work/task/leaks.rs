//! Makes a workspace's secrets known to the masker, and flags a run whose patch adds a secret.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufReader};
use std::path::Path;
use std::time::Duration;

use crate::base::blocking;
use crate::base::process::{Spawn, Vars};
use crate::base::text::{patch_secrets, secret_shapes, secrets};
use crate::config::copied_secrets;
use crate::model::{Run, Tree, Workspace};
use crate::run::Context;

/// The base is searched for each. A patch with more is flagged unseen.
const MOST_SECRETS: usize = 500;
const SEARCH_TIME: Duration = Duration::from_secs(120);
const SEARCH_OUTPUT: usize = 4 << 20;

/// Before `setup` can print any, and again once it or the session may have changed the files.
pub async fn learn(context: &Context, workspace: &Workspace) {
    for tree in &workspace.trees {
        let copy = context.org().tasks_in(&tree.repo).copy.clone();
        let repos = [tree.checkout.clone(), tree.path.clone()];
        let size = if copy.is_empty() { 0 } else { blocking::LARGE };
        blocking::if_large(size, move || repos.iter().for_each(|repo| copied_secrets::register(repo, &copy)))
            .await;
    }
}

/// After the run's patch is written.
pub async fn flag(context: &Context, workspace: &Workspace, vars: &Vars, run: &mut Run) {
    learn(context, workspace).await;
    let patch = context.folder_of(run).patch();
    let Ok(size) = patch.metadata().map(|file| file.len() as usize) else { return };
    let added = match blocking::if_large(size, move || Added::in_patch(&patch)).await {
        Ok(added) => added,
        Err(error) => return run.notes.push(format!("The patch could not be searched for secrets: {error}")),
    };
    let mut files = added.unsearched;
    for tree in &workspace.trees {
        let prefix = workspace.prefix(tree);
        let of_tree: Vec<_> = added.secrets.iter().filter(|(file, _)| file.starts_with(&prefix)).collect();
        let in_base = in_base(tree, vars, of_tree.iter().map(|(_, secret)| secret.as_str()).collect()).await;
        files.extend(
            of_tree.into_iter().filter(|(_, secret)| !in_base.contains(secret)).map(|(file, _)| file.clone()),
        );
    }
    if !files.is_empty() {
        let named = super::check::named(&Vec::from_iter(files));
        run.flags.push(format!("The changes add a secret to {named}. Remove it before you commit."));
    }
}

#[derive(Default)]
struct Added {
    /// Each file with a secret on an added line, unless its other lines in the patch have that secret too.
    secrets: BTreeSet<(String, String)>,
    /// Files with secrets past the limit.
    unsearched: BTreeSet<String>,
}

impl Added {
    fn in_patch(patch: &Path) -> io::Result<Added> {
        let (mut added, mut old) = (Added::default(), BTreeSet::new());
        let (mut file, mut is_in_hunk) = (String::new(), false);
        patch_secrets::read(BufReader::new(File::open(patch)?), |piece| {
            if piece.starts_line && piece.text.starts_with("diff --git ") {
                is_in_hunk = false;
            } else if !is_in_hunk {
                is_in_hunk = piece.mark == b'@';
                if let Some(name) = piece.text.strip_prefix("+++ ") {
                    file = name.trim().trim_matches('"').replacen("b/", "", 1);
                }
            } else {
                for secret in piece.spans.into_iter().flat_map(|span| values(&piece.text[span])) {
                    let kept = if piece.mark == b'+' { &mut added.secrets } else { &mut old };
                    if kept.len() < MOST_SECRETS {
                        kept.insert((file.clone(), secret.to_string()));
                    } else if piece.mark == b'+' && added.unsearched.len() <= super::check::NAMED_PATHS {
                        added.unsearched.insert(file.clone());
                    }
                }
            }
            Ok(())
        })?;
        added.secrets.retain(|found| !old.contains(found));
        Ok(added)
    }
}

/// What is secret in a masked span. A key's first line alone is not, and nor is a documented example.
fn values(span: &str) -> Vec<&str> {
    let mut values: Vec<_> = match secret_shapes::is_key(span) {
        true => secret_shapes::key_lines(span).map(|line| &span[line]).collect(),
        false => vec![span],
    };
    values.retain(|value| secrets::is_plausible(value) && !value.ends_with("EXAMPLE"));
    values.into_iter().map(|value| &value[..value.floor_char_boundary(secrets::LONGEST)]).collect()
}

/// They go to git on its input, since any user can read a command line. One that cannot be looked up counts as new.
async fn in_base(tree: &Tree, vars: &Vars, wanted: BTreeSet<&str>) -> BTreeSet<String> {
    if wanted.is_empty() {
        return BTreeSet::new();
    }
    let mut argv: Vec<_> =
        "git grep --no-color --no-line-number --no-column -a -h -o -F -f -".split(' ').collect();
    argv.extend([tree.base_commit.as_deref().unwrap_or("HEAD"), "--"]);
    let mut spawn = Spawn::new(&argv, &tree.checkout, vars);
    [("GIT_NO_LAZY_FETCH", "1"), ("GIT_TERMINAL_PROMPT", "0"), ("LC_ALL", "C")]
        .into_iter()
        .for_each(|(name, value)| spawn.vars.set(name, value));
    let input = Vec::from_iter(wanted).join("\n");
    let output = spawn.output_with_input(input.as_bytes(), SEARCH_TIME, SEARCH_OUTPUT).await;
    output.iter().flat_map(|output| output.stdout.lines()).map(String::from).collect()
}
