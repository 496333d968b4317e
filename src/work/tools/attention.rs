//! `request_attention {key, title, body, expires_in}` and `resolve_attention {key}`

use std::time::Duration;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::arguments::{self, Text};
use super::tool::Tool;
use crate::base::mcp::Gating;
use crate::base::text::{cut, fence};
use crate::model::Role;
use crate::run::Caller;
use crate::run::attention::questions::{self, Question};

const KEY: Text = Text::required("key", 128, "Names the question: letters, digits and `._:-`.");
const TITLE: Text = Text::required("title", 120, "The question.");
const BODY: Text = Text {
    name: "body",
    about: "What the person needs to know, and the options.",
    limit: 1000,
    required: false,
};
const DEFAULT_EXPIRY: u64 = 86_400;
const LONGEST_EXPIRY: u64 = 604_800;
const MOST_PER_RUN: u32 = 20;

/// A child asks its parent.
fn is_root(caller: &Caller) -> bool {
    matches!(caller.run.role, None | Some(Role::Home | Role::Root))
}

fn key(arguments: &Value) -> Result<&str> {
    let key = KEY.read(arguments)?;
    if !key.chars().all(|c| c.is_ascii_alphanumeric() || "._:-".contains(c)) {
        bail!("`key` may hold only letters, digits and `._:-`");
    }
    Ok(key)
}

fn expiry(arguments: &Value) -> Result<Duration> {
    let seconds = match &arguments["expires_in"] {
        Value::Null => Some(DEFAULT_EXPIRY),
        Value::String(digits) => digits.trim().parse().ok(),
        number => number.as_u64(),
    };
    match seconds {
        Some(seconds @ 1..=LONGEST_EXPIRY) => Ok(Duration::from_secs(seconds)),
        _ => bail!("`expires_in` must be a whole number of seconds from 1 to {LONGEST_EXPIRY}"),
    }
}

fn question_schema() -> Value {
    let mut schema = arguments::schema(&[&KEY, &TITLE, &BODY]);
    schema["properties"]["expires_in"] =
        json!({"type": "integer", "description": "Seconds, up to 604800; a day by default."});
    schema
}

pub(super) const REQUEST_ATTENTION: Tool = Tool {
    name: "request_attention",
    description: "Ask a person something that you cannot decide. Then end your turn: the session resumes with the answer.",
    schema: question_schema,
    gating: Gating::Strict,
    suits: is_root,
    most_calls: MOST_PER_RUN,
    call: |caller, arguments| Box::pin(request_attention(caller, arguments)),
};

async fn request_attention(Caller { context, run, .. }: &Caller, arguments: &Value) -> Result<String> {
    let title = cut::line(TITLE.read(arguments)?, TITLE.limit);
    let question = Question {
        key: key(arguments)?,
        title: &title,
        body: BODY.read(arguments)?,
        expires_in: expiry(arguments)?,
    };
    let (request, is_new) = context.store().write(|db| questions::ask(db, run, &question, context.now()))?;
    Ok(match (request.answer(), request.closed_at) {
        _ if is_new => {
            "Asked. Finish what does not depend on the answer, write the journal, and end your turn.".into()
        }
        (Some(answer), _) => format!("This key was answered already:\n{}", fence::inert(answer)),
        (None, None) => {
            "This key is open already, and stays as it was asked. End your turn to wait for the answer."
                .into()
        }
        (None, Some(_)) => {
            format!("This key is {} and does not reopen. That is not an approval.", request.state())
        }
    })
}

pub(super) const RESOLVE_ATTENTION: Tool = Tool {
    name: "resolve_attention",
    description: "Withdraw a question of yours that no longer needs an answer.",
    schema: || arguments::schema(&[&KEY]),
    gating: Gating::Strict,
    suits: is_root,
    most_calls: u32::MAX,
    call: |caller, arguments| Box::pin(resolve_attention(caller, arguments)),
};

async fn resolve_attention(Caller { context, run, .. }: &Caller, arguments: &Value) -> Result<String> {
    let key = key(arguments)?;
    match context.store().write(|db| questions::withdraw(db, run, key, context.now()))? {
        None => bail!("you have asked no question with this key"),
        Some(request) if request.closed_at.is_some() => Ok(format!("It is {} already.", request.state())),
        Some(_) => Ok("Withdrawn.".into()),
    }
}
