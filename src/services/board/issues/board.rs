//! The adapter's state, and what all of its parts ask: where an issue is, and who may write there.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::ids::{Ids, Key};
use super::recent::Recent;
use crate::config::schema::{ForgeTracker, Schema, Stages};
use crate::config::{Config, Org, Problem};
use crate::services::board::{BoardError, BoardResult, Card};
use crate::services::forge::{self, Failure, Issue, IssueComment, Issues, Label};

const RIGHTS_LIFE: Duration = Duration::from_secs(30);
const LIFE: Duration = Duration::from_secs(600);

pub struct IssueBoard {
    pub(super) forge: Arc<Issues>,
    pub(super) ids: Ids,
    /// As `tracker` lists them. Never empty.
    pub(super) projects: Vec<String>,
    pub(super) stages: Stages,
    schema_file: PathBuf,
    pub(super) labels: Recent<Vec<Label>>,
    /// By id, each with the issue that it was made from. Only listings use them.
    pub(super) cards: Recent<(Issue, Card)>,
    rights: Recent<bool>,
}

/// Makes no request.
pub fn open(
    config: &Config,
    org: &Org,
    schema: &Schema,
    tracker: &ForgeTracker,
) -> Result<Arc<IssueBoard>, Problem> {
    let problem = |cause: &str, fix: &str| Problem::new(&schema.file, "tracker", cause, fix);
    let forge = forge::open_issues(config, org)?
        .ok_or_else(|| problem("the org has no `forge`", "add `forge` to the org in the configuration"))?;
    let first = tracker.projects.first().and_then(|project| project.split_once('/'));
    let (owner, _) =
        first.ok_or_else(|| problem("it names no repository", "write the link to its issues"))?;
    Ok(Arc::new(IssueBoard {
        forge,
        ids: Ids { site: tracker.site.trim_end_matches('/').into(), owner: owner.to_lowercase() },
        projects: tracker.projects.clone(),
        stages: schema.stages.clone(),
        schema_file: schema.file.clone(),
        labels: Recent::new(LIFE),
        cards: Recent::new(LIFE),
        rights: Recent::new(RIGHTS_LIFE),
    }))
}

impl IssueBoard {
    pub(super) fn problem(&self, key: &str, cause: impl Into<String>, fix: impl Into<String>) -> Problem {
        Problem::new(&self.schema_file, key, cause.into(), fix.into())
    }

    /// For a failed read of a repository itself, or of one of its lists.
    pub(super) fn unreadable(&self, project: &str, failure: Failure) -> BoardError {
        if !failure.is_refusal(&[403, 404, 410]) {
            return failure.into();
        }
        let cause = format!("the issues of {project} cannot be read: {}", failure.error);
        BoardError::Schema(self.problem(
            "tracker",
            cause,
            "check the link, and that the repository has issues",
        ))
    }

    /// As `tracker` spells it. `None` for another repository, whose issues can only be blockers.
    pub(super) fn listed(&self, key: &Key) -> Option<&String> {
        self.projects.iter().find(|project| project.eq_ignore_ascii_case(&key.project))
    }

    /// Writes go to this name, since none follows a redirect.
    pub(super) async fn present_name(&self, project: &str) -> BoardResult<String> {
        Ok(self
            .forge
            .repository(project)
            .await
            .map_err(|failure| self.unreadable(project, failure))?
            .full_name)
    }

    /// `None` if it is deleted, transferred or a pull request. A renamed repository keeps its issues.
    pub(super) async fn find_issue(&self, id: &str) -> BoardResult<Option<(Key, Issue)>> {
        let Some(key) = self.ids.key(id) else { return Ok(None) };
        let Some(issue) = self.forge.issue(&key.project, key.number).await? else {
            // A token that has lost its rights gets the same answer.
            if let Some(project) = self.listed(&key) {
                self.read_labels(project).await?;
            }
            return Ok(None);
        };
        let place = Key::new(&issue.project(), issue.number);
        let is_there = place == key || place == Key::new(&self.present_name(&key.project).await?, key.number);
        Ok((is_there && !issue.is_pull_request()).then_some((key, issue)))
    }

    /// An issue of one of the tracker's repositories.
    pub(super) async fn issue(&self, id: &str) -> BoardResult<(Key, Issue)> {
        let found = self.find_issue(id).await?.filter(|(key, _)| self.listed(key).is_some());
        found.ok_or_else(|| {
            BoardError::Gone(format!("{id} is deleted, transferred or no issue of the tracker"))
        })
    }

    pub(super) async fn is_own(&self, login: Option<&str>) -> BoardResult<bool> {
        let own = self.forge.own_login().await?;
        Ok(login.is_some_and(|login| login.eq_ignore_ascii_case(own)))
    }

    pub(super) async fn is_writer(&self, issue: &Issue, login: Option<&str>) -> BoardResult<bool> {
        let Some(login) = login else { return Ok(false) };
        let (project, key) = (issue.project(), format!("{} {login}", issue.project()));
        if let Some(known) = self.rights.get(&key) {
            return Ok(known);
        }
        let can_write = self.is_own(Some(login)).await? || self.forge.can_write(&project, login).await?;
        self.rights.put(&key, can_write);
        Ok(can_write)
    }

    /// The last comment that has both the worker's account and this marker.
    pub(super) async fn own_comment(&self, issue: &Issue, marker: &str) -> BoardResult<Option<IssueComment>> {
        for comment in self.forge.comments(issue).await?.into_iter().rev() {
            let (_, found) = crate::services::board::issue_text::split_marker(&comment.body);
            if found.as_deref() == Some(marker) && self.is_own(comment.author()).await? {
                return Ok(Some(comment));
            }
        }
        Ok(None)
    }
}
