//! The team's workflow states, and which stage each one is.

use serde::Deserialize;
use serde_json::Value;

use super::client::{Page, part};
use super::failure::Outcome;
use crate::base::sort;
use crate::base::text::words;
use crate::config::Problem;
use crate::config::schema::{LinearTeam, Schema, Stage};
use crate::services::board::BoardError;

/// The types of state in which an issue blocks nothing.
pub const CLOSED: [&str; 3] = ["completed", "canceled", "duplicate"];

#[derive(Clone, Deserialize)]
pub struct State {
    pub id: String,
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(default)]
    position: f64,
}

pub struct Team {
    pub id: String,
    /// In the team's own order.
    states: Vec<State>,
    stages: Vec<(Stage, State)>,
}

#[derive(Deserialize)]
struct Found {
    id: String,
    states: Page<State>,
}

impl Team {
    /// From an answer that has the workspace and the team.
    pub fn read(data: &Value, place: &LinearTeam, schema: &Schema) -> Outcome<Team> {
        let problem =
            |cause: String, fix: &str| BoardError::Schema(Problem::new(&schema.file, "tracker", cause, fix));
        let workspace: String = part(data, "/organization/urlKey")?;
        if !workspace.eq_ignore_ascii_case(&place.workspace) {
            let cause =
                format!("the Linear key is for the workspace `{workspace}`, not `{}`", place.workspace);
            return Err(
                problem(cause, "use a key that was made in that workspace, or correct the link").into()
            );
        }
        let Some(Found { id, states }) = part::<Vec<Found>>(data, "/teams/nodes")?.pop() else {
            let cause =
                format!("the workspace `{workspace}` has no team `{}` that the key can see", place.team);
            return Err(problem(cause, "correct the link, or give the key access to the team").into());
        };
        let mut states = states.nodes;
        sort::by(&mut states, |a, b| a.position.total_cmp(&b.position));
        let bound = |stage| Some((stage, state_for(stage, &states, schema)?.clone()));
        Ok(Team { id, stages: Stage::ALL.into_iter().filter_map(bound).collect(), states })
    }

    pub fn state(&self, stage: Stage) -> Option<&State> {
        self.stages.iter().find(|(bound, _)| *bound == stage).map(|(_, state)| state)
    }

    pub fn required(&self, stage: Stage, schema: &Schema) -> Result<&State, Problem> {
        self.state(stage).ok_or_else(|| {
            let names: Vec<_> = self.states.iter().map(|state| format!("`{}`", state.name)).collect();
            let cause = format!(
                "the team has no state `{}` (it has: {})",
                schema.stages.name(stage),
                names.join(", ")
            );
            let fix = "add it to the team's issue statuses in Linear, or name the right one here";
            Problem::new(&schema.file, format!("stages.{}", stage.key()), cause, fix)
        })
    }

    pub fn stage_of_id(&self, state_id: &str) -> Option<Stage> {
        self.stages.iter().find(|(_, state)| state.id == state_id).map(|(stage, _)| *stage)
    }

    /// Another team's state is Done or nothing.
    pub fn stage_of(&self, state: &State) -> Option<Stage> {
        self.stage_of_id(&state.id).or(CLOSED.contains(&state.kind.as_str()).then_some(Stage::Done))
    }

    /// Where a new issue is safe from being worked.
    pub fn resting_state(&self) -> Option<&State> {
        self.state(Stage::Unreleased)
            .or_else(|| self.states.iter().find(|state| self.stage_of(state).is_none()))
    }
}

/// A stage that keeps its default name also fits Linear's stock state for it. Ready is never guessed.
fn state_for<'a>(stage: Stage, states: &'a [State], schema: &Schema) -> Option<&'a State> {
    let name = schema.stages.name(stage);
    let is_stock = |state: &&State| {
        let fits = match stage {
            Stage::Unreleased => state.kind == "backlog",
            Stage::Review => words::same(&state.name, "In Review"),
            Stage::Done => state.kind == "completed",
            Stage::Ready | Stage::InProgress | Stage::Blocked => false,
        };
        fits && name == stage.default_name() && schema.stages.of(&state.name).is_none()
    };
    states.iter().find(|state| words::same(&state.name, name)).or_else(|| states.iter().find(is_stock))
}
