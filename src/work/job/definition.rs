//! One job file.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::action::{self, Action, Keys, Kind};
use super::schedule::{self, Rule, Schedule};
use super::steps::{self, Entry, Step};
use crate::base::clock::{self, Tz};
use crate::base::text::words;
use crate::config::table::{Read, Table};
use crate::config::{Config, Problem, paths, values, yaml};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(3600);
const SCHEDULE_KEYS: &str = "at, every_minutes, cron, once_at";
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

impl Job {
    pub fn parse(config: &Config, file: &Path, text: &str) -> Read<Job> {
        let text = yaml::edit_items(&keep_hashes(text), "steps", keep_hashes);
        let node = yaml::parse(file, &text, 1)?;
        let mut table = Table::new(file, "", &node)?;
        let name = name(&mut table)?;
        let (rules, zone) = rules(&mut table, config)?;
        let grace = table.delay("grace")?;
        let keys = Keys::read(&mut table, config, &config.root, DEFAULT_TIMEOUT)?;
        let steps = table.node("steps")?;
        let (mut orgs, needs) = (orgs(&mut table, config)?, table.list("needs")?);
        let shared = table.flag("shared")?.unwrap_or(false);
        let from_session = table.text("from_session")?;
        // A misspelt key explains a missing one, so it is reported first.
        table.unknown_keys().into_iter().next().map_or(Ok(()), Err)?;

        let name = name.ok_or_else(|| table.missing("name", "nightly-report"))?;
        let schedule = Schedule { rule: one_rule(&table, rules, shared)?, zone, grace };
        if shared && let Err(problem) = config.postgres_url() {
            let cause = format!("a shared job needs PostgreSQL, and {}", problem.cause);
            return Err(table.problem("shared", cause, problem.fix));
        }
        let (cwd, timeout, only_if) = (keys.cwd.clone(), keys.timeout(), keys.only_if.clone());
        let is_flow = table.has("steps") || keys.kind == Some(Kind::Steps);
        let action =
            if is_flow { keys.flow(&table)? } else { keys.action(&table, config, "job", &JOB_KEYS)? };
        if let Action::Agent { name, .. } = &action {
            let own = action::org_of_agent(&table, config, name)?;
            if table.text("org")?.is_some() && orgs != [own.as_str()] {
                return Err(table.problem("org", format!("`{name}` belongs to `{own}`"), "remove the line"));
            }
            orgs = vec![own];
        }
        let mut job = Job {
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
            entries: Vec::new(),
            step_index: None,
        };
        job.check_cwd(config)?;
        if is_flow {
            job.entries = steps::read(config, &job, steps)?;
        }
        Ok(job)
    }

    /// Where `key` stands in its file.
    pub fn place_of(&self, key: &str) -> String {
        self.step_index.map_or(key.into(), |index| format!("{}.{key}", steps::place(index)))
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

/// Keeps a `#` in the prose of a job or a step.
fn keep_hashes(text: &str) -> String {
    yaml::keep_hashes_under(&yaml::keep_hashes(text, "prompt"), "task", &["title", "body"])
}

pub(super) fn name(table: &mut Table) -> Read<Option<String>> {
    table.parsed("name", "one line of at most 100 characters", |name| {
        (name.chars().count() <= 100 && !name.contains(char::is_control)).then(|| name.to_string())
    })
}

/// The name in a file that does not read as a job, and perhaps not as YAML.
pub(super) fn name_in(file: &Path, text: &str) -> Option<String> {
    let line = text.lines().find(|line| line.to_lowercase().starts_with("name"));
    [text].into_iter().chain(line).find_map(|text| {
        let node = yaml::parse(file, text, 1).ok()?;
        name(&mut Table::new(file, "", &node).ok()?).ok()?
    })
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

fn one_rule(table: &Table, rules: Rules, is_shared: bool) -> Read<Rule> {
    let empty = rules.iter().map(|(key, _)| *key).find(|key| table.has(key));
    let mut given = rules.into_iter().filter_map(|(key, rule)| Some((key, rule?)));
    match (given.next(), given.next()) {
        (Some((_, rule)), None) => Ok(rule),
        (Some((first, _)), Some((second, _))) => Err(table.problem(
            second,
            format!("there is `{first}` too"),
            format!("keep one of {SCHEDULE_KEYS}"),
        )),
        (None, _) => {
            // Each of these shows that a schedule was meant.
            let stray = ["timezone", "grace"].into_iter().find(|key| table.has(key));
            let (key, fix) = match (empty, stray.or(is_shared.then_some("shared"))) {
                (Some(key), _) => (key, "give it a value, or remove it".into()),
                (_, Some(key)) => (key, format!("add one of {SCHEDULE_KEYS}, or remove `{key}`")),
                _ => return Ok(Rule::Never),
            };
            Err(table.problem(key, "the job has no schedule", fix))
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
