//! The list of agents for `agents`, `status` and the dashboard. Users' scripts rely on these JSON keys.

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use crate::base::clock::Time;
use crate::base::text::cut;
use crate::config::Config;
use crate::model::{Kind, RunKey};
use crate::run::attention::questions;
use crate::store::costs::{self, By};
use crate::store::filter::Filter;
use crate::store::holder::{self, State};
use crate::store::{Db, inbox, requests, runs};
use crate::work::agent::mail::SENDER_PREFIX;
use crate::work::agent::pace::{self, Pace};
use crate::work::agent::{Agent, Roster};

const MOST_HEADINGS: usize = 5;

#[derive(Serialize)]
pub struct Listed {
    pub name: String,
    pub role: String,
    pub org: String,
    pub parent: Option<String>,
    pub home: bool,
    pub file: PathBuf,
    pub state: &'static str,
    pub unread: usize,
    /// The first lines of the oldest unread messages.
    pub mail: Vec<String>,
    pub last_turn: Option<Time>,
    pub run_id: Option<String>,
    pub cost_usd: f64,
    /// The runs that `cost_usd` lacks.
    pub unpriced_runs: u64,
}

/// Returns the agents, and the problems of unusable agent files. Costs count from `since`.
pub fn all(config: &Config, db: &Db, since: Option<Time>, now: Time) -> Result<(Vec<Listed>, Vec<String>)> {
    let Roster { agents, problems } = Roster::load(config, db)?;
    let problems = problems.iter().map(ToString::to_string).collect();
    if agents.is_empty() {
        return Ok((Vec::new(), problems));
    }
    let is_down = holder::find(db, &config.state_dir)?.state == State::Down;
    let live = if is_down { Vec::new() } else { runs::live(db)? };
    let costs = costs::sum(db, By::Agent, &Filter { since, ..Filter::default() })?;
    let row = |Agent { name, role, org, parent, is_home, file, .. }| {
        let mail = inbox::unread(db, &inbox::mailbox(&name))?;
        let turns = runs::latest_turns(db, &name, pace::TURNS_PER_HOUR)?;
        let state = if live
            .iter()
            .any(|run| matches!(run.kind, Kind::Agent | Kind::Subagent) && run.subject == name)
        {
            "running"
        } else if !mail.is_empty() {
            if pace::next_turn(&turns, now) == Pace::Now { "queued" } else { "held" }
        } else if requests::open_in(db, &questions::scope(&RunKey::new(&org, Kind::Agent, &name)))?.is_empty()
        {
            "idle"
        } else {
            "waiting"
        };
        Ok(Listed {
            state,
            unread: mail.len(),
            mail: mail.iter().take(MOST_HEADINGS).map(|message| heading(&message.text)).collect(),
            last_turn: turns.first().map(|run| run.started_at),
            run_id: turns.first().map(|run| run.id.clone()),
            cost_usd: costs.iter().filter(|row| row.key == name).fold(0.0, |sum, row| sum + row.cost_usd),
            unpriced_runs: costs.iter().filter(|row| row.key == name).map(|row| row.unpriced).sum(),
            home: is_home,
            name,
            role,
            org,
            parent,
            file,
        })
    };
    Ok((agents.into_iter().map(row).collect::<Result<_>>()?, problems))
}

/// The sender's line, or the text itself for an answer to a question, which has no such line.
fn heading(text: &str) -> String {
    cut::line(text.lines().find(|line| line.starts_with(SENDER_PREFIX)).unwrap_or(text), 300)
}
