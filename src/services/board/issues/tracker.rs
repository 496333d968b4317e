//! The tasks.

use std::time::Duration;

use async_trait::async_trait;

use super::board::IssueBoard;
use super::ids::Key;
use super::labels::{self, LABELLED};
use super::release::{IssueState, NO_COPY, Source, Text};
use super::{failure, stage};
use crate::base::clock::Time;
use crate::config::schema::Stage;
use crate::model::Note;
use crate::services::board::{
    Attachment, BoardError, BoardResult, Body, Card, Comment, Listing, Tracker, issue_text,
};
use crate::services::forge::{Change, Filter, Issue, State};

const EDITED: &str = "The issue was edited after its release. The edit is left out, since its author has no \
    write access.";
/// Gitea's lists do not lag, but a write that got no answer may still be under way.
const LAG: Duration = Duration::from_secs(2);

impl IssueBoard {
    /// Those of people with write access, and the worker's own.
    pub(super) async fn trusted_comments(&self, issue: &Issue) -> BoardResult<Vec<Comment>> {
        let mut comments = Vec::new();
        for found in self.forge.comments(issue).await? {
            let author = found.author();
            if self.is_writer(issue, author).await? {
                let is_own = self.is_own(author).await?;
                let mut comment =
                    issue_text::comment(found.id.to_string(), &found.body, author.map(String::from), is_own);
                if !comment.by_worker {
                    comment.files = self.files(&comment.text, &found.uploads, Source::Writer);
                }
                comments.push(comment);
            }
        }
        Ok(comments)
    }
}

#[async_trait]
impl Tracker for IssueBoard {
    fn query_lag(&self) -> Duration {
        LAG
    }

    /// It holds what the ids depend on, and so stays the same when a repository is added.
    fn key(&self) -> String {
        format!("issues:{}/{}", self.ids.site.to_lowercase(), self.ids.owner)
    }

    fn requests_made(&self) -> u64 {
        self.forge.requests_made()
    }

    async fn stage_name(&self, stage: Stage) -> BoardResult<Option<String>> {
        for project in self.projects.iter().filter(|_| stage == Stage::Blocked) {
            match self.stage_label(project, stage).await {
                Ok(None) => return Ok(None),
                Ok(Some(_)) | Err(BoardError::Schema(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(Some(self.stages.name(stage).into()))
    }

    async fn missing_stages(&self) -> BoardResult<Vec<Stage>> {
        let mut lists = Vec::new();
        for project in &self.projects {
            lists.push(self.read_labels(project).await?);
        }
        let is_missing =
            |stage: &Stage| lists.iter().any(|list| labels::named(list, self.stages.name(*stage)).is_none());
        Ok(LABELLED.into_iter().filter(is_missing).collect())
    }

    async fn create_stages(&self, stages: &[Stage]) -> BoardResult<()> {
        for project in &self.projects {
            for stage in stages.iter().filter(|stage| LABELLED.contains(stage)) {
                self.create_stage_label(project, *stage).await?;
            }
        }
        Ok(())
    }

    async fn cards_in(&self, stage: Stage) -> BoardResult<Listing> {
        self.listing(stage).await
    }

    async fn done_since(&self, since: Time) -> BoardResult<Vec<String>> {
        let since = Some(since).filter(|since| *since > Time::UNIX_EPOCH);
        let mut ids = Vec::new();
        for project in &self.projects {
            let listed =
                self.forge.list(project, Filter { state: State::Closed, since, ..Filter::default() });
            let (issues, _) = listed.await.map_err(|failure| self.unreadable(project, failure))?;
            let closed = issues.iter().filter(|issue| !issue.is_open());
            ids.extend(closed.map(|issue| self.ids.id(&Key::new(project, issue.number))));
        }
        Ok(ids)
    }

    async fn card(&self, id: &str) -> BoardResult<Option<Card>> {
        let Some((key, issue)) = self.find_issue(id).await? else { return Ok(None) };
        self.card_of(&key, &issue).await.map(Some)
    }

    async fn repos(&self, card: &Card) -> BoardResult<Vec<String>> {
        let repos: Vec<_> = card.route.filled.iter().flat_map(|(_, names)| names.clone()).collect();
        if repos.is_empty() {
            let cause = "an earlier repository in `tracker` has the same name as the issue's; name its \
                checkout with a label `repo:NAME`";
            return Err(BoardError::Refused(cause.into()));
        }
        Ok(repos)
    }

    async fn body(&self, id: &str) -> BoardResult<Body> {
        let (_, issue) = self.issue(id).await?;
        let IssueState { text, unreleased, .. } = self.state_of(&issue).await?;
        let text = text.ok_or_else(|| BoardError::Refused(unreleased.unwrap_or(NO_COPY).into()))?;
        let others = issue.label_names().filter(|name| stage::of_label(&self.stages, name).is_none());
        let others = others.collect::<Vec<_>>().join(", ");
        Ok(Body {
            properties: if others.is_empty() { others } else { format!("Labels: {others}") },
            missing: Vec::from_iter((text != Text::of(&issue, text.source)).then(|| EDITED.into())),
            files: self.files(&text.body, &issue.uploads, text.source),
            text: text.body,
        })
    }

    async fn comments(&self, id: &str) -> BoardResult<Vec<Comment>> {
        self.trusted_comments(&self.issue(id).await?.1).await
    }

    async fn fetch(&self, attachment: &Attachment, limit: u64) -> Result<Vec<u8>, String> {
        self.download(attachment, limit).await
    }

    /// Only a change of stage counts as an edit.
    async fn is_own_edit(&self, card: &Card) -> BoardResult<bool> {
        let events = self.forge.events(&self.issue(&card.id).await?.1).await?;
        let last = events.iter().rfind(|event| match &event.change {
            Change::Labelled(name) => stage::of_label(&self.stages, name) == card.stage,
            Change::Unlabelled(name) => {
                card.stage == Some(Stage::Unreleased) && stage::of_label(&self.stages, name).is_some()
            }
            Change::Closed => card.stage == Some(Stage::Done),
            Change::Retitled => false,
        });
        self.is_own(last.and_then(|event| event.actor.as_deref())).await
    }

    async fn set_stage(&self, id: &str, stage: Stage) -> BoardResult<()> {
        self.move_to(id, stage).await
    }

    async fn finish_move(&self, id: &str, stage: Stage) -> BoardResult<()> {
        let (_, issue) = self.issue(id).await?;
        // A person may have moved it again.
        if self.state_of(&issue).await?.stage != stage {
            return Ok(());
        }
        self.remove_stage_labels(&issue, Some(stage)).await
    }

    fn issue_reference(&self, id: &str) -> Option<String> {
        let key = self.ids.key(id)?;
        Some(format!("{}#{}", self.listed(&key)?, key.number))
    }

    async fn add_note(&self, id: &str, note: &Note) -> BoardResult<()> {
        let (_, issue) = self.issue(id).await?;
        self.forge
            .comment(&issue, &issue_text::signed(&note.text, &note.marker))
            .await
            .map_err(failure::of_write)
    }

    async fn has_note(&self, id: &str, marker: &str) -> BoardResult<bool> {
        Ok(self.own_comment(&self.issue(id).await?.1, marker).await?.is_some())
    }
}
