//! Runs `git` unattended, and finds a repository's own folders without it.

use std::collections::BTreeMap;
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;

use crate::base::process::{Exit, Output, Spawn, Vars};
use crate::base::text::{cut, file, secrets};
use crate::config::paths;

pub const GIT_LIMIT: Duration = Duration::from_secs(300);
pub const OUTPUT_LIMIT: usize = 32 << 20;
/// No hook and no background process runs on the worker's behalf, and large files are read as streams.
const SETTINGS: [&str; 7] = [
    "core.bigFileThreshold=10m",
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "core.safecrlf=false",
    "gc.auto=0",
    "maintenance.auto=false",
];
const BYTES_LIMIT: u64 = 256 << 20;
const UNATTENDED: [(&str, &str); 6] = [
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_ASKPASS", ""),
    ("SSH_ASKPASS_REQUIRE", "never"),
    ("GCM_INTERACTIVE", "never"),
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("LC_ALL", "C"),
];

#[derive(Clone)]
pub struct Git {
    pub folder: PathBuf,
    pub vars: Vars,
    pub limit: Duration,
}

impl Git {
    pub fn new(folder: &Path, vars: &Vars, limit: Duration) -> Git {
        let mut vars = vars.clone();
        UNATTENDED.iter().for_each(|(name, value)| vars.set(name, *value));
        vars.0.retain(|name, _| name != "GIT_DIFF_OPTS" && !name.ends_with("_PATHSPECS"));
        // A folder that lost its `.git` must not be mistaken for a part of some repository above it.
        vars.set(
            "GIT_CEILING_DIRECTORIES",
            paths::real(folder).parent().map(paths::text).unwrap_or_default(),
        );
        Git { folder: folder.to_path_buf(), vars, limit }
    }

    pub fn spawn(&self, args: &[&str]) -> Spawn {
        let settings = SETTINGS.iter().flat_map(|setting| ["-c", setting]);
        let argv: Vec<_> = std::iter::once("git").chain(settings).chain(args.iter().copied()).collect();
        Spawn::new(&argv, &self.folder, &self.vars)
    }

    pub async fn run(&self, args: &[&str]) -> Result<String> {
        self.checked(args, self.spawn(args).output(self.limit, OUTPUT_LIMIT).await?)
    }

    /// For paths and contents, which need not be text.
    pub async fn bytes(&self, args: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        let (output, bytes) = self.exchange(args, input).await?;
        self.checked(args, output).map(|_| bytes)
    }

    /// As `bytes`, and the caller judges the exit.
    pub async fn exchange(&self, args: &[&str], input: &[u8]) -> Result<(Output, Vec<u8>)> {
        let (mut stdin, mut stdout, mut stderr) =
            (tempfile::tempfile()?, tempfile::tempfile()?, tempfile::tempfile()?);
        stdin.write_all(input).and_then(|()| stdin.rewind())?;
        let mut group =
            self.spawn(args).start(stdin.into(), stdout.try_clone()?.into(), stderr.try_clone()?.into())?;
        let exit = match tokio::time::timeout(self.limit, group.child.wait()).await {
            Ok(status) => Exit::from(status?),
            Err(_) => Exit::TimedOut(self.limit),
        };
        drop(group);
        ensure!(
            stdout.metadata()?.len() <= BYTES_LIMIT,
            "{} has too many files to list",
            self.folder.display()
        );
        let (mut bytes, mut errors) = (Vec::new(), Vec::new());
        stdout.rewind().and_then(|()| stdout.read_to_end(&mut bytes))?;
        stderr.rewind().and_then(|()| stderr.take(64 * 1024).read_to_end(&mut errors))?;
        let stderr = String::from_utf8_lossy(&errors).into_owned();
        Ok((Output { exit, stdout: String::new(), both: stderr.clone(), stderr }, bytes))
    }

    pub fn with(&self, settings: &BTreeMap<String, String>) -> Git {
        let mut git = self.clone();
        settings.iter().for_each(|(key, value)| add_setting(&mut git.vars, key, value));
        git
    }

    pub fn checked(&self, args: &[&str], output: Output) -> Result<String> {
        if !output.succeeded() {
            bail!(
                "`git {}` failed in {}: {}",
                args.first().unwrap_or(&""),
                self.folder.display(),
                error_line(&output)
            );
        }
        Ok(output.stdout)
    }

    /// The commit behind each name, in one call.
    pub async fn commits(&self, names: &[&str]) -> Result<Vec<Option<String>>> {
        let args = ["cat-file", "--batch-check=%(objectname)"];
        let input: String =
            names.iter().map(|name| format!("{}^{{commit}}\n", name.replace('\n', " "))).collect();
        let output = self.spawn(&args).output_with_input(input.as_bytes(), self.limit, OUTPUT_LIMIT).await?;
        Ok(self
            .checked(&args, output)?
            .lines()
            .map(|line| (!line.contains(' ')).then(|| line.to_string()))
            .collect())
    }
}

/// Git's last lines are advice; the cause is its first error.
pub fn error_line(output: &Output) -> String {
    let error = output
        .stderr
        .lines()
        .find_map(|line| ["fatal:", "error:", "ssh:"].iter().find_map(|mark| line.strip_prefix(mark)));
    secrets::mask(&error.map_or_else(|| output.failure(), |line| cut::line(line, 400)))
}

pub struct GitDirs {
    /// This working tree's: its index and `HEAD`.
    pub own: PathBuf,
    /// Shared by all worktrees: objects and refs.
    pub common: PathBuf,
}

impl GitDirs {
    /// `None` unless `folder` is the top of a working tree.
    pub fn of(folder: &Path) -> Option<GitDirs> {
        let dot_git = folder.join(".git");
        let own = if dot_git.is_dir() {
            dot_git
        } else {
            folder.join(first_line(&dot_git)?.strip_prefix("gitdir: ")?)
        };
        let common = first_line(&own.join("commondir")).map_or(own.clone(), |common| own.join(common));
        own.join("HEAD").is_file().then(|| GitDirs { own: paths::real(&own), common: paths::real(&common) })
    }

    pub fn branch(&self) -> Option<String> {
        let head = first_line(&self.own.join("HEAD"))?;
        head.strip_prefix("ref: refs/heads/").filter(|name| *name != ".invalid").map(String::from)
    }

    /// Git fails rather than waits when two commands want one lock file, so the worker runs them one at a time.
    pub async fn lock(&self) -> OwnedMutexGuard<()> {
        static LOCKS: Mutex<BTreeMap<PathBuf, Arc<tokio::sync::Mutex<()>>>> = Mutex::new(BTreeMap::new());
        let lock = LOCKS.lock().entry(self.common.clone()).or_default().clone();
        lock.lock_owned().await
    }
}

pub fn first_line(path: &Path) -> Option<String> {
    file::read_text(path, 16 * 1024).ok()?.lines().next().map(String::from)
}

/// After those that the operator's environment has.
pub fn add_setting(vars: &mut Vars, key: &str, value: &str) {
    let count: u64 = vars.get("GIT_CONFIG_COUNT").and_then(|count| count.trim().parse().ok()).unwrap_or(0);
    vars.set(&format!("GIT_CONFIG_KEY_{count}"), key);
    vars.set(&format!("GIT_CONFIG_VALUE_{count}"), value);
    vars.set("GIT_CONFIG_COUNT", count.saturating_add(1).to_string());
}
