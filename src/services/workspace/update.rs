//! Brings a workspace up to date for a new claim, and keeps what the session must be told of it.

use anyhow::Result;

use super::files;
use super::record::{self, News, Record};
use super::task_branch::{self, TaskBranch};
use crate::base::process::Vars;
use crate::base::text::{cut, fence, file, words};
use crate::config::Org;
use crate::model::{Task, Tree, Workspace};

const LIST_LIMIT: usize = 4000;

pub struct Update {
    pub claim_id: String,
    /// Each comes after its own blockers.
    pub blockers: Vec<Task>,
}

impl Workspace {
    /// `used` are the repositories whose worktree is not new. Returns notes for the report.
    pub(super) async fn update(
        &mut self,
        update: &Update,
        used: &[String],
        org: &Org,
        vars: &Vars,
    ) -> Result<Vec<String>> {
        let (mut notes, before) = (Vec::new(), self.clone());
        let _lock = if before.has_worktree() { Some(before.lock().await?) } else { None };
        for tree in self.trees.iter_mut().filter(|tree| !tree.retired && tree.branch.is_some()) {
            let folder = record::folder(&before.folder, tree);
            let earlier = Record::load(&folder).map(|record| record.news);
            let mut news = earlier.filter(|news| news.claim_id == update.claim_id).unwrap_or_default();
            let result =
                update_tree(&before, tree, update, used.contains(&tree.repo), org, vars, &mut news).await;
            let Some(mut record) = Record::load(&folder) else { continue };
            match result {
                // The files are half moved, or a blocker's work would be missing in silence.
                Err(error) if record.moving_to.is_some() || !update.blockers.is_empty() => return Err(error),
                Err(error) => news
                    .add(format!("{} could not be brought up to date: {error:#}", tree.repo), String::new()),
                Ok(()) => {}
            }
            (tree.base, tree.base_commit) = (record.base.clone(), Some(record.start.clone()));
            if !news.items.is_empty() {
                notes.extend(news.items.iter().map(|(note, _)| note.clone()));
                record.news = News { claim_id: update.claim_id.clone(), ..news };
                record.save(&folder)?;
            }
        }
        Ok(notes)
    }

    pub(super) fn records(&self) -> impl Iterator<Item = (&Tree, Record)> {
        let trees = self.trees.iter().filter(|tree| !tree.retired && tree.branch.is_some());
        trees.filter_map(|tree| Some((tree, Record::load(&record::folder(&self.folder, tree))?)))
    }

    /// What the session is told of the update for this claim.
    pub fn news(&self, claim_id: &str) -> Vec<String> {
        let all = self.records().map(|(_, record)| record.news).filter(|news| news.claim_id == claim_id);
        let told =
            |(note, detail): (String, String)| format!("{}\n{detail}", fence::inert(&note)).trim().into();
        all.flat_map(|news| news.items).map(told).collect()
    }

    /// The files of this claim's conflicts that have no markers, and that nobody has changed since.
    pub fn unattended(&self, claim_id: &str) -> Vec<String> {
        let records = self.records().filter(|(_, record)| record.news.claim_id == claim_id);
        let all =
            records.flat_map(|(tree, record)| record.news.unmarked.into_iter().map(move |file| (tree, file)));
        all.filter(|(tree, (path, hash))| fingerprint(tree, path) == *hash)
            .map(|(tree, (path, _))| format!("{}{path}", self.prefix(tree)))
            .collect()
    }

    /// The files that still have the markers of a conflict, as the list of changes names them.
    pub fn unresolved(&self) -> Vec<String> {
        let of_tree = |(tree, record): (&Tree, Record)| {
            let prefix = self.prefix(tree);
            task_branch::unresolved(&tree.path, &record)
                .into_iter()
                .map(move |path| format!("{prefix}{path}"))
        };
        self.records().flat_map(of_tree).collect()
    }
}

/// Empty for a file that is missing or large.
fn fingerprint(tree: &Tree, path: &str) -> String {
    file::read_bytes(&tree.path.join(path), files::LARGE)
        .map_or(String::new(), |bytes| words::digest(&bytes, 16))
}

async fn update_tree(
    workspace: &Workspace,
    tree: &Tree,
    update: &Update,
    is_used: bool,
    org: &Org,
    vars: &Vars,
    news: &mut News,
) -> Result<()> {
    let mut branch = TaskBranch::open(workspace, tree, vars).await?;
    let base = if is_used { branch.fetch_base(org).await? } else { branch.known_base().await? };
    let (repo, name) = (&tree.repo, &base.name);
    if let Some(why) = &base.fetch_failure {
        news.add(
            format!("could not fetch {repo} ({why}), so the work goes on from the local copy of {name}"),
            String::new(),
        );
    }
    let foundation = branch.foundation(&base, &update.blockers).await?;
    let pushed =
        if is_used && base.fetch_failure.is_none() { branch.fetch_pushed(&base).await? } else { None };
    let is_current = foundation.start == branch.record.start && foundation.layers == branch.record.layers;
    let mut found = News::default();
    foundation.missing.iter().for_each(|(_, why)| found.add(why.clone(), String::new()));
    for layer in &foundation.layers {
        found.add(
            format!("In {repo} it stands on top of {}, which is not in {name} yet.", layer.title),
            "That work is staged. Build on it; it is no part of your patch.".into(),
        );
    }
    if !is_current
        || pushed.is_some()
        || !branch.record.conflicts.is_empty()
        || branch.record.start_before_merge.is_some()
    {
        let before = branch.position().await?;
        let mut position = before.clone();
        if let Some(pushed) = &pushed {
            position = branch.with_pushes(&before, pushed, &base.commit).await?;
            if (&position.head, &position.files) != (&before.head, &before.files) {
                let log = fence::untrusted("git", &branch.log(&before.head, pushed).await?);
                found.add(
                    format!(
                        "Others have pushed to its branch in {repo}, and the workspace has their changes."
                    ),
                    log,
                );
            }
        }
        let (after, has_landed) = branch.carried(&position, &foundation).await?;
        let log = branch.log(&position.start, &foundation.commit).await?;
        if is_used && !log.is_empty() {
            let paths = branch.git.changed_paths(&position.start, &after.start).await?.join("\n");
            let detail =
                fence::untrusted("git", &format!("{log}\n\nFiles:\n{}", cut::head(&paths, LIST_LIMIT)));
            found.add(format!("{name} of {repo} has moved, and the work was brought up to date."), detail);
        }
        if has_landed {
            found.add(
                format!("Its earlier work is in {name} of {repo}, so it is no longer among its changes."),
                String::new(),
            );
        }
        if !after.conflicts.is_empty() {
            let paths = fence::untrusted("conflicts", &cut::head(&after.conflicts.join("\n"), LIST_LIMIT));
            found.add(
                format!("The update left conflicts in {repo} for the session to resolve: {}", cut::line(&after.conflicts.join(", "), 300)),
                format!(
                    "Resolve them first, by editing these files. The first side of each conflict is yours. A file without \
                    markers is binary, or one side deleted it. Do not commit, and do not abort the merge.\n{paths}"
                ),
            );
        }
        if after != before || !is_current {
            branch.move_to(&after).await?;
            let unmarked = after.conflicts.iter().filter(|path| !task_branch::has_markers(&tree.path, path));
            news.unmarked.extend(unmarked.map(|path| (path.clone(), fingerprint(tree, path))));
        }
    }
    found.items.into_iter().for_each(|(note, detail)| news.add(note, detail));
    Ok(())
}
