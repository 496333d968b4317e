//! `list_agents`, `send_message`, `spawn_subagent` and `start_session`. The sender is the connection's run.

use anyhow::{Context as _, Result, bail};
use async_trait::async_trait;
use serde_json::Value;

use super::arguments::{self, Text};
use super::tool::Tool;
use crate::base::mcp::ToolSpec;
use crate::model::{Kind, Role};
use crate::run::Caller;
use crate::store::Db;
use crate::work::agent::mail::{self, Sent};
use crate::work::agent::{Agent, Roster, delegation};

const TO: Text =
    Text { name: "to", about: "An agent's name, from `list_agents`.", limit: 200, required: true };
const SUBJECT: Text =
    Text { name: "subject", about: "One line.", limit: mail::SUBJECT_LIMIT, required: true };
const BODY: Text = Text { name: "body", about: "The message.", limit: mail::BODY_LIMIT, required: true };
const PROMPT: Text =
    Text { name: "prompt", about: "The whole task; it sees nothing else.", limit: 50_000, required: true };
const NAME: Text = Text { name: "name", about: "Letters, digits and `._-`.", limit: 64, required: true };
const TASK: Text = Text { name: "task", about: "What it is to do.", limit: mail::BODY_LIMIT, required: true };
const CWD: Text = Text { name: "cwd", about: "A folder of the org.", limit: 1000, required: false };
const MAIL_PER_TURN: u32 = 20;
const SESSIONS_PER_RUN: u32 = 5;

pub struct ListAgents;
pub struct SendMessage;
pub struct SpawnSubagent;
pub struct StartSession;

/// The roster as it is now, and the caller in it.
pub(super) fn family(Caller { context, run, .. }: &Caller) -> Result<(Roster, Agent)> {
    let roster = context.store().read(|db| Roster::load(&context.config, db))?;
    match roster.get(&run.subject).filter(|agent| agent.org == run.org).cloned() {
        Some(agent) => Ok((roster, agent)),
        None => bail!("you are no longer on the roster"),
    }
}

fn post(Caller { context, .. }: &Caller, send: impl FnOnce(&Db) -> Result<Sent>) -> Result<String> {
    let sent = context.store().write(send)?;
    context.shared.mail.notify_one();
    match sent {
        Sent::Delivered => Ok("Sent. Any reply comes as mail; do not wait for it.".into()),
        Sent::TooManyHops => bail!(
            "not sent: this exchange has reached the limit on hops, and the operator is told. Do not retry."
        ),
    }
}

#[async_trait]
impl Tool for ListAgents {
    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: "list_agents",
            description: "The agents that you can write to.",
            schema: arguments::schema(&[]),
            read_only: true,
        }
    }

    fn suits(&self, caller: &Caller) -> bool {
        caller.run.kind == Kind::Agent
    }

    async fn call(&self, caller: &Caller, _: &Value) -> Result<String> {
        let (roster, own) = family(caller)?;
        let lines: Vec<_> = roster
            .reachable(&own)
            .map(|(agent, relation)| format!("{} ({relation}) {}", agent.name, agent.role))
            .collect();
        Ok(if lines.is_empty() { "You can reach nobody.".into() } else { lines.join("\n") })
    }
}

#[async_trait]
impl Tool for SendMessage {
    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: "send_message",
            description: "Write to your parent, a child or a sibling. It starts a turn of theirs, so write only what needs them.",
            schema: arguments::schema(&[&TO, &SUBJECT, &BODY]),
            read_only: false,
        }
    }

    fn suits(&self, caller: &Caller) -> bool {
        caller.run.kind == Kind::Agent
    }

    fn most_calls(&self) -> u32 {
        MAIL_PER_TURN
    }

    async fn call(&self, caller: &Caller, arguments: &Value) -> Result<String> {
        let (roster, own) = family(caller)?;
        let to = mail::recipient(&roster, &own, TO.read(arguments)?)?;
        let (subject, body) = (SUBJECT.read(arguments)?, BODY.read(arguments)?);
        post(caller, |db| mail::from_agent(db, &own, to, subject, body, caller.context.now()))
    }
}

fn depth_of_child(caller: &Caller) -> Option<u32> {
    caller.run.role?.depth_of_child()
}

#[async_trait]
impl Tool for SpawnSubagent {
    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: "spawn_subagent",
            description: "Run a one-off session with your own rights, wait for it, and get its answer.",
            schema: arguments::schema(&[&PROMPT]),
            read_only: false,
        }
    }

    fn suits(&self, caller: &Caller) -> bool {
        depth_of_child(caller).is_some()
    }

    fn most_calls(&self) -> u32 {
        SESSIONS_PER_RUN
    }

    async fn call(&self, caller: &Caller, arguments: &Value) -> Result<String> {
        let depth = depth_of_child(caller).context("this session may start no subagent")?;
        delegation::spawn(&caller.context, &caller.handle, &family(caller)?.1, depth, PROMPT.read(arguments)?)
            .await
    }
}

#[async_trait]
impl Tool for StartSession {
    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: "start_session",
            description: "Open a new agent beside you, with your own rights, and mail it a task. It replies by mail.",
            schema: arguments::schema(&[&NAME, &TASK, &CWD]),
            read_only: false,
        }
    }

    fn suits(&self, caller: &Caller) -> bool {
        caller.run.role == Some(Role::Home)
    }

    fn most_calls(&self) -> u32 {
        SESSIONS_PER_RUN
    }

    async fn call(&self, caller: &Caller, arguments: &Value) -> Result<String> {
        let (roster, own) = family(caller)?;
        let (name, task, cwd) = (NAME.read(arguments)?, TASK.read(arguments)?, CWD.read(arguments)?);
        post(caller, |db| {
            let opened = roster.open(
                &caller.context.config,
                db,
                &own,
                name,
                Some(cwd).filter(|cwd| !cwd.is_empty()),
            )?;
            mail::from_agent(db, &own, &opened, "Your task", task, caller.context.now())
        })
    }
}
