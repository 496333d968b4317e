//! A job and its steps.

use std::path::PathBuf;
use std::time::Duration;

use super::schedule::{Rule, Schedule};
use crate::base::text::words;
use crate::config::session_settings::SessionSettings;
use crate::config::table::Read;
use crate::config::{Config, Problem, paths};
use crate::work::filing::NewTask;

/// The keys that every job takes, and no step.
pub(super) const JOB_KEYS: [&str; 9] =
    ["org", "needs", "at", "every_minutes", "cron", "once_at", "timezone", "grace", "shared"];

#[derive(Clone, Debug)]
pub struct Job {
    pub name: String,
    pub file: PathBuf,
    pub schedule: Schedule,
    pub action: Action,
    pub cwd: PathBuf,
    /// It runs once for each. Never empty.
    pub orgs: Vec<String>,
    pub timeout: Duration,
    pub needs: Vec<String>,
    pub only_if: Option<Vec<String>>,
    /// Each occurrence runs on only one of the hosts that have the job.
    pub shared: bool,
    /// The session that added this command job. Its command counts as part of that session.
    pub from_session: Option<String>,
    /// A flow's `steps`, as its file has them.
    pub entries: Vec<Entry>,
    /// Its index in the `steps` of `file`, if it is written there.
    pub step_index: Option<usize>,
}

#[derive(Clone, Debug)]
pub enum Action {
    Command {
        argv: Vec<String>,
    },
    Claude {
        prompt: String,
        settings: Box<SessionSettings>,
    },
    /// A turn of the standing agent with this name.
    Agent {
        name: String,
        prompt: String,
    },
    /// Files this card as Ready.
    Task(NewTask),
    /// A flow. The catalogue fills the list, with the steps of nested flows in their place.
    Steps(Vec<Step>),
}

#[derive(Clone, Debug)]
pub struct Step {
    /// One short line for people. Two steps may have the same.
    pub label: String,
    /// Never a flow, and without `only_if`. It has the name of the job that the step refers to, or else `FLOW/STEP`.
    pub job: Job,
    /// Every `only_if` that is asked before this step, the outermost first. A flow's own is on its first step.
    pub guards: Vec<Guard>,
}

/// An `only_if`, with the folder and the timeout of the job or step that has it.
#[derive(Clone, Debug)]
pub struct Guard {
    pub argv: Vec<String>,
    pub cwd: PathBuf,
    pub timeout: Duration,
}

/// One item of `steps`.
#[derive(Clone, Debug)]
pub enum Entry {
    Inline(Box<Step>),
    Reference { job: String, label: Option<String>, guard: Option<Guard> },
}

impl Guard {
    pub fn of(job: &Job) -> Option<Guard> {
        job.only_if.clone().map(|argv| Guard { argv, cwd: job.cwd.clone(), timeout: job.timeout })
    }
}

pub fn place(index: usize) -> String {
    format!("steps[{index}]")
}

impl Job {
    /// Where `key` stands in its file.
    pub fn place_of(&self, key: &str) -> String {
        self.step_index.map_or(key.into(), |index| format!("{}.{key}", place(index)))
    }

    /// Asked again before each run, since a symlink can change.
    pub fn check_cwd(&self, config: &Config) -> Read<()> {
        let cwd = paths::real(&self.cwd);
        let problem = |cause, fix| Err(Problem::new(&self.file, self.place_of("cwd"), cause, fix));
        if !cwd.starts_with(paths::real(&config.root)) {
            let fix = format!("name a folder under {}", config.root.display());
            return problem(format!("{} is outside `constellation_root`", cwd.display()), fix);
        }
        let mut orgs = config.orgs.iter().map(|org| &org.name);
        match orgs.find(|org| cwd.starts_with(paths::real(&config.root.join(org)))) {
            Some(owner) if self.orgs.iter().any(|org| org != owner) => {
                problem(format!("it belongs to the org `{owner}`"), format!("write `org: {owner}`"))
            }
            _ => Ok(()),
        }
    }

    pub fn kind(&self) -> &'static str {
        match self.action {
            Action::Command { .. } => "command",
            Action::Claude { .. } => "claude",
            Action::Agent { .. } => "agent",
            Action::Task(_) => "task",
            Action::Steps(_) => "steps",
        }
    }

    /// Empty unless it is a flow.
    pub fn steps(&self) -> &[Step] {
        if let Action::Steps(steps) = &self.action { steps } else { &[] }
    }

    /// What does the work: the job of each step, or else this job.
    pub fn leaves(&self) -> impl Iterator<Item = &Job> {
        let own = (!matches!(self.action, Action::Steps(_))).then_some(self);
        own.into_iter().chain(self.steps().iter().map(|step| &step.job))
    }

    /// Its leaves, less the jobs that have a file of their own.
    pub fn written_here(&self) -> impl Iterator<Item = &Job> {
        self.leaves().filter(|leaf| leaf.file == self.file)
    }

    pub fn agent(&self) -> Option<&str> {
        let Action::Agent { name, .. } = &self.action else { return None };
        Some(name)
    }

    pub fn takes_slot(&self) -> bool {
        matches!(self.action, Action::Claude { .. } | Action::Agent { .. })
    }

    /// Only a person may start such a job out of turn, since that releases a task.
    pub fn files_a_task(&self) -> bool {
        self.leaves().any(|job| matches!(job.action, Action::Task(_)))
    }

    pub fn is_one_shot(&self) -> bool {
        matches!(self.schedule.rule, Rule::Once(_))
    }

    pub fn has_schedule(&self) -> bool {
        !matches!(self.schedule.rule, Rule::Never)
    }

    /// Whether one of its own steps names that job.
    pub fn refers_to(&self, name: &str) -> bool {
        self.entries
            .iter()
            .any(|entry| matches!(entry, Entry::Reference { job, .. } if words::same(job, name)))
    }

    pub fn has_need(&self, name: &str) -> bool {
        self.needs.iter().any(|need| need == name)
    }
}
