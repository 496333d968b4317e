//! One job file.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::recurring;
use super::schedule::{self, Rule, Schedule};
use super::steps::Step;
use crate::base::clock::{self, Tz};
use crate::base::text::words;
use crate::config::session_settings::SessionSettings;
use crate::config::table::{Read, Table};
use crate::config::{Config, Problem, paths, values, yaml};
use crate::work::agent::roster;
use crate::work::filing::NewTask;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(3600);
const SCHEDULE_KEYS: &str = "at, every_minutes, cron, once_at";
const COMMON_KEYS: [&str; 11] =
    ["name", "kind", "org", "needs", "at", "every_minutes", "cron", "once_at", "timezone", "grace", "shared"];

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

#[derive(Clone, Copy)]
enum Kind {
    Claude,
    Command,
    Agent,
    Task,
}

impl Job {
    pub fn parse(config: &Config, file: &Path, text: &str) -> Read<Job> {
        let text = yaml::keep_hashes_under(&yaml::keep_hashes(text, "prompt"), "task", &["title", "body"]);
        let node = yaml::parse(file, &text, 1)?;
        let mut table = Table::new(file, "", &node)?;
        let name = table.parsed("name", "one line of at most 100 characters", |name| {
            (name.chars().count() <= 100 && !name.contains(char::is_control)).then(|| name.to_string())
        })?;
        let (rules, zone) = rules(&mut table, config)?;
        let grace = table.delay("grace")?;
        let kind = table.choice(
            "kind",
            &[
                ("claude", Kind::Claude),
                ("command", Kind::Command),
                ("agent", Kind::Agent),
                ("task", Kind::Task),
            ],
        )?;
        let (agent, task) = (table.text("agent")?, recurring::read(&mut table)?);
        let (prompt, argv) = (table.verbatim("prompt")?, table.argv("argv")?);
        let settings = SessionSettings::read(&mut table, DEFAULT_TIMEOUT)?;
        let cwd = table.text("cwd")?.map_or(config.root.clone(), |cwd| config.root.join(paths::expand(&cwd)));
        let (mut orgs, needs, only_if) =
            (orgs(&mut table, config)?, table.list("needs")?, table.argv("only_if")?);
        let shared = table.flag("shared")?.unwrap_or(false);
        let from_session = table.text("from_session")?;
        // A misspelt key explains a missing one, so it is reported first.
        table.unknown_keys().into_iter().next().map_or(Ok(()), Err)?;

        let name = name.ok_or_else(|| table.missing("name", "nightly-report"))?;
        if shared && let Err(problem) = config.postgres_url() {
            let cause = format!("a shared job needs PostgreSQL, and {}", problem.cause);
            return Err(table.problem("shared", cause, problem.fix));
        }
        let timeout = settings.timeout;
        let unused = |key, kind| {
            table.problem(
                key,
                format!("{} job has no use for it", words::a(kind)),
                "remove it, or change `kind`",
            )
        };
        let is_sandboxed = settings.sandbox.is_some();
        let action = match (kind, prompt, argv) {
            (Some(Kind::Task), ..) => task_action(&table, task)?,
            (None, ..) if task.is_some() => task_action(&table, task)?,
            (Some(_), ..) if task.is_some() => {
                return Err(table.problem(
                    "task",
                    "it belongs to `kind: task`",
                    "remove it, or remove `kind`",
                ));
            }
            (Some(Kind::Command), ..) if agent.is_some() => return Err(unused("agent", "command")),
            (Some(Kind::Claude), ..) if agent.is_some() => return Err(unused("agent", "claude")),
            (Some(Kind::Agent), prompt, _) => agent_action(&mut table, config, agent, prompt, &mut orgs)?,
            (None, prompt, _) if agent.is_some() => {
                agent_action(&mut table, config, agent, prompt, &mut orgs)?
            }
            (Some(Kind::Command), Some(_), Some(_)) => return Err(unused("prompt", "command")),
            (Some(Kind::Claude), Some(_), Some(_)) => return Err(unused("argv", "claude")),
            (Some(Kind::Claude) | None, Some(prompt), None) => {
                Action::Claude { prompt: prompt.to_string(), settings: Box::new(settings) }
            }
            (Some(Kind::Command) | None, None, Some(argv)) => {
                Action::Command { argv: located(argv, &cwd, file) }
            }
            (Some(Kind::Claude), None, _) => return Err(table.missing("prompt", "Summarise the week.")),
            (Some(Kind::Command), _, None) => return Err(table.missing("argv", "[make, backup]")),
            (None, ..) => return Err(table.missing("kind", "command")),
        };
        if is_sandboxed && !matches!(action, Action::Claude { .. }) {
            let fix = "remove it; an agent takes `sandbox` in its own file";
            return Err(table.problem("sandbox", "it confines only a job of `kind: claude`", fix));
        }
        let schedule = Schedule { rule: one_rule(&table, rules)?, zone, grace };
        let only_if = only_if.map(|argv| located(argv, &cwd, file));
        let job = Job {
            name,
            file: file.to_path_buf(),
            schedule,
            action,
            cwd,
            orgs,
            timeout,
            needs,
            only_if,
            shared,
            from_session,
        };
        job.check_cwd(config)?;
        Ok(job)
    }

    /// Asked again before each run, since a symlink can change.
    pub fn check_cwd(&self, config: &Config) -> Read<()> {
        let cwd = paths::real(&self.cwd);
        let problem = |cause, fix| Err(Problem::new(&self.file, "cwd", cause, fix));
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

    pub fn has_need(&self, name: &str) -> bool {
        self.needs.iter().any(|need| need == name)
    }
}

fn refuse_other_keys(table: &Table, kind: &str, own: &[&str], fix: &str) -> Read<()> {
    let is_known = |key: &str| COMMON_KEYS.iter().chain(own).any(|known| words::same(known, key));
    match table.entries().iter().find(|(key, _)| !is_known(key)) {
        Some((key, _)) => Err(table.problem(key, format!("{} job has no use for it", words::a(kind)), fix)),
        None => Ok(()),
    }
}

fn task_action(table: &Table, task: Option<NewTask>) -> Read<Action> {
    let fix = "remove it; the card runs with the settings under `tasks`";
    refuse_other_keys(table, "task", &["task", "only_if", "cwd", "timeout"], fix)?;
    let task =
        task.ok_or_else(|| table.missing("task", "{title: Update the dependencies, repos: [site]}"))?;
    if task.repos.is_empty() && task.project.is_none() {
        let fix = "give it `repos` or `project`; `jobs add` takes `--repo`";
        return Err(table.problem("task", "it names no repository, so its card could not start", fix));
    }
    Ok(Action::Task(task))
}

/// Also makes the agent's org the job's.
fn agent_action(
    table: &mut Table,
    config: &Config,
    name: Option<String>,
    prompt: Option<&str>,
    orgs: &mut Vec<String>,
) -> Read<Action> {
    let fix = "remove it; a turn's settings are in the agent's file";
    refuse_other_keys(table, "agent", &["agent", "prompt"], fix)?;
    let name = name.ok_or_else(|| table.missing("agent", "triage"))?;
    let prompt = prompt.ok_or_else(|| table.missing("prompt", "Go through the night's results."))?;
    let agent = roster::read_named(config, &name)
        .map_err(|cause| table.problem("agent", cause, "name a working file of `agents_dir`"))?;
    if table.text("org")?.is_some() && *orgs != [agent.org.as_str()] {
        return Err(table.problem(
            "org",
            format!("`{}` belongs to `{}`", agent.name, agent.org),
            "remove the line",
        ));
    }
    *orgs = vec![agent.org];
    Ok(Action::Agent { name: agent.name, prompt: prompt.to_string() })
}

type Rules = [(&'static str, Option<Rule>); 4];

fn rules(table: &mut Table, config: &Config) -> Read<(Rules, Tz)> {
    let zone = values::timezone(table)?.unwrap_or(config.timezone);
    let at = table.parsed("at", "a time of day from 00:00 to 23:59", clock::parse_time_of_day)?;
    let minutes = table.number("every_minutes", 1..=527_040_u64)?;
    let cron =
        table.parsed("cron", "five fields that match some time, such as `\"30 4 * * MON-FRI\"`", |text| {
            let cron: croner::Cron = text.split_whitespace().collect::<Vec<_>>().join(" ").parse().ok()?;
            cron.find_next_occurrence(&clock::Time::UNIX_EPOCH, true).is_ok().then_some(cron)
        })?;
    let once = table.parsed("once_at", schedule::TIME_FORMS, |text| schedule::parse_time(text, zone))?;
    let rules = [
        ("at", at.map(Rule::At)),
        ("every_minutes", minutes.map(|minutes| Rule::Every(Duration::from_secs(minutes * 60)))),
        ("cron", cron.map(|cron| Rule::Cron(Box::new(cron)))),
        ("once_at", once.map(Rule::Once)),
    ];
    Ok((rules, zone))
}

fn one_rule(table: &Table, rules: Rules) -> Read<Rule> {
    let mut given = rules.into_iter().filter_map(|(key, rule)| Some((key, rule?)));
    match (given.next(), given.next()) {
        (Some((_, rule)), None) => Ok(rule),
        (Some((first, _)), Some((second, _))) => Err(table.problem(
            second,
            format!("there is `{first}` too"),
            format!("keep one of {SCHEDULE_KEYS}"),
        )),
        (None, _) => {
            Err(table.problem("at", "the job has no schedule", format!("add one of {SCHEDULE_KEYS}")))
        }
    }
}

fn orgs(table: &mut Table, config: &Config) -> Read<Vec<String>> {
    let names = config.orgs.iter().map(|org| org.name.clone());
    match table.text("org")? {
        None => Ok(names.take(1).collect()),
        Some(name) if words::same(&name, "all") => Ok(names.collect()),
        Some(name) => match config.org(&name) {
            Ok(org) => Ok(vec![org.name.clone()]),
            Err(problem) => Err(table.problem("org", problem.cause, problem.fix + ", or `all`")),
        },
    }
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
