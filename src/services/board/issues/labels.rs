//! The labels that a repository has.

use super::board::IssueBoard;
use super::failure;
use crate::base::text::words;
use crate::config::schema::Stage;
use crate::services::board::{BoardError, BoardResult};
use crate::services::forge::{Issue, Label};

/// The stages that are labels. Unreleased needs none, and Done is a closed issue.
pub const LABELLED: [Stage; 4] = [Stage::Ready, Stage::InProgress, Stage::Review, Stage::Blocked];
const GREY: &str = "ededed";

fn color(stage: Stage) -> &'static str {
    match stage {
        Stage::Ready => "0e8a16",
        Stage::InProgress => "fbca04",
        Stage::Review => "1d76db",
        Stage::Blocked => "d93f0b",
        Stage::Unreleased | Stage::Done => GREY,
    }
}

pub fn named<'a>(labels: &'a [Label], name: &str) -> Option<&'a Label> {
    let exact = labels.iter().find(|label| label.name == name);
    exact.or_else(|| labels.iter().find(|label| words::same(&label.name, name)))
}

impl IssueBoard {
    pub(super) async fn read_labels(&self, project: &str) -> BoardResult<Vec<Label>> {
        let labels = self.forge.labels(project).await.map_err(|failure| self.unreadable(project, failure))?;
        self.labels.put(&project.to_lowercase(), labels.clone());
        Ok(labels)
    }

    pub(super) async fn stage_label(&self, project: &str, stage: Stage) -> BoardResult<Option<Label>> {
        let name = self.stages.name(stage);
        let known = self.labels.get(&project.to_lowercase()).map(|labels| named(&labels, name).cloned());
        match known {
            Some(label) if label.is_some() || !Stage::REQUIRED.contains(&stage) => Ok(label),
            _ => Ok(named(&self.read_labels(project).await?, name).cloned()),
        }
    }

    pub(super) async fn required_label(&self, project: &str, stage: Stage) -> BoardResult<Label> {
        self.stage_label(project, stage).await?.ok_or_else(|| {
            BoardError::Schema(self.problem(
                &format!("stages.{}", stage.key()),
                format!("{project} has no label `{}`", self.stages.name(stage)),
                "create it there, or name one that it has",
            ))
        })
    }

    pub(super) async fn create_stage_label(&self, project: &str, stage: Stage) -> BoardResult<Label> {
        self.ensure_label(project, self.stages.name(stage), color(stage)).await
    }

    pub(super) async fn plain_label(&self, project: &str, name: &str) -> BoardResult<Label> {
        self.ensure_label(project, name, GREY).await
    }

    /// Gitea would make a second label of the same name, so the list is read first.
    async fn ensure_label(&self, project: &str, name: &str, color: &str) -> BoardResult<Label> {
        if let Some(label) = named(&self.read_labels(project).await?, name) {
            return Ok(label.clone());
        }
        self.labels.forget(&project.to_lowercase());
        self.forge
            .create_label(&self.present_name(project).await?, name, color)
            .await
            .map_err(failure::of_write)
    }

    /// Fails if the forge has dropped one of them.
    pub(super) async fn add_labels(&self, project: &str, issue: &Issue, labels: &[Label]) -> BoardResult<()> {
        let kept = self.forge.add_labels(issue, labels).await.map_err(failure::of_write);
        let dropped = |kept: Vec<Label>| labels.iter().find(|label| named(&kept, &label.name).is_none());
        let added = match kept.map(dropped) {
            Ok(None) => return Ok(()),
            Ok(Some(label)) => BoardError::Schema(self.problem(
                "tracker",
                format!("the forge did not put the label `{}` on {}", label.name, issue.url),
                "see that the label exists, and that the token's account has write access",
            )),
            Err(error) => error,
        };
        self.labels.forget(&project.to_lowercase());
        Err(added)
    }
}
