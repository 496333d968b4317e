//! What a job or a step does, and the keys that say so.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::definition::{Action, JOB_KEYS};
use super::recurring;
use crate::base::text::words;
use crate::config::session_settings::SessionSettings;
use crate::config::table::{Read, Table};
use crate::config::{Config, Problem, paths};
use crate::work::agent::roster;
use crate::work::filing::NewTask;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Claude,
    Command,
    Agent,
    Task,
    Steps,
}

/// Each is valid by itself. Whether they fit together is asked once the table is known to have no misspelt key.
pub struct Keys<'a> {
    pub kind: Option<Kind>,
    pub cwd: PathBuf,
    pub only_if: Option<Vec<String>>,
    agent: Option<String>,
    task: Option<NewTask>,
    prompt: Option<&'a str>,
    argv: Option<Vec<String>>,
    settings: SessionSettings,
}

impl<'a> Keys<'a> {
    /// `cwd` and `timeout` are the defaults.
    pub fn read(table: &mut Table<'a>, config: &Config, cwd: &Path, timeout: Duration) -> Read<Self> {
        let kind = table.choice(
            "kind",
            &[
                ("claude", Kind::Claude),
                ("command", Kind::Command),
                ("agent", Kind::Agent),
                ("task", Kind::Task),
                ("steps", Kind::Steps),
            ],
        )?;
        let (agent, task) = (table.text("agent")?, recurring::read(table)?);
        let (prompt, argv) = (table.verbatim("prompt")?, table.argv("argv")?);
        let settings = SessionSettings::read(table, timeout)?;
        let cwd = table.text("cwd")?.map_or(cwd.into(), |cwd| config.root.join(paths::expand(&cwd)));
        let [argv, only_if] =
            [argv, table.argv("only_if")?].map(|argv| argv.map(|argv| located(argv, &cwd, table.file())));
        Ok(Keys { kind, cwd, only_if, agent, task, prompt, argv, settings })
    }

    pub fn timeout(&self) -> Duration {
        self.settings.timeout
    }

    /// Whether none of the keys says what to do.
    pub fn is_empty(&self) -> bool {
        self.kind.is_none()
            && self.agent.is_none()
            && self.task.is_none()
            && self.prompt.is_none()
            && self.argv.is_none()
    }

    /// For a job with `steps`.
    pub fn flow(self, table: &Table) -> Read<Action> {
        if self.kind.is_some_and(|kind| kind != Kind::Steps) {
            return Err(table.problem("kind", "there is `steps` too", "remove `kind`"));
        }
        let own = ["steps", "only_if", "cwd", "timeout", "from_session"];
        let fix = "move it into the step that it is for";
        refuse_other_keys(table, "job with `steps`", &[&JOB_KEYS[..], &own].concat(), fix)?;
        Ok(Action::Steps(Vec::new()))
    }

    /// `noun` is "job" or "step", and `common` are the keys that every kind of it takes.
    pub fn action(self, table: &Table, config: &Config, noun: &str, common: &[&str]) -> Read<Action> {
        let Keys { kind, agent, task, prompt, argv, settings, .. } = self;
        let unused = |key, kind| {
            let cause = format!("{} {noun} has no use for it", words::a(kind));
            table.problem(key, cause, "remove it, or change `kind`")
        };
        let only = |kind, own: &[&str], fix| {
            refuse_other_keys(table, &format!("{kind} {noun}"), &[common, own].concat(), fix)
        };
        let is_sandboxed = settings.sandbox.is_some();
        let kind = kind.or(task.as_ref().map(|_| Kind::Task)).or(agent.as_ref().map(|_| Kind::Agent));
        let action = match (kind, prompt, argv) {
            (Some(Kind::Task), ..) => {
                let fix = "remove it; the card runs with the settings under `tasks`";
                only("task", &["task", "only_if", "cwd", "timeout"], fix)?;
                task_action(table, task)?
            }
            _ if task.is_some() => {
                let fix = "remove it, or remove `kind`";
                return Err(table.problem("task", "it belongs to `kind: task`", fix));
            }
            (Some(Kind::Command), ..) if agent.is_some() => return Err(unused("agent", "command")),
            (Some(Kind::Claude), ..) if agent.is_some() => return Err(unused("agent", "claude")),
            (Some(Kind::Agent), prompt, _) => {
                only("agent", &["agent", "prompt"], "remove it; a turn's settings are in the agent's file")?;
                let name = agent.ok_or_else(|| table.missing("agent", "triage"))?;
                let prompt =
                    prompt.ok_or_else(|| table.missing("prompt", "Go through the night's results."))?;
                let agent = roster::read_named(config, &name).map_err(|cause| bad_agent(table, cause))?;
                Action::Agent { name: agent.name, prompt: prompt.to_string() }
            }
            (Some(Kind::Command), Some(_), Some(_)) => return Err(unused("prompt", "command")),
            (Some(Kind::Claude), Some(_), Some(_)) => return Err(unused("argv", "claude")),
            (Some(Kind::Claude) | None, Some(prompt), None) => {
                Action::Claude { prompt: prompt.to_string(), settings: Box::new(settings) }
            }
            (Some(Kind::Command) | None, None, Some(argv)) => Action::Command { argv },
            (Some(Kind::Claude), None, _) => return Err(table.missing("prompt", "Summarise the week.")),
            (Some(Kind::Command), _, None) => return Err(table.missing("argv", "[make, backup]")),
            (Some(Kind::Steps), ..) => return Err(nested(table, "kind")),
            (None, ..) => return Err(table.missing("kind", "command")),
        };
        if is_sandboxed && !matches!(action, Action::Claude { .. }) {
            let fix = "remove it; an agent takes `sandbox` in its own file";
            return Err(table.problem(
                "sandbox",
                format!("it confines only a {noun} of `kind: claude`"),
                fix,
            ));
        }
        Ok(action)
    }
}

pub fn nested(table: &Table, key: &str) -> Problem {
    table.problem(key, "a step has no steps of its own", "put them in another job, and name it with `job`")
}

/// `what` is the thing that has the keys, as in "task job". It always takes `name` and `kind`.
pub fn refuse_other_keys(table: &Table, what: &str, own: &[&str], fix: &str) -> Read<()> {
    let is_known = |key: &str| ["name", "kind"].iter().chain(own).any(|known| words::same(known, key));
    match table.entries().iter().find(|(key, _)| !is_known(key)) {
        Some((key, _)) => Err(table.problem(key, format!("{} has no use for it", words::a(what)), fix)),
        None => Ok(()),
    }
}

pub fn org_of_agent(table: &Table, config: &Config, name: &str) -> Read<String> {
    Ok(roster::read_named(config, name).map_err(|cause| bad_agent(table, cause))?.org)
}

fn bad_agent(table: &Table, cause: impl Into<String>) -> Problem {
    table.problem("agent", cause, "name a working file of `agents_dir`")
}

fn task_action(table: &Table, task: Option<NewTask>) -> Read<Action> {
    let task =
        task.ok_or_else(|| table.missing("task", "{title: Update the dependencies, repos: [site]}"))?;
    if task.repos.is_empty() && task.project.is_none() {
        let fix = "give it `repos` or `project`; `jobs add` takes `--repo`";
        return Err(table.problem("task", "it names no repository, so its card could not start", fix));
    }
    Ok(Action::Task(task))
}

/// A program given as a relative path is looked for in `cwd`, and then beside the job's file.
fn located(mut argv: Vec<String>, cwd: &Path, file: &Path) -> Vec<String> {
    if let Some(program) = argv.first_mut().filter(|program| program.contains('/')) {
        let beside = paths::beside(file, program);
        if !cwd.join(&program).exists() && beside.exists() {
            *program = paths::text(&beside);
        }
    }
    argv
}

pub fn name(table: &mut Table) -> Read<Option<String>> {
    table.parsed("name", "one line of at most 100 characters", |name| {
        (name.chars().count() <= 100 && !name.contains(char::is_control)).then(|| name.to_string())
    })
}
