//! The open team, and the reads that its parts share.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::client::{Client, part};
use super::failure::{Failure, Outcome};
use super::issue::{Issue, User};
use super::queries;
use super::release::{Release, Unreleased};
use super::team::Team;
use crate::base::sort;
use crate::base::text::secrets;
use crate::config::schema::{LinearTeam, Schema, Stage};
use crate::config::{Config, Org, Problem, link};
use crate::services::board::{BoardError, BoardResult};

const MOST_CHECKS: usize = 500;

pub struct LinearBoard {
    pub(super) client: Client,
    pub(super) schema: Schema,
    pub(super) place: LinearTeam,
    team: Mutex<Option<Arc<Team>>>,
    /// Oldest first. They spare a card that waits a request in every poll.
    checks: Mutex<VecDeque<ReleaseCheck>>,
}

struct ReleaseCheck {
    id: String,
    /// The time of the card's last change.
    version: String,
    /// The description that was released.
    text: Result<String, Unreleased>,
}

/// Makes no request.
pub fn open(
    config: &Config,
    org: &Org,
    schema: &Schema,
    team: &LinearTeam,
) -> Result<Arc<LinearBoard>, Problem> {
    let key = config.linear_token(org)?;
    secrets::register(key.trim());
    Ok(Arc::new(LinearBoard {
        client: Client::new(&config.linear.base_url, key.trim()),
        schema: schema.clone(),
        place: team.clone(),
        team: Mutex::default(),
        checks: Mutex::default(),
    }))
}

impl LinearBoard {
    pub(super) fn known_team(&self) -> Option<Arc<Team>> {
        self.team.lock().clone()
    }

    pub(super) async fn team(&self) -> Outcome<Arc<Team>> {
        match self.known_team() {
            Some(team) => Ok(team),
            None => self.fresh_team().await,
        }
    }

    pub(super) async fn fresh_team(&self) -> Outcome<Arc<Team>> {
        self.keep_team(&self.client.read(queries::TEAM, &json!({"team": self.place.team})).await?)
    }

    /// Even if it lacks a required state.
    pub(super) async fn team_as_it_is(&self) -> Outcome<Team> {
        let data = self.client.read(queries::TEAM, &json!({"team": self.place.team})).await?;
        Team::read(&data, &self.place, &self.schema)
    }

    pub(super) fn forget_team(&self) {
        *self.team.lock() = None;
    }

    pub(super) fn keep_team(&self, data: &Value) -> Outcome<Arc<Team>> {
        self.forget_team();
        let team = Team::read(data, &self.place, &self.schema)?;
        for stage in Stage::REQUIRED {
            team.required(stage, &self.schema).map_err(BoardError::Schema)?;
        }
        Ok(self.team.lock().insert(Arc::new(team)).clone())
    }

    /// Narrows a filter of issues to the team.
    pub(super) fn in_team(&self, mut filter: Value) -> Value {
        filter["team"] = json!({"key": {"eqIgnoreCase": self.place.team}});
        filter
    }

    /// With its whole history, oldest first. It takes an id, an identifier such as `ENG-12`, or a link.
    pub(super) async fn issue(&self, typed: &str) -> Outcome<Option<Issue>> {
        let named = link::linear_issue(typed).filter(|(workspace, _)| {
            workspace.as_ref().is_none_or(|workspace| workspace.eq_ignore_ascii_case(&self.place.workspace))
        });
        let Some(id) = link::dashed(typed).or(named.map(|(_, identifier)| identifier)) else {
            return Ok(None);
        };
        let mut issue: Issue = match self.client.read(queries::ISSUE, &json!({"id": id})).await {
            Err(Failure::Board(BoardError::Gone(_))) => return Ok(None),
            data => part(&data?, "/issue")?,
        };
        let (first, variables) = (std::mem::take(&mut issue.history), json!({"id": issue.id}));
        issue.history.nodes = self.client.rest(first, queries::HISTORY, variables, "/issue/history").await?;
        sort::by_key(&mut issue.history.nodes, |change| change.created_at);
        Ok(Some(issue))
    }

    pub(super) async fn existing(&self, id: &str) -> BoardResult<Issue> {
        let gone = || BoardError::Gone("the issue is deleted, or in a team that the key cannot see".into());
        let issue = self.issue(id).await?.filter(|issue| issue.trashed != Some(true));
        issue.ok_or_else(gone)
    }

    /// One that the worker may change: Linear would change an archived one too.
    pub(super) async fn writable(&self, id: &str) -> BoardResult<Issue> {
        let (team, issue) = (self.team().await?, self.existing(id).await?);
        if issue.is_gone() {
            Err(BoardError::Gone(format!("{} is archived", issue.identifier)))
        } else if issue.team.id != team.id {
            Err(BoardError::Gone(format!("the issue was moved to another team, as {}", issue.identifier)))
        } else {
            Ok(issue)
        }
    }

    /// Why this version of a Ready card may not be worked.
    pub(super) async fn why_not_released(&self, id: &str, version: &str) -> BoardResult<Option<Unreleased>> {
        if let Some(known) =
            self.checks.lock().iter().find(|known| known.id == id && known.version == version)
        {
            return Ok(known.text.as_ref().err().copied());
        }
        let (team, issue) = (self.team().await?, self.existing(id).await?);
        let reason = match Release::of(&issue, &team).why_not_released() {
            Some(Unreleased::Unrecorded) if !self.has_guests(&team).await? => None,
            reason => reason,
        };
        let mut checks = self.checks.lock();
        checks.retain(|known| known.id != id);
        if checks.len() >= MOST_CHECKS {
            checks.pop_front();
        }
        let text = reason.map_or_else(|| Ok(issue.text()), Err);
        checks.push_back(ReleaseCheck { id: id.into(), version: version.into(), text });
        Ok(reason)
    }

    /// The description as it was when this process last found the card released.
    pub(super) fn released_text(&self, id: &str) -> Option<String> {
        self.checks.lock().iter().find(|known| known.id == id)?.text.clone().ok()
    }

    pub(super) async fn has_guests(&self, team: &Team) -> Outcome<bool> {
        let members: Vec<User> =
            self.client.list(queries::MEMBERS, json!({"id": team.id}), "/team/members").await?;
        Ok(members.iter().any(|user| user.guest && !user.is_me))
    }
}
