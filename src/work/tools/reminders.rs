//! `add_reminder`, `list_reminders` and `remove_reminder`. The owner is the connection's agent.

use anyhow::Result;
use serde_json::Value;

use super::arguments::{self, Text};
use super::family::family;
use super::tool::Tool;
use crate::base::mcp::Gating;
use crate::base::text::cut;
use crate::model::Kind;
use crate::run::Caller;
use crate::work::job::{Action, Job, reminders};

const WHEN: Text = Text::required(
    "when",
    200,
    "A delay such as `90m`, a time such as `2027-01-31 09:00`, or five cron fields, at most hourly.",
);
const PROMPT: Text = Text::required("prompt", 4000, "The message that you get then.");
const NAME: Text = Text::required("name", 100, "From `list_reminders`.");

fn has_reminders(caller: &Caller) -> bool {
    caller.run.kind == Kind::Agent && caller.context.config.jobs_dir.is_some()
}

fn describe(job: &Job) -> String {
    let prompt = if let Action::Agent { prompt, .. } = &job.action { prompt } else { "" };
    format!("{} ({}): {}", job.name, job.schedule, cut::line(prompt, 500))
}

pub(super) const ADD_REMINDER: Tool = Tool {
    name: "add_reminder",
    description: "Give yourself a turn later, once or repeatedly.",
    schema: || arguments::schema(&[&WHEN, &PROMPT]),
    gating: Gating::Strict,
    suits: has_reminders,
    most_calls: u32::MAX,
    call: |caller, arguments| Box::pin(add_reminder(caller, arguments)),
};

async fn add_reminder(caller: &Caller, arguments: &Value) -> Result<String> {
    let (context, (_, own)) = (&caller.context, family(caller)?);
    let (when, prompt) = (WHEN.read(arguments)?, PROMPT.read(arguments)?);
    let listener = caller.run.listener.as_ref();
    let job =
        reminders::add(&context.config, context.store(), &own.name, when, prompt, listener, context.now())?;
    context.shared.mail.notify_one();
    Ok(format!("Set {}", describe(&job)))
}

pub(super) const LIST_REMINDERS: Tool = Tool {
    name: "list_reminders",
    description: "The reminders that you have set.",
    schema: || arguments::schema(&[]),
    gating: Gating::Free,
    suits: has_reminders,
    most_calls: u32::MAX,
    call: |caller, arguments| Box::pin(list_reminders(caller, arguments)),
};

async fn list_reminders(caller: &Caller, _: &Value) -> Result<String> {
    let own = reminders::list(&caller.context.config, &family(caller)?.1.name);
    let lines: Vec<_> = own.iter().map(|job| describe(job)).collect();
    Ok(if lines.is_empty() { "You have no reminders.".into() } else { lines.join("\n") })
}

pub(super) const REMOVE_REMINDER: Tool = Tool {
    name: "remove_reminder",
    description: "Remove one of your reminders.",
    schema: || arguments::schema(&[&NAME]),
    gating: Gating::Ask,
    suits: has_reminders,
    most_calls: u32::MAX,
    call: |caller, arguments| Box::pin(remove_reminder(caller, arguments)),
};

async fn remove_reminder(caller: &Caller, arguments: &Value) -> Result<String> {
    reminders::remove(&caller.context.config, &family(caller)?.1.name, NAME.read(arguments)?)?;
    caller.context.shared.mail.notify_one();
    Ok("Removed.".into())
}
