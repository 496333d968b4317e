//! `list_agents`, `send_message`, `spawn_subagent` and `start_session`. The sender is the connection's run.

use anyhow::{Context as _, Result, bail};
use serde_json::Value;

use super::arguments::{self, Text};
use super::tool::Tool;
use crate::base::mcp::Gating;
use crate::model::{Kind, Role};
use crate::run::Caller;
use crate::store::Db;
use crate::work::agent::mail::{self, Sent};
use crate::work::agent::{Agent, Roster, delegation};

const TO: Text = Text::required("to", 200, "An agent's name, from `list_agents`.");
const SUBJECT: Text = Text::required("subject", mail::SUBJECT_LIMIT, "One line.");
const BODY: Text = Text::required("body", mail::BODY_LIMIT, "The message.");
const PROMPT: Text = Text::required("prompt", 50_000, "The whole task; it sees nothing else.");
const NAME: Text = Text::required("name", 64, "Letters, digits and `._-`.");
const TASK: Text = Text::required("task", mail::BODY_LIMIT, "What it is to do.");
const CWD: Text = Text { name: "cwd", about: "A folder of the org.", limit: 1000, required: false };
const MAIL_PER_TURN: u32 = 20;
const SESSIONS_PER_RUN: u32 = 5;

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
            "not sent: this exchange has reached the limit on hops, and the operator is alerted. Do not retry."
        ),
    }
}

pub(super) const LIST_AGENTS: Tool = Tool {
    name: "list_agents",
    description: "The agents that you can write to.",
    schema: || arguments::schema(&[]),
    gating: Gating::Free,
    suits: |caller| caller.run.kind == Kind::Agent,
    most_calls: u32::MAX,
    call: |caller, arguments| Box::pin(list_agents(caller, arguments)),
};

async fn list_agents(caller: &Caller, _: &Value) -> Result<String> {
    let (roster, own) = family(caller)?;
    let lines: Vec<_> = roster
        .reachable(&own)
        .map(|(agent, relation)| format!("{} ({relation}) {}", agent.name, agent.role))
        .collect();
    Ok(if lines.is_empty() { "You can reach nobody.".into() } else { lines.join("\n") })
}

pub(super) const SEND_MESSAGE: Tool = Tool {
    name: "send_message",
    description: "Write to your parent, a child or a sibling. It starts a turn of theirs, so write only what needs them.",
    schema: || arguments::schema(&[&TO, &SUBJECT, &BODY]),
    gating: Gating::Strict,
    suits: |caller| caller.run.kind == Kind::Agent,
    most_calls: MAIL_PER_TURN,
    call: |caller, arguments| Box::pin(send_message(caller, arguments)),
};

async fn send_message(caller: &Caller, arguments: &Value) -> Result<String> {
    let (roster, own) = family(caller)?;
    let to = mail::recipient(&roster, &own, TO.read(arguments)?)?;
    let (subject, body) = (SUBJECT.read(arguments)?, BODY.read(arguments)?);
    post(caller, |db| mail::from_agent(db, &own, to, subject, body, caller.context.now()))
}

fn depth_of_child(caller: &Caller) -> Option<u32> {
    caller.run.role?.depth_of_child()
}

pub(super) const SPAWN_SUBAGENT: Tool = Tool {
    name: "spawn_subagent",
    description: "Run a one-off session with your own rights, wait for it, and get its answer.",
    schema: || arguments::schema(&[&PROMPT]),
    gating: Gating::Strict,
    suits: |caller| depth_of_child(caller).is_some(),
    most_calls: SESSIONS_PER_RUN,
    call: |caller, arguments| Box::pin(spawn_subagent(caller, arguments)),
};

async fn spawn_subagent(caller: &Caller, arguments: &Value) -> Result<String> {
    let depth = depth_of_child(caller).context("this session may start no subagent")?;
    delegation::spawn(&caller.context, &caller.handle, &family(caller)?.1, depth, PROMPT.read(arguments)?)
        .await
}

pub(super) const START_SESSION: Tool = Tool {
    name: "start_session",
    description: "Open a new agent beside you, with your own rights, and mail it a task. It replies by mail.",
    schema: || arguments::schema(&[&NAME, &TASK, &CWD]),
    gating: Gating::Strict,
    suits: |caller| caller.run.role == Some(Role::Home),
    most_calls: SESSIONS_PER_RUN,
    call: |caller, arguments| Box::pin(start_session(caller, arguments)),
};

async fn start_session(caller: &Caller, arguments: &Value) -> Result<String> {
    let (roster, own) = family(caller)?;
    let (name, task, cwd) = (NAME.read(arguments)?, TASK.read(arguments)?, CWD.read(arguments)?);
    post(caller, |db| {
        let opened =
            roster.open(&caller.context.config, db, &own, name, Some(cwd).filter(|cwd| !cwd.is_empty()))?;
        mail::from_agent(db, &own, &opened, "Your task", task, caller.context.now())
    })
}
