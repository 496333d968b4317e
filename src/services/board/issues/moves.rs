//! Changing an issue's stage. The first write decides the stage, and the later ones take old labels off.

use super::board::IssueBoard;
use super::release::{IssueState, NO_COPY, Source};
use super::{failure, stage};
use crate::config::schema::Stage;
use crate::services::board::{BoardError, BoardResult};
use crate::services::forge::{Issue, Label};

impl IssueBoard {
    pub(super) async fn move_to(&self, id: &str, to: Stage) -> BoardResult<()> {
        let (key, mut issue) = self.issue(id).await?;
        self.cards.forget(&self.ids.id(&key));
        let label = match to {
            Stage::Unreleased | Stage::Done => None,
            _ => Some(self.required_label(&key.project, to).await?),
        };
        if matches!(to, Stage::Ready | Stage::InProgress) {
            self.secure_text(&issue, to).await?;
        }
        let is_closed = !issue.is_open();
        if is_closed || to == Stage::Unreleased {
            self.remove_stage_labels(&issue, None).await?;
            issue.labels.clear();
        }
        if let Some(label) = label {
            // A label that is there already would not count as the newest, nor as a release.
            let held = stage::labels(&self.stages, &issue);
            if held.len() > 1 && held.iter().any(|(stage, _)| *stage == to) {
                self.remove_label(&issue, &label).await?;
            }
            self.add_labels(&key.project, &issue, &[label]).await?;
        }
        if is_closed != (to == Stage::Done) {
            self.forge.set_open(&issue, is_closed).await.map_err(failure::of_write)?;
        }
        self.remove_stage_labels(&issue, Some(to)).await.map_err(failure::half_done)
    }

    /// The worker's own label must never release what an outsider wrote after the release.
    async fn secure_text(&self, issue: &Issue, to: Stage) -> BoardResult<()> {
        let IssueState { stage, text, unreleased } = self.state_of(issue).await?;
        if let Some(cause) = unreleased.filter(|_| to == Stage::InProgress) {
            return Err(BoardError::Gone(format!("{} is not released: {cause}", issue.url)));
        }
        match text {
            Some(text) if matches!(text.source, Source::Unedited(_)) => self.keep_copy(issue, &text).await,
            Some(_) => Ok(()),
            // Only a person's command releases an issue that has no stage.
            None if (stage, to) == (Stage::Unreleased, Stage::Ready) => Ok(()),
            None => Err(BoardError::Refused(format!("{} is not moved: {NO_COPY}", issue.url))),
        }
    }

    pub(super) async fn remove_stage_labels(&self, issue: &Issue, except: Option<Stage>) -> BoardResult<()> {
        for (_, label) in stage::labels(&self.stages, issue).into_iter().filter(|held| Some(held.0) != except)
        {
            self.remove_label(issue, label).await?;
        }
        Ok(())
    }

    pub(super) async fn remove_label(&self, issue: &Issue, label: &Label) -> BoardResult<()> {
        self.forge.remove_label(issue, label).await.map_err(failure::of_write)
    }
}
