//! Reads one job file.

use std::path::Path;
use std::time::Duration;

use super::action::{self, Keys, Kind, name};
use super::definition::{Action, JOB_KEYS, Job};
use super::schedule::{self, Rule, Schedule};
use super::steps;
use crate::base::clock::{self, Tz};
use crate::base::text::words;
use crate::config::table::{Read, Table};
use crate::config::{Config, values, yaml};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(3600);
const SCHEDULE_KEYS: &str = "at, every_minutes, cron, once_at";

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
}

/// Keeps a `#` in the prose of a job or a step.
fn keep_hashes(text: &str) -> String {
    yaml::keep_hashes_under(&yaml::keep_hashes(text, "prompt"), "task", &["title", "body"])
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
