//! `doctor`'s checks of the key, the workspace, the team and its states.

use async_trait::async_trait;
use serde_json::json;

use super::board::LinearBoard;
use super::failure::{Failure, HOW_TO_FIX_KEY, Outcome};
use super::queries;
use super::team::Team;
use crate::config::finding::Finding;
use crate::config::schema::Stage;
use crate::services::board::{BoardError, Inspect};

#[async_trait]
impl Inspect for LinearBoard {
    async fn inspect(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        match self.check(&mut findings).await {
            Err(Failure::Key(cause)) => findings.push(Finding::fail("token", cause, HOW_TO_FIX_KEY)),
            Err(failure) => findings.push(BoardError::from(failure).finding("tracker")),
            Ok(()) => {}
        }
        findings
    }
}

impl LinearBoard {
    async fn check(&self, findings: &mut Vec<Finding>) -> Outcome<()> {
        let data = self.client.read(queries::TEAM, &json!({"team": self.place.team})).await?;
        let name = data["viewer"]["name"].as_str().unwrap_or_default();
        findings.push(Finding::ok(
            "token",
            format!("Linear knows it as {name}; only a write shows if it may write"),
        ));
        if data["viewer"]["guest"] == true {
            let detail = "it is a guest's, so that guest can release tasks";
            findings.push(Finding::warn("token", detail, "use a member's key"));
        }
        let team = Team::read(&data, &self.place, &self.schema)?;
        findings.push(Finding::ok(
            "tracker",
            format!("the team {} of {}", self.place.team, self.place.workspace),
        ));
        let mut bound = Vec::new();
        for stage in Stage::ALL {
            match team
                .required(stage, &self.schema)
                .map_err(|problem| Finding::of_problem("stages", &problem))
            {
                Ok(state) => bound.push(format!("{}: {}", stage.key(), state.name)),
                Err(missing) if Stage::REQUIRED.contains(&stage) => findings.push(missing),
                Err(_)
                    if stage == Stage::Blocked && self.schema.stages.name(stage) == stage.default_name() => {}
                Err(missing) => findings.push(missing.as_warning()),
            }
        }
        findings.push(Finding::ok("stages", bound.join(", ")));
        if self.has_guests(&team).await? {
            let detail =
                "the team has guests, so an issue that gets to Ready in its first 3 minutes may have to wait";
            findings.push(Finding::warn("tracker", detail, "release an issue when it is over 3 minutes old"));
        }
        Ok(())
    }
}
