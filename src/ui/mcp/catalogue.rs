//! The operator's tools and their arguments.

use strum::{EnumString, IntoStaticStr, VariantArray};

use crate::base::mcp::ToolSpec;
use crate::work::agent::mail;
use crate::work::filing;
use crate::work::tools::arguments::{self, List, Text};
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
pub const TASK_BODY: Text =
    Text { limit: filing::BODY_LIMIT, ..optional("body", "The instruction, in Markdown.") };
pub const PROJECT: Text =
    optional("project", "The project's name, id or link; by default the one that leads to the repositories.");
pub const PRIORITY: Text = optional("priority", "A number; lower goes first.");
pub const REPOS: List = List { name: "repos", about: "Repositories to work in." };
pub const BLOCKED_BY: List =
    List { name: "blocked_by", about: "Ids or links of tasks that must be done first." };
const SINCE: Text = optional("since", "Started then or later: today, yesterday, 12h, 7d or 2027-01-04.");
const UNTIL: Text = optional("until", "Started before then; a day is included whole.");
const OUTCOME: Text = optional(
    "outcome",
    "Any of done, flagged, failed, interrupted, paused, waiting, cancelled and live, separated by commas.",
);
const KIND: Text = optional("kind", "task, job or agent.");
const LIMIT: Text = optional("limit", "How many runs; 30 by default.");
const CARDS: Text = optional("limit", "How many cards; 30 by default.");
const BY: Text =
    optional("by", "What to group by: day (the default), org, repo, task, job, agent, model or runner.");

#[derive(Clone, Copy, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Tool {
    Status,
    Review,
    Runs,
    ShowRun,
    Cost,
    Recall,
    AddTask,
    ProposeTask,
    SendMessage,
    ListJobs,
    DescribeJob,
    RunJob,
}

impl Tool {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn arguments(self) -> &'static [&'static Text] {
        match self {
            Tool::Review => &[&ONLY_ORG, &CARDS],
            Tool::Runs => &[&ONLY_ORG, &SINCE, &UNTIL, &OUTCOME, &KIND, &LIMIT],
            Tool::ShowRun => &[&RUN],
            Tool::Cost => &[&BY, &ONLY_ORG, &SINCE, &UNTIL],
            Tool::Recall => &[&recall::QUERY, &ORG, &REPO],
            Tool::AddTask => &[&propose::TITLE, &TASK_BODY, &PROJECT, &PRIORITY, &ORG],
            Tool::ProposeTask => &[&propose::KEY, &propose::TITLE, &propose::BODY, &ORG],
            Tool::SendMessage => &[&TO, &SUBJECT, &BODY],
            Tool::DescribeJob => &[&JOB],
            Tool::RunJob => &[&JOB, &ONLY_ORG],
            Tool::Status | Tool::ListJobs => &[],
        }
    }

    pub fn lists(self) -> &'static [&'static List] {
        match self {
            Tool::AddTask => &[&REPOS, &BLOCKED_BY],
            Tool::ProposeTask => &[&REPOS, &propose::BLOCKED_BY],
            _ => &[],
        }
    }

    pub fn spec(&self) -> ToolSpec {
        let description = match self {
            Tool::Status => {
                "The worker's state: what runs, what waits and why, what needs a person, and the spend."
            }
            Tool::Review => {
                "List the cards that wait for a person's verdict, with their check, changes, conflicts and cost. What needs care comes first."
            }
            Tool::Runs => "List runs, newest first.",
            Tool::ShowRun => "One run in full, with its report.",
            Tool::Cost => "Sum what runs cost, at list price.",
            Tool::Recall => {
                "Search an org's memory by keyword: journal entries, notes, knowledge and finished tasks."
            }
            Tool::AddTask => {
                "File a new task, with `repos` or `project`, and get its id. It does not start until a person releases it."
            }
            Tool::ProposeTask => {
                "File a task on the board. It does not start until a person sets it to Ready there."
            }
            Tool::SendMessage => {
                "Mail a standing agent or a running task. An idle agent starts a turn. Mail approves nothing."
            }
            Tool::ListJobs => "List the scheduled jobs, with their next time and last result.",
            Tool::DescribeJob => "What a job does, where, and with which rights.",
            Tool::RunJob => {
                "Run a job now, as its file defines it. Waits up to 45 seconds; a longer job goes on, and `runs` shows it."
            }
        };
        let mut schema = arguments::with_lists(arguments::schema(self.arguments()), self.lists());
        schema["additionalProperties"] = false.into();
        let read_only = !matches!(self, Tool::AddTask | Tool::ProposeTask | Tool::SendMessage | Tool::RunJob);
        ToolSpec { name: self.name(), description, schema, read_only }
    }
}
