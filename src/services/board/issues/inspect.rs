//! `doctor`'s checks of the token, the repositories and their labels.

use async_trait::async_trait;

use super::board::IssueBoard;
use crate::config::finding::Finding;
use crate::config::schema::Stage;
use crate::services::board::{BoardError, BoardResult, Inspect};
use crate::services::forge::Filter;

impl IssueBoard {
    async fn inspect_project(&self, project: &str, login: &str, found: &mut Vec<Finding>) -> BoardResult<()> {
        let unreadable = |failure| self.unreadable(project, failure);
        let repository = self.forge.repository(project).await.map_err(unreadable)?;
        let fault = if repository.archived {
            Some((format!("{project} is archived"), "unarchive it, or take it out of `tracker`"))
        } else if repository.has_issues == Some(false) {
            Some((format!("{project} has issues switched off"), "switch them on in its settings"))
        } else if !repository.can_push() {
            Some((
                format!("{login} has no write access to {project}"),
                "give the token's account write access",
            ))
        } else {
            None
        };
        if let Some((detail, fix)) = fault {
            found.push(Finding::fail("tracker", detail, fix));
            return Ok(());
        }
        if !repository.full_name.eq_ignore_ascii_case(project) {
            let fix =
                "correct `tracker` once no task is under way, since the ids of its tasks change with it";
            found.push(Finding::warn("tracker", format!("{project} is now {}", repository.full_name), fix));
        }
        self.read_labels(project).await?;
        let ready = self.stage_label(project, Stage::Ready).await?;
        let filter = Filter { label: ready.as_ref().map(|label| &*label.name), ..Filter::default() };
        self.forge.list(project, filter).await.map_err(unreadable)?;
        self.forge.can_write(&repository.full_name, login).await?;
        found.push(Finding::ok(
            "tracker",
            format!("{login} reads the issues of {project}, and has write access"),
        ));
        if let Err(failure) = self.forge.check_rights_are_visible(&repository.full_name).await {
            let fix = "until then, an issue waits if it is unclear whether someone on it has write access";
            found.push(Finding::warn("tracker", failure.error.to_string(), fix));
        }
        for stage in Stage::REQUIRED {
            found
                .extend(self.required_label(project, stage).await.err().map(|error| error.finding("stages")));
        }
        if self.stage_label(project, Stage::Blocked).await?.is_none() {
            let [blocked, review] = [Stage::Blocked, Stage::Review].map(|stage| self.stages.name(stage));
            let detail = format!("{project} has no label `{blocked}`, so a blocked task gets `{review}`");
            found.push(Finding::warn(
                "stages",
                detail,
                "create it there, or name one under `stages.blocked`",
            ));
        }
        Ok(())
    }
}

#[async_trait]
impl Inspect for IssueBoard {
    async fn inspect(&self) -> Vec<Finding> {
        let login = match self.forge.own_login().await {
            Ok(login) => login,
            Err(failure) => return vec![BoardError::from(failure).finding("tracker")],
        };
        let mut found = Vec::new();
        for project in &self.projects {
            if let Err(error) = self.inspect_project(project, login, &mut found).await {
                found.push(error.finding("tracker"));
            }
        }
        if found.iter().all(|finding| finding.check == "tracker" && !finding.is_failure()) {
            found.push(Finding::ok("stages", "each stage has its label"));
        }
        found
    }
}
