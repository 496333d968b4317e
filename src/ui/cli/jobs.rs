//! `jobs` and its subcommands.

use anyhow::{Result, bail};
use chrono::{SecondsFormat, Utc};
use clap::{ArgGroup, Args, Subcommand};
use serde_json::json;

use super::{jobs_check, once};
use crate::base::clock::{self, Time};
use crate::base::text::{cut, words};
use crate::config::{Config, Usage, table};
use crate::daemon::{Code, log};
use crate::ops::commands::{self, Finished};
use crate::ops::report::wording;
use crate::ops::steering::refuse_sessions;
use crate::run::view;
use crate::store::{Db, Store, jobs};
use crate::ui::terminal;
use crate::work::job::attempts::Attempts;
use crate::work::job::listing::{self, Listed};
use crate::work::job::schedule::{self, Rule};
use crate::work::job::{self, files};

#[derive(Args)]
pub struct Options {
    #[command(subcommand)]
    command: Option<Command>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// List the jobs, with their next time and last result (the default)
    List,
    /// Print a job's coming times
    Next {
        name: String,
        /// Start after this time [default: now]
        #[arg(long, value_name = "TIME")]
        from: Option<String>,
        #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..=10_000))]
        count: u32,
    },
    /// Read every job file, and exit with 2 if one is broken
    Check,
    /// Print the steps that a job would run
    Explain { name: String },
    /// Run a job now, and wait for it
    Run {
        name: String,
        /// Only for this one of its orgs
        #[arg(long)]
        org: Option<String>,
    },
    /// Write a new job file
    Add(Box<Add>),
    /// Take a job's file out of `jobs_dir`
    Remove { name: String },
}

#[derive(Args)]
#[command(group(ArgGroup::new("schedule")), group(ArgGroup::new("work").required(true)))]
struct Add {
    name: String,
    /// Daily at this time
    #[arg(long, group = "schedule", value_name = "HH:MM")]
    at: Option<String>,
    #[arg(long, group = "schedule", value_name = "N")]
    every_minutes: Option<u64>,
    #[arg(long, group = "schedule", value_name = "FIELDS")]
    cron: Option<String>,
    /// Once, at this time
    #[arg(long, group = "schedule", value_name = "TIME")]
    once_at: Option<String>,
    /// Once, after this long, such as 90m
    #[arg(long = "in", group = "schedule", value_name = "DURATION")]
    after: Option<String>,
    /// What the session is to do
    #[arg(long, group = "work")]
    prompt: Option<String>,
    /// File a Ready card with this title, in place of a prompt
    #[arg(long, group = "work", value_name = "TITLE")]
    task: Option<String>,
    /// The card's text
    #[arg(long, requires = "task", value_name = "TEXT")]
    body: Option<String>,
    /// The card's repository; may be repeated [default: the checkout that you are in]
    #[arg(long, requires = "task")]
    repo: Vec<String>,
    /// Give the prompt to this standing agent
    #[arg(long, value_name = "NAME", requires = "prompt")]
    agent: Option<String>,
    /// An org's name, or `all` [default: the first]
    #[arg(long)]
    org: Option<String>,
    #[arg(long, value_name = "ZONE")]
    timezone: Option<String>,
    /// A folder under `constellation_root`
    #[arg(long)]
    cwd: Option<String>,
    #[arg(long, value_name = "DURATION")]
    timeout: Option<String>,
    #[arg(long)]
    model: Option<String>,
    /// A permission rule; may be repeated
    #[arg(long, value_name = "RULE")]
    allowed_tools: Vec<String>,
    /// A job whose latest run must have succeeded; may be repeated
    #[arg(long, value_name = "NAME")]
    needs: Vec<String>,
    /// The command to run, in place of a prompt
    #[arg(last = true, group = "work")]
    argv: Vec<String>,
}

pub async fn run(config: Config, options: Options) -> Result<Code> {
    match options.command.unwrap_or(Command::List) {
        Command::List => list(&config, options.json)?,
        Command::Next { name, from, count } => next(&config, &name, from.as_deref(), count, options.json)?,
        Command::Check => return jobs_check::check(&config, options.json),
        Command::Explain { name } => jobs_check::explain(&config, &name, options.json)?,
        Command::Run { name, org } => return run_now(config, name, org, options.json).await,
        Command::Add(keys) => add(&config, *keys, options.json)?,
        Command::Remove { name } => remove(&config, &name, options.json)?,
    }
    Ok(Code::Fine)
}

fn list(config: &Config, json: bool) -> Result<()> {
    let set = job::load(config);
    set.problems.iter().for_each(|problem| errln!("skipped {problem}"));
    let jobs = listing::all(config, &set, &Store::open_if_present(&config.state_dir)?, Utc::now())?;
    if json {
        return terminal::json(&jobs);
    }
    let time = |time: Option<Time>| time.map_or("-".into(), |time| wording::time(time, config.timezone));
    let row = |job: &Listed| {
        let result = match (job.last_result, &job.reason, job.missed) {
            (Some("missed"), ..) => format!("missed {}", time(job.missed)),
            (Some(result), Some(reason), _) => format!("{result}: {}", cut::line(reason, 80)),
            (Some(result), None, Some(_)) => format!("{result} (missed {})", time(job.missed)),
            (result, ..) => result.unwrap_or("-").into(),
        };
        let next = if job.due { "due".into() } else { time(job.next) };
        [job.name.clone(), job.schedule.clone(), next, time(job.last_attempt), result]
    };
    let if_empty = "No jobs. `agent-worker jobs add --help` shows how to add one.";
    terminal::table_or(if_empty, ["JOB", "SCHEDULE", "NEXT", "LAST ATTEMPT", "RESULT"], jobs.iter().map(row));
    Ok(())
}

fn next(config: &Config, name: &str, from: Option<&str>, count: u32, json: bool) -> Result<()> {
    let set = job::load(config);
    let job = set.find(name)?;
    let (schedule, now) = (&job.schedule, Utc::now());
    let first = match (from, &schedule.rule) {
        (Some(from), _) => {
            let bad = || Usage(format!("--from: `{from}` is not valid; write {}", schedule::TIME_FORMS));
            schedule.after(schedule::parse_time(from, schedule.zone).ok_or_else(bad)?)
        }
        (None, Rule::Every(_)) => {
            let attempts = Attempts::read(&config.state_dir, &Store::open_if_present(&config.state_dir)?)?;
            schedule.due_state(attempts.last(&job.name), None, now).next.max(Some(now))
        }
        (None, _) => schedule.after(now),
    };
    let times = std::iter::successors(first, |time| schedule.after(*time)).take(count as usize);
    let times: Vec<_> = times
        .map(|time| time.with_timezone(&schedule.zone).to_rfc3339_opts(SecondsFormat::Secs, true))
        .collect();
    if json {
        return terminal::json(&times);
    }
    let if_none = if job.has_schedule() { "It has no later time." } else { "It has no schedule." };
    terminal::line(&if times.is_empty() { if_none.into() } else { times.join("\n") });
    Ok(())
}

async fn run_now(config: Config, name: String, org: Option<String>, json: bool) -> Result<Code> {
    if json {
        // The log would put cost lines on standard output.
        log::keep_off_terminal();
    }
    let finished = commands::run_job(&config, name.clone(), org).await?;
    let Finished { reply, runs, .. } = &finished;
    if json {
        once::print_log(&finished, terminal::error_line);
        let full = |db: &Db| runs.iter().map(|run| view::full(db, run, None)).collect::<Result<Vec<_>>>();
        terminal::json(&Store::open(&config.state_dir)?.read(full)?)?;
        return Ok(reply.code);
    }
    once::print_unless_logged(&finished);
    if runs.is_empty() && reply.skipped > 0 {
        let name = job::load(&config).find(&name)?.name.clone();
        let state = Store::open(&config.state_dir)?.read(|db| jobs::get(db, &name))?;
        let reason =
            state.results.into_values().max_by_key(|result| result.at).and_then(|result| result.reason);
        outln!("Skipped: {}.", reason.as_deref().unwrap_or("its `only_if` found nothing to do"));
    }
    runs.iter().filter(|run| !run.summary.is_empty()).for_each(|run| terminal::line(&run.summary));
    Ok(reply.code)
}

fn add(config: &Config, mut add: Add, json: bool) -> Result<()> {
    let now = Utc::now();
    let delay = |text: &String| {
        table::parse_duration(text)
            .ok_or_else(|| Usage(format!("--in: `{text}` is not valid; write a duration such as 90m")))
    };
    let once_at =
        add.after.as_ref().map(delay).transpose()?.map(|delay| clock::rfc3339(clock::after(now, delay)));
    let kind = match (&add.task, &add.agent, &add.prompt) {
        (Some(_), ..) => "task",
        (_, Some(_), _) => "agent",
        (_, _, Some(_)) => "claude",
        _ => "command",
    };
    if add.task.is_some() {
        refuse_sessions("jobs add --task")?;
        if let Some((org, repo)) = crate::ops::tasks::checkout_here(config) {
            let chosen = add.org.get_or_insert(org.name.clone());
            if add.repo.is_empty() && words::same(chosen, &org.name) {
                add.repo.push(repo);
            }
        }
    }
    let task = add
        .task
        .map(|title| json!({"title": title, "body": add.body.unwrap_or_default(), "repos": add.repo}));
    let keys = [
        ("at", json!(add.at)),
        ("every_minutes", json!(add.every_minutes)),
        ("cron", json!(add.cron)),
        ("once_at", json!(once_at.or(add.once_at))),
        ("timezone", json!(add.timezone)),
        ("kind", json!(kind)),
        ("task", json!(task)),
        ("agent", json!(add.agent)),
        ("prompt", json!(add.prompt)),
        ("argv", json!(add.argv)),
        ("org", json!(add.org)),
        ("cwd", json!(add.cwd)),
        ("timeout", json!(add.timeout)),
        ("model", json!(add.model)),
        ("allowed_tools", json!(add.allowed_tools)),
        ("needs", json!(add.needs)),
        ("from_session", json!(config.vars.get("AGENT_WORKER_SESSION_ID").filter(|_| kind == "command"))),
    ];
    let job = job::add(config, &add.name, &keys)?;
    if json {
        return terminal::json(&json!({"name": job.name, "file": job.file}));
    }
    let when = match job.schedule.due_state(None, None, now).next.filter(|next| *next > now) {
        Some(next) => format!("first runs at {}", wording::time(next, job.schedule.zone)),
        None if job.has_schedule() => "is due now".into(),
        None => "has no schedule, so it runs only as a step or by `jobs run`".into(),
    };
    outln!("Wrote {}. The job {when}.", job.file.display());
    Ok(())
}

fn remove(config: &Config, name: &str, json: bool) -> Result<()> {
    let set = job::load(config);
    let file = match set.find(name) {
        Ok(job) => job.file.clone(),
        // A broken job can be removed too.
        Err(error) => error.downcast::<crate::config::Problem>()?.file,
    };
    if let Some(other) = set.user_of(&file) {
        bail!(Usage(format!("the job `{}` needs it; edit {} first", other.name, other.file.display())));
    }
    let kept = files::remove(config, &file)?;
    if json {
        return terminal::json(&json!({"file": file, "copy": kept}));
    }
    outln!("Removed {}. A copy is in {}.", file.display(), kept.display());
    Ok(())
}
