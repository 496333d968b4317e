//! A working tree's files, staged in an index and an object store of the worker's own.

use std::fs::{self, File, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::git::{self, Git, GitDirs};
use super::index::{self, Entries, Entry};
use super::record::Record;
use super::{file_clock, files};
use crate::base::blocking;
use crate::base::process::Exit;
use crate::base::text::file;
use crate::config::paths;

/// About 1,000 files. With fewer, reading them again costs less than finding out whether it is needed.
const LARGE_INDEX: u64 = 64 << 10;

/// It writes nothing in the repository, so it does not need the repository's lock.
pub struct Snapshot {
    /// Sees the staged files as its index. Of a large file that changed it has the hash, but not the content.
    pub git: Git,
    scratch: TempDir,
}

impl Snapshot {
    /// `folder` is the worker's own for this tree.
    pub async fn take(mut git: Git, folder: &Path) -> Result<Snapshot> {
        let cannot_write = || format!("cannot write in {}", folder.display());
        file::create_private_dir(folder).with_context(cannot_write)?;
        let scratch = tempfile::tempdir_in(folder).with_context(cannot_write)?;
        let (index, objects) = (scratch.path().join("index"), scratch.path().join("objects"));
        let mut stores = Vec::from_iter(Some(folder.join("objects")).filter(|kept| kept.is_dir()));
        if let Some(dirs) = GitDirs::of(&git.folder) {
            stores.push(dirs.common.join("objects"));
            copy_index(&dirs.own.join("index"), &index).with_context(cannot_write)?;
        } else {
            let stand_in = paths::text(&scratch.path().join("git"));
            git.run(&["init", "--quiet", "--bare", "--template=", &stand_in]).await?;
            git.vars.set("GIT_DIR", stand_in);
            git.vars.set("GIT_WORK_TREE", paths::text(&git.folder));
        }
        let stores: String = stores.iter().map(|store| paths::text(store) + "\n").collect();
        fs::create_dir_all(objects.join("info"))
            .and_then(|()| fs::write(objects.join("info/alternates"), stores))
            .with_context(cannot_write)?;
        git.vars.set("GIT_INDEX_FILE", paths::text(&index));
        git.vars.set("GIT_OBJECT_DIRECTORY", paths::text(&objects));

        skip_rereading(&git, &index, folder).await?;
        let large = large_files(&git).await?;
        let args = ["add", "--all", "--ignore-errors", "--pathspec-from-file=-", "--pathspec-file-nul"];
        // Compressing would take most of the time, and nearly every snapshot is gone in a moment.
        let uncompressed = [&["-c", "core.looseCompression=0"][..], &args].concat();
        let (output, _) =
            git.exchange(&uncompressed, &index::input(":(exclude,literal)", large.keys())).await?;

        if output.exit == Exit::Code(1) {
            // One unreadable file, or a nested repository with no commit, must not fail the whole patch.
            tracing::warn!(
                "some files in {} are left out of the patch: {}",
                git.folder.display(),
                git::error_line(&output)
            );
        } else {
            git.checked(&args, output)?;
        }
        git.stage(&large).await?;
        Ok(Snapshot { git, scratch })
    }

    /// Stores the files in `folder`, where later snapshots find them, and returns their tree's id.
    pub async fn keep(git: Git, folder: &Path) -> Result<String> {
        let kept = folder.join("objects");
        let _ = fs::remove_dir_all(&kept);
        let snapshot = Snapshot::take(git, folder).await?;
        let tree = snapshot.git.run(&["write-tree", "--missing-ok"]).await?;
        fs::rename(snapshot.scratch.path().join("objects"), &kept)
            .with_context(|| format!("cannot write {}", kept.display()))?;
        Ok(tree.trim().to_string())
    }
}

/// With its time, by which git knows the files that may have changed within one tick of its clock.
pub(super) fn copy_index(from: &Path, to: &Path) -> std::io::Result<()> {
    let Ok(found) = from.metadata() else { return Ok(()) };
    fs::copy(from, to)?;
    File::open(to)?.set_modified(found.modified()?)
}

/// Git compares file times by the second, so it reads every file again that was written in the same second as its
/// index. After a checkout that can be most files. If the exact times show that no tracked file changed in the rest
/// of that second, the copy of the index is dated a second later.
async fn skip_rereading(git: &Git, index: &Path, folder: &Path) -> Result<()> {
    let Some(found) = index.metadata().ok().filter(|found| found.len() >= LARGE_INDEX) else { return Ok(()) };
    let written = file_clock::modified(&found);
    let checked_out_at = Record::load(folder).and_then(|record| record.checked_out_at);
    let Some(checked_out_at) = checked_out_at.filter(|at| written < *at) else { return Ok(()) };
    let (tracked, root) = (git.paths(&["ls-files", "-z"], &[]).await?, git.folder.clone());
    let unseen = checked_out_at..(written.0 + 1, 0);
    let changed_unseen = move |path: &PathBuf| {
        let times = |file: Metadata| [file_clock::changed(&file), file_clock::modified(&file)];
        root.join(path).symlink_metadata().into_iter().flat_map(times).any(|time| unseen.contains(&time))
    };
    if !blocking::try_run(move || tracked.iter().any(changed_unseen)).await? {
        File::open(index)?.set_modified(found.modified()? + Duration::from_secs(1))?;
    }
    Ok(())
}

async fn large_files(git: &Git) -> Result<Entries> {
    let mut paths =
        git.paths(&["ls-files", "-z", "--modified", "--others", "--exclude-standard"], &[]).await?;
    let folder = git.folder.clone();
    let paths = blocking::try_run(move || {
        paths.retain(|path| files::is_large(&folder.join(path)));
        paths
    })
    .await?;
    let mut large = Entries::new();
    for path in paths {
        // It reads a name on each line, and quotes let a name hold any byte.
        let quoted: String = path.as_os_str().as_bytes().iter().map(|byte| format!("\\{byte:03o}")).collect();
        let hashed = git
            .bytes(&["hash-object", "--no-filters", "--stdin-paths"], format!("\"{quoted}\"\n").as_bytes())
            .await;
        // One that cannot be read is left for `git add` to report.
        let (Ok(id), Ok(found)) = (hashed, git.folder.join(&path).metadata()) else { continue };
        let mode = if found.mode() & 0o100 == 0 { "100644" } else { "100755" };
        large.insert(path, Entry::new(mode, String::from_utf8_lossy(&id).trim()));
    }
    Ok(large)
}
