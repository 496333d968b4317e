//! Gets a diff from a run's stored patch or from the task's workspace, and remembers the latest few.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use serde::Deserialize;
use strum::IntoStaticStr;

use super::index::{self, FileDiff, Index};
use super::section::Section;
use super::{compare, folding};
use crate::base::process::Vars;
use crate::base::sort;
use crate::base::text::words;
use crate::config::Config;
use crate::model::{Run, Workspace};
use crate::ops::context;
use crate::store::folder::StateFolder;
use crate::store::{Store, runs, tasks};
use crate::work::task::{leaks, version};

const MOST_REMEMBERED: usize = 4;
/// The one used last is at the end.
static REMEMBERED: Mutex<Vec<Arc<Diff>>> = Mutex::new(Vec::new());

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Source {
    /// The run's stored patch.
    Run,
    /// The changes of the run's task as they are now. Without a worktree, the stored patch.
    Task,
    /// As `Task`, less what the round before the run's had already changed.
    Round,
}

pub struct Diff {
    pub source: Source,
    pub run_id: String,
    /// Changes when the diff does.
    pub version: String,
    /// It was read from the worktree, and `version` is the one that `accept` checks.
    pub is_current: bool,
    /// Sorted by path.
    pub files: Vec<FileDiff>,
    pub left_out: usize,
    /// What the reader should know about how it was made.
    pub notes: Vec<String>,
    /// The binary files of the patches that it was made from, which hold their contents.
    pub(super) binaries: Vec<FileDiff>,
    pub(super) workspace: Option<Workspace>,
    pub(super) vars: Vars,
}

impl Diff {
    /// Whether both patches say the same, byte for byte.
    pub fn is_same_as(&self, other: &Diff) -> bool {
        let is_same = |(a, b): (&FileDiff, &FileDiff)| a.section.is_same_as(&b.section).unwrap_or(false);
        (self.files.len(), self.left_out) == (other.files.len(), other.left_out)
            && self.files.iter().zip(&other.files).all(is_same)
    }
}

pub fn has_stored_changes(config: &Config, run: &Run) -> bool {
    stored_patch(config, run).metadata().is_ok_and(|patch| patch.len() > 0)
}

/// A diff that was loaded a short while ago, even if the workspace has changed since.
pub fn remembered(source: Source, run_id: &str, version: &str) -> Option<Arc<Diff>> {
    let mut all = REMEMBERED.lock();
    let at = all.iter().position(|it| it.source == source && it.run_id == run_id && it.version == version)?;
    all[at..].rotate_left(1);
    all.last().cloned()
}

/// The last run with a patch of the latest earlier round in `run`'s session.
pub fn previous_round(store: &Store, config: &Config, run: &Run) -> Result<Option<Run>> {
    let Some(session) = run.session_id.as_ref().filter(|_| run.task_id().is_some()) else { return Ok(None) };
    let earlier =
        store.read(|db| runs::of_session(db, session))?.into_iter().take_while(|it| it.id != run.id);
    let has_patch = |run: &Run| StateFolder(&config.state_dir).run(&run.id).patch().is_file();
    Ok(earlier.filter(|it| it.claim_id != run.claim_id && has_patch(it)).last())
}

/// It reads files without yielding, so it does not belong on the event loop.
pub async fn load(store: &Store, config: &Arc<Config>, source: Source, run: &Run) -> Result<Arc<Diff>> {
    let task = run.task_id().and_then(|_| store.read(|db| tasks::of_run(db, run)).ok());
    let (workspace, org) = (task.as_ref().and_then(|task| task.workspace.clone()), config.org(&run.org).ok());
    let vars =
        org.and_then(|org| config.child_vars(org).ok()).unwrap_or_else(|| config.vars_with(Vars::default()));
    if let Some((workspace, org)) = workspace.as_ref().zip(org) {
        leaks::learn(&context::open(store.clone(), config, org), workspace).await;
    }
    let worktree =
        task.as_ref().and_then(|task| task.current_workspace(run)).filter(|_| source != Source::Run);
    let work = match worktree {
        Some(workspace) => Some(workspace.current_work(&vars).await?),
        None => None,
    };
    let stored = File::open(stored_patch(config, run)).ok();
    let version = match &work {
        Some(work) => version::of(run, work),
        None => {
            let found = stored.as_ref().and_then(|file| file.metadata().ok());
            words::digest(&format!("{:?}", found.map(|it| (it.len(), it.mtime(), it.mtime_nsec()))), 16)
        }
    };
    if let Some(diff) = remembered(source, &run.id, &version) {
        return Ok(diff);
    }
    let mut index = match work {
        Some(work) => read(File::open(&work.patch().await?)?)?,
        None => stored.map(read).transpose()?.unwrap_or_default(),
    };
    let (mut notes, mut binaries) = (Vec::new(), binaries_of(&index));
    if source == Source::Round {
        let previous =
            previous_round(store, config, run)?.context("there is no earlier round to compare with")?;
        let before = read(File::open(StateFolder(&config.state_dir).run(&previous.id).patch())?)?;
        anyhow::ensure!(
            before.left_out + index.left_out == 0,
            "too many files changed to compare the rounds"
        );
        binaries.extend(binaries_of(&before));
        let shows_base;
        (index, shows_base) =
            compare::between(&before.files, &index.files, workspace.as_ref(), &vars).await?;
        if shows_base {
            notes
                .push("The base has moved since that round, so some of these changes are the base's.".into());
        }
    } else if let Err(error) = compare::find_renames(&mut index.files, workspace.as_ref(), &vars).await {
        notes.push(format!("A renamed file shows as deleted and added: {error:#}"));
    }
    let Index { mut files, left_out } = index;
    sort::by(&mut files, |a, b| a.path.cmp(&b.path));
    mark_generated(&mut files, workspace.as_ref(), &vars).await;
    let (run_id, is_current) = (run.id.clone(), worktree.is_some());
    let diff = Arc::new(Diff {
        source,
        run_id,
        version,
        is_current,
        files,
        left_out,
        notes,
        binaries,
        workspace,
        vars,
    });
    if !diff.files.is_empty() {
        let mut all = REMEMBERED.lock();
        if all.len() == MOST_REMEMBERED {
            all.remove(0);
        }
        all.push(diff.clone());
    }
    Ok(diff)
}

fn stored_patch(config: &Config, run: &Run) -> PathBuf {
    let folder = StateFolder(&config.state_dir).run(&run.id);
    let has_final = folder.final_patch().metadata().is_ok_and(|patch| patch.len() > 0);
    if has_final { folder.final_patch() } else { folder.patch() }
}

fn read(patch: File) -> Result<Index> {
    Ok(index::read(&Section::whole(patch)?)?)
}

fn binaries_of(index: &Index) -> Vec<FileDiff> {
    index.files.iter().filter(|file| file.is_binary).cloned().collect()
}

/// If git cannot tell the attributes, only the names count.
async fn mark_generated(files: &mut [FileDiff], workspace: Option<&Workspace>, vars: &Vars) {
    let paths = Vec::from_iter(files.iter().map(|file| file.path.as_slice()));
    let marked = match workspace.filter(|_| !paths.is_empty()) {
        Some(workspace) => workspace.generated(&paths, vars).await.unwrap_or_default(),
        None => Default::default(),
    };
    for file in files {
        file.is_generated = marked.contains(&file.path) || folding::is_generated(&file.name());
    }
}
