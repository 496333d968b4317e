//! A temporary repository in which patches are applied and compared. It only reads the task's repositories.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use tempfile::{NamedTempFile, TempDir};

use super::git::{Git, GitDirs};
use super::record;
use crate::base::process::Vars;
use crate::config::paths;
use crate::model::Workspace;

const TIME_LIMIT: Duration = Duration::from_secs(30);
const SHA256_DIGITS: usize = 64;
/// How many folders deep below `modules` a submodule's objects are looked for.
const MODULE_DEPTH: u8 = 6;

pub struct Scratch {
    git: Git,
    folder: TempDir,
}

/// A file as it is before a patch.
pub struct Original<'a> {
    pub path: &'a [u8],
    pub mode: &'a str,
    /// It may be abbreviated. If it is empty, so is the file.
    pub id: &'a str,
}

impl Scratch {
    /// It sees the objects of `workspace`'s repositories, also after the worktrees are removed.
    pub async fn new(workspace: Option<&Workspace>, vars: &Vars) -> Result<Scratch> {
        let folder = tempfile::tempdir()?;
        let mut vars = vars.clone();
        // The user's settings must not change how a patch is read or written.
        vars.0.retain(|name, _| !name.starts_with("GIT_") && name != "HOME" && name != "XDG_CONFIG_HOME");
        vars.set("GIT_CONFIG_NOSYSTEM", "1");
        let mut git = Git::new(folder.path(), &vars, TIME_LIMIT);
        let mut commits = workspace.iter().flat_map(|it| &it.trees).filter_map(|it| it.base_commit.as_ref());
        let format = if commits.any(|id| id.len() == SHA256_DIGITS) { "sha256" } else { "sha1" };
        git.run(&["init", "--quiet", "--bare", "--template=", &format!("--object-format={format}")]).await?;
        git.vars.set("GIT_DIR", paths::text(folder.path()));
        let stores = workspace.map(object_stores).unwrap_or_default();
        let stores: String = stores.iter().map(|store| paths::text(store) + "\n").collect();
        fs::write(folder.path().join("objects/info/alternates"), stores)?;
        Ok(Scratch { git, folder })
    }

    /// The id of the tree that `patch` makes of `originals`.
    pub async fn apply(
        &self,
        originals: &[Original<'_>],
        mut patch: impl Read,
        reverse: bool,
    ) -> Result<String> {
        self.git.run(&["read-tree", "--empty"]).await?;
        if !originals.is_empty() {
            let empty = self.git.bytes(&["hash-object", "-w", "--stdin"], &[]).await?;
            let empty = String::from_utf8_lossy(&empty);
            let ids = originals.iter().map(|file| if file.id.is_empty() { empty.trim() } else { file.id });
            let ids: String = ids.map(|id| format!("{id}^{{blob}}\n")).collect();
            let ids = self.git.bytes(&["cat-file", "--batch-check=%(objectname)"], ids.as_bytes()).await?;
            let mut entries = Vec::new();
            for (file, id) in originals.iter().zip(String::from_utf8_lossy(&ids).lines()) {
                let name = String::from_utf8_lossy(file.path);
                anyhow::ensure!(!id.contains(' '), "the repository no longer has the original of {name}");
                entries.extend([format!("{} {id}\t", file.mode).as_bytes(), file.path, b"\0"].concat());
            }
            self.git.bytes(&["update-index", "-z", "--index-info"], &entries).await?;
        }
        let mut input = NamedTempFile::new_in(self.folder.path())?;
        if io::copy(&mut patch, &mut input)? > 0 {
            let path = paths::text(input.path());
            let mut args = vec!["apply", "--cached", "--whitespace=nowarn", &path];
            args.extend(reverse.then_some("--reverse"));
            self.git.run(&args).await?;
        }
        Ok(self.git.run(&["write-tree"]).await?.trim().to_string())
    }

    /// A patch between two trees, with renames, in a file without a name.
    pub async fn compare(&self, old: &str, new: &str, only_renames: bool) -> Result<File> {
        let mut args = vec!["diff-tree", "-r", "--patch", "--full-index", "--find-renames", "-l1000"];
        args.extend(only_renames.then_some("--diff-filter=R"));
        args.extend([old, new]);
        let patch = tempfile::tempfile()?;
        let output = self.git.spawn(&args).output_into(patch.try_clone()?, TIME_LIMIT, 64 << 10).await?;
        self.git.checked(&args, output).map(|_| patch)
    }

    /// `id` may be abbreviated.
    pub async fn blob(&self, id: &str) -> Result<Vec<u8>> {
        self.git.bytes(&["cat-file", "blob", id], &[]).await
    }
}

fn object_stores(workspace: &Workspace) -> Vec<PathBuf> {
    let mut stores = Vec::new();
    for tree in &workspace.trees {
        stores.push(record::folder(&workspace.folder, tree).join("objects"));
        for dirs in [&tree.checkout, &tree.path].into_iter().filter_map(|folder| GitDirs::of(folder)) {
            stores.push(dirs.common.join("objects"));
            add_submodules(&dirs.own.join("modules"), MODULE_DEPTH, &mut stores);
        }
    }
    stores.retain(|store| store.is_dir());
    stores
}

fn add_submodules(folder: &Path, depth: u8, stores: &mut Vec<PathBuf>) {
    let Some(depth) = depth.checked_sub(1) else { return };
    for path in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
        if path.join("HEAD").is_file() {
            stores.push(path.join("objects"));
            add_submodules(&path.join("modules"), depth, stores);
        } else {
            add_submodules(&path, depth, stores);
        }
    }
}

impl Workspace {
    /// Those of a patch's `paths` that have the attribute `linguist-generated`.
    pub async fn generated(&self, paths: &[&[u8]], vars: &Vars) -> Result<HashSet<Vec<u8>>> {
        let mut generated = HashSet::new();
        for tree in &self.trees {
            let mut folders = [&tree.path, &tree.checkout].into_iter();
            let Some(folder) = folders.find(|folder| GitDirs::of(folder).is_some()) else { continue };
            let prefix = self.prefix(tree);
            let inside = paths.iter().filter_map(|path| path.strip_prefix(prefix.as_bytes()));
            let input: Vec<u8> = inside.flat_map(|path| path.iter().copied().chain([0])).collect();
            let args = ["check-attr", "-z", "--stdin", "linguist-generated"];
            let listed = Git::new(folder, vars, TIME_LIMIT).bytes(&args, &input).await?;
            for [path, _, value] in Vec::from_iter(listed.split(|byte| *byte == 0)).as_chunks().0 {
                if matches!(*value, b"set" | b"true") {
                    generated.insert([prefix.as_bytes(), path].concat());
                }
            }
        }
        Ok(generated)
    }
}
