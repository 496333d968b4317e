//! The MCP tools for jobs. They hide the parts of a job file that often hold secrets.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use chrono::Utc;
use serde_json::{Value, json};

use crate::base::text::words;
use crate::config::{Config, Problem};
use crate::store::Store;
use crate::work::job::{self, Action, Job, JobSet, listing};

/// Shorter than the one minute after which MCP clients time out.
const JOB_WAIT: Duration = Duration::from_secs(45);

/// Leaves out the problem's message, which may quote a secret from the file.
fn broken(problem: &Problem) -> String {
    format!("{} cannot be used; `agent-worker jobs` says why", problem.file.display())
}

fn find<'a>(set: &'a JobSet, name: &str) -> Result<&'a Arc<Job>> {
    set.find(name).map_err(|error| error.downcast().map_or_else(|other| other, |bad| anyhow!(broken(&bad))))
}

pub fn list(config: &Config) -> Result<Value> {
    let set = job::load(config);
    let jobs = listing::all(config, &set, &Store::open_if_present(&config.state_dir)?, Utc::now())?;
    Ok(json!({"jobs": jobs, "skipped": set.problems.iter().map(broken).collect::<Vec<_>>()}))
}

pub fn describe(config: &Config, name: &str) -> Result<Value> {
    let set = job::load(config);
    let job = find(&set, name)?;
    let listed = listing::all(config, &set, &Store::open_if_present(&config.state_dir)?, Utc::now())?;
    let mut view = serde_json::to_value(listed.iter().find(|row| row.name == job.name))?;
    view["needs"] = json!(job.needs);
    view["only_if"] = json!(job.only_if.as_deref().map(command));
    describe_action(job, &mut view);
    for (index, step) in job.steps().iter().enumerate() {
        let Some(view) = view["steps"].get_mut(index) else { continue };
        view["only_if"] = step.guards.iter().map(|guard| command(&guard.argv)).collect();
        describe_action(&step.job, view);
    }
    Ok(view)
}

fn command(argv: &[String]) -> Value {
    json!({"program": argv.first(), "hidden_arguments": argv.len().saturating_sub(1)})
}

fn describe_action(job: &Job, view: &mut Value) {
    view["cwd"] = job.cwd.to_string_lossy().into();
    view["timeout"] = words::duration(job.timeout).into();
    if let Action::Command { argv } = &job.action {
        view["command"] = command(argv);
    }
    if let Action::Claude { prompt, settings } = &job.action {
        view["prompt"] = json!(prompt);
        view["model"] = json!(settings.model);
        view["permission_mode"] = json!(settings.permission_mode);
        view["allowed_tools"] = json!(settings.allowed_tools);
        view["max_cost_usd"] = json!(settings.max_cost_usd);
        view["mcp_servers"] = settings.mcp_servers.iter().map(|server| server.name.as_str()).collect();
    }
    if let Action::Task(task) = &job.action {
        view["task"] = json!({"title": task.title, "body": task.body, "repos": task.repos});
    }
}

/// `jobs run` in a process of its own. Without a daemon that process holds the state folder,
/// so the job outlives the editor, and its cost lines and signal handlers stay out of this one.
/// It does not use `Spawn`, which would kill it when this process exits.
pub async fn run(config: &Config, name: &str, org: &str) -> Result<String> {
    let set = job::load(config);
    let job = find(&set, name)?;
    if job.files_a_task() {
        bail!(
            "`{}` releases a task, which only a person may do; they can run `agent-worker jobs run`",
            job.name
        );
    }
    let mut command = tokio::process::Command::new(crate::base::process::own_binary());
    command.arg("--config").arg(&config.file).args(["jobs", "run"]);
    command.args((!org.is_empty()).then(|| format!("--org={org}"))).args(["--", job.name.as_str()]);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
    let child = command.spawn().context("cannot start `agent-worker jobs run`")?;
    let Ok(output) = tokio::time::timeout(JOB_WAIT, tokio::spawn(child.wait_with_output())).await else {
        return Ok(format!("`{}` has not ended yet, and goes on. `list_jobs` and `runs` show it.", job.name));
    };
    let output = output??;
    let stdout = String::from_utf8_lossy(&output.stdout);
    if output.status.success() {
        return Ok(format!("`{}` has ended well.\n{stdout}", job.name));
    }
    let log = String::from_utf8_lossy(&output.stderr);
    let quotes_a_file =
        |line: &str| set.problems.iter().any(|problem| line.contains(&*problem.file.to_string_lossy()));
    let log: Vec<_> = log.lines().filter(|line| !quotes_a_file(line)).collect();
    bail!("`{}` did not succeed.\n{stdout}{}", job.name, log.join("\n"))
}
