//! The operator's tools and their arguments.

use crate::base::mcp::ToolSpec;
use crate::work::agent::mail;
use crate::work::tools::arguments::{self, Text};
use crate::work::tools::{propose, recall};

const fn optional(name: &'static str, about: &'static str) -> Text {
    Text { name, about, limit: 200, required: false }
}

pub const ORG: Text = optional("org", "The org's name; needed if there are several.");
pub const REPO: Text = optional("repo", "Favour this repository.");
pub const RUN: Text =
    Text { required: true, ..optional("run", "A run's id or the start of it, a task's id, or `last`.") };
pub const JOB: Text = Text { required: true, ..optional("name", "A name from `list_jobs`.") };
pub const ONLY_ORG: Text = optional("org", "Only this org.");
pub const TO: Text = Text { required: true, ..optional("to", "An agent's name, or a running task's id.") };
pub const SUBJECT: Text = Text { limit: mail::SUBJECT_LIMIT, ..optional("subject", "One line.") };
pub const BODY: Text = Text { name: "body", about: "The message.", limit: mail::BODY_LIMIT, required: true };
const SINCE: Text = optional("since", "Started then or later: today, yesterday, 12h, 7d or 2027-01-04.");
const UNTIL: Text = optional("until", "Started before then; a day is included whole.");
const OUTCOME: Text = optional(
    "outcome",
    "Any of done, flagged, failed, interrupted, paused, waiting, cancelled and live, separated by commas.",
);
const KIND: Text = optional("kind", "task, job or agent.");
const LIMIT: Text = optional("limit", "How many runs; 30 by default.");
const BY: Text = optional("by", "What to group by: day (the default), org, repo, task, job or model.");

#[derive(Clone, Copy)]
pub enum Action {
    Status,
    Runs,
    ShowRun,
    Cost,
    Recall,
    ProposeTask,
    SendMessage,
    ListJobs,
    DescribeJob,
    RunJob,
}

pub struct ToolDefinition {
    pub name: &'static str,
    pub action: Action,
    pub arguments: &'static [&'static Text],
    description: &'static str,
}

pub const TOOLS: &[ToolDefinition] = &[
    ToolDefinition {
        name: "status",
        action: Action::Status,
        arguments: &[],
        description: "The worker's state: what runs, what waits and why, what needs a person, and the spend.",
    },
    ToolDefinition {
        name: "runs",
        action: Action::Runs,
        arguments: &[&ONLY_ORG, &SINCE, &UNTIL, &OUTCOME, &KIND, &LIMIT],
        description: "List runs, newest first.",
    },
    ToolDefinition {
        name: "show_run",
        action: Action::ShowRun,
        arguments: &[&RUN],
        description: "One run in full, with its report.",
    },
    ToolDefinition {
        name: "cost",
        action: Action::Cost,
        arguments: &[&BY, &ONLY_ORG, &SINCE, &UNTIL],
        description: "Sum what runs cost, at list price.",
    },
    ToolDefinition {
        name: "recall",
        action: Action::Recall,
        arguments: &[&recall::QUERY, &ORG, &REPO],
        description: "Search an org's memory by keyword: journal entries, notes, knowledge and finished tasks.",
    },
    ToolDefinition {
        name: "propose_task",
        action: Action::ProposeTask,
        arguments: &[&propose::KEY, &propose::TITLE, &propose::BODY, &ORG],
        description: "File a task on the board. It does not start until a person sets it to Ready there.",
    },
    ToolDefinition {
        name: "send_message",
        action: Action::SendMessage,
        arguments: &[&TO, &SUBJECT, &BODY],
        description: "Mail a standing agent or a running task. An idle agent starts a turn. Mail approves nothing.",
    },
    ToolDefinition {
        name: "list_jobs",
        action: Action::ListJobs,
        arguments: &[],
        description: "List the scheduled jobs, with their next time and last result.",
    },
    ToolDefinition {
        name: "describe_job",
        action: Action::DescribeJob,
        arguments: &[&JOB],
        description: "What a job does, where, and with which rights.",
    },
    ToolDefinition {
        name: "run_job",
        action: Action::RunJob,
        arguments: &[&JOB, &ONLY_ORG],
        description: "Run a job now, as its file defines it. Waits up to 45 seconds; a longer job goes on, and `runs` shows it.",
    },
];

impl ToolDefinition {
    pub fn spec(&self) -> ToolSpec {
        let mut schema = arguments::schema(self.arguments);
        schema["additionalProperties"] = false.into();
        let read_only = !matches!(self.action, Action::ProposeTask | Action::SendMessage | Action::RunJob);
        ToolSpec { name: self.name, description: self.description, schema, read_only }
    }
}
