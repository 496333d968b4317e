//! `add_reminder`, `list_reminders` and `remove_reminder`. The owner is the connection's agent.

use anyhow::Result;
use async_trait::async_trait;
use serde_json::Value;

use super::arguments::{self, Text};
use super::family::family;
use super::tool::Tool;
use crate::base::mcp::{Gating, ToolSpec};
use crate::base::text::cut;
use crate::model::Kind;
use crate::run::Caller;
use crate::work::job::{Action, Job, reminders};

const WHEN: Text = Text {
    name: "when",
    about: "A delay such as `90m`, a time such as `2027-01-31 09:00`, or five cron fields, at most hourly.",
    limit: 200,
    required: true,
};
const PROMPT: Text = Text { name: "prompt", about: "What you are told then.", limit: 4000, required: true };
const NAME: Text = Text { name: "name", about: "From `list_reminders`.", limit: 100, required: true };

pub struct AddReminder;
pub struct ListReminders;
pub struct RemoveReminder;

fn has_reminders(caller: &Caller) -> bool {
    caller.run.kind == Kind::Agent && caller.context.config.jobs_dir.is_some()
}

fn describe(job: &Job) -> String {
    let prompt = if let Action::Agent { prompt, .. } = &job.action { prompt } else { "" };
    format!("{} ({}): {}", job.name, job.schedule, cut::line(prompt, 500))
}

#[async_trait]
impl Tool for AddReminder {
    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: "add_reminder",
            description: "Give yourself a turn later, once or repeatedly.",
            schema: arguments::schema(&[&WHEN, &PROMPT]),
            read_only: false,
        }
    }

    fn suits(&self, caller: &Caller) -> bool {
        has_reminders(caller)
    }

    async fn call(&self, caller: &Caller, arguments: &Value) -> Result<String> {
        let (context, (_, own)) = (&caller.context, family(caller)?);
        let (when, prompt) = (WHEN.read(arguments)?, PROMPT.read(arguments)?);
        let job = reminders::add(&context.config, context.store(), &own.name, when, prompt, context.now())?;
        context.shared.mail.notify_one();
        Ok(format!("Set {}", describe(&job)))
    }
}

#[async_trait]
impl Tool for ListReminders {
    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: "list_reminders",
            description: "The reminders that you have set.",
            schema: arguments::schema(&[]),
            read_only: true,
        }
    }

    fn suits(&self, caller: &Caller) -> bool {
        has_reminders(caller)
    }

    async fn call(&self, caller: &Caller, _: &Value) -> Result<String> {
        let own = reminders::list(&caller.context.config, &family(caller)?.1.name);
        let lines: Vec<_> = own.iter().map(|job| describe(job)).collect();
        Ok(if lines.is_empty() { "You have no reminders.".into() } else { lines.join("\n") })
    }
}

#[async_trait]
impl Tool for RemoveReminder {
    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: "remove_reminder",
            description: "Remove one of your reminders.",
            schema: arguments::schema(&[&NAME]),
            read_only: false,
        }
    }

    fn suits(&self, caller: &Caller) -> bool {
        has_reminders(caller)
    }

    fn gating(&self) -> Gating {
        Gating::Ask
    }

    async fn call(&self, caller: &Caller, arguments: &Value) -> Result<String> {
        reminders::remove(&caller.context.config, &family(caller)?.1.name, NAME.read(arguments)?)?;
        caller.context.shared.mail.notify_one();
        Ok("Removed.".into())
    }
}
