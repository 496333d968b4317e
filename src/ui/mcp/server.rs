//! Validates a tool call, calls its operation, and limits the size of the answer.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use async_trait::async_trait;
use serde_json::{Map, Value};
use strum::VariantArray;

use super::catalogue::{
    BLOCKED_BY, BODY, JOB, ONLY_ORG, ORG, PRIORITY, PROJECT, REPO, REPOS, RUN, SUBJECT, TASK_BODY, TO, Tool,
};
use super::jobs;
use crate::base::mcp::{self, ToolSpec, Tools};
use crate::base::text::{cut, secrets};
use crate::config::{Config, Org};
use crate::ops::filing::{self, NewTask};
use crate::ops::report::{cost, review, runs, status};
use crate::ops::steering;
use crate::services::memory::{self, Asker, Query};
use crate::services::runner::prompt::NO_MEMORY;
use crate::work::tools::propose::TITLE;
use crate::work::tools::recall::QUERY;

const ANSWER_LIMIT: usize = 32_768;
const CARDS_TO_REVIEW: usize = 30;

struct Operator {
    /// Read anew for each call, since an editor keeps the server for days.
    config_file: PathBuf,
}

pub async fn run(config_file: &Path) -> Result<()> {
    steering::refuse_sessions("mcp")?;
    // Start even with a bad configuration: clients hide why a server exited, but show why a call failed.
    if let Err(problem) = Config::load(config_file) {
        errln!("warning: {problem}");
    }
    let operator = Operator { config_file: config_file.into() };
    mcp::serve(tokio::io::stdin(), tokio::io::stdout(), Arc::new(operator)).await;
    Ok(())
}

#[async_trait]
impl Tools for Operator {
    fn list(&self) -> Vec<ToolSpec> {
        Tool::VARIANTS.iter().map(Tool::spec).collect()
    }

    async fn call(&self, name: &str, arguments: &Value) -> Result<String> {
        // Masked first, since half a secret would not be recognised.
        let capped = |text: String| cut::head_and_tail(&secrets::mask(&text), ANSWER_LIMIT);
        self.answer(name, arguments).await.map(capped).map_err(|error| anyhow!(capped(format!("{error:#}"))))
    }
}

impl Operator {
    async fn answer(&self, name: &str, arguments: &Value) -> Result<String> {
        let Ok(tool) = name.parse::<Tool>() else {
            let names: Vec<_> = Tool::VARIANTS.iter().map(|tool| tool.name()).collect();
            bail!("there is no tool `{name}`; the tools are {}", names.join(", "));
        };
        let arguments = &checked(tool, arguments)?;
        let config = Config::load(&self.config_file)?;
        Ok(match tool {
            Tool::Status => status::json(&config).await?.to_string(),
            Tool::Review => to_review(&config, as_flags(tool, arguments)?).await?,
            Tool::Runs => as_flags::<runs::Selection>(tool, arguments)?.json(&config)?.to_string(),
            Tool::ShowRun => runs::show_json(&config, RUN.read(arguments)?)?.to_string(),
            Tool::Cost => cost::json(&config, &as_flags(tool, arguments)?)?.to_string(),
            Tool::Recall => recall(&config, org(&config, arguments)?, arguments).await?,
            Tool::AddTask => add(&Arc::new(config), arguments).await?,
            Tool::ProposeTask => {
                let config = Arc::new(config);
                filing::propose(&config, org(&config, arguments)?, arguments).await?
            }
            Tool::SendMessage => send(&config, arguments).await?,
            Tool::ListJobs => jobs::list(&config)?.to_string(),
            Tool::DescribeJob => jobs::describe(&config, JOB.read(arguments)?)?.to_string(),
            Tool::RunJob => jobs::run(&config, JOB.read(arguments)?, ONLY_ORG.read(arguments)?).await?,
        })
    }
}

/// Rejects unknown arguments, since ignoring a misspelt filter would widen the call.
fn checked(tool: Tool, arguments: &Value) -> Result<Value> {
    if !arguments.is_object() && !arguments.is_null() {
        bail!("the arguments must be an object");
    }
    let names: Vec<_> = tool
        .arguments()
        .iter()
        .map(|text| text.name)
        .chain(tool.lists().iter().map(|list| list.name))
        .collect();
    let mut checked = Map::new();
    for (name, value) in arguments.as_object().into_iter().flatten() {
        if !names.contains(&name.as_str()) {
            let known = if names.is_empty() { "none".into() } else { names.join(", ") };
            bail!("`{}` has no argument `{name}`; it takes {known}", tool.name());
        }
        checked
            .insert(name.clone(), if value.is_number() { value.to_string().into() } else { value.clone() });
    }
    Ok(checked.into())
}

/// Parses the arguments as the command's flags, so that both accept the same values.
fn as_flags<T: clap::Args>(tool: Tool, arguments: &Value) -> Result<T> {
    let mut flags = vec![tool.name().to_string()];
    for text in tool.arguments() {
        flags.extend(given(text.read(arguments)?).map(|value| format!("--{}={value}", text.name)));
    }
    let matches = T::augment_args(clap::Command::new(tool.name())).try_get_matches_from(flags);
    matches.and_then(|matches| T::from_arg_matches(&matches)).map_err(|error| {
        let text = error.to_string();
        anyhow!("{}", text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: "))
    })
}

fn given(text: &str) -> Option<&str> {
    (!text.is_empty()).then_some(text)
}

fn org<'a>(config: &'a Config, arguments: &Value) -> Result<&'a Org> {
    match given(ORG.read(arguments)?) {
        None => config.chosen_org(None).map_err(|_| {
            let names: Vec<_> = config.orgs.iter().map(|org| org.name.as_str()).collect();
            anyhow!("`org` is required; give one of {}", names.join(", "))
        }),
        named => Ok(config.chosen_org(named)?),
    }
}

async fn to_review(config: &Config, mut selection: review::Selection) -> Result<String> {
    selection.limit.get_or_insert(CARDS_TO_REVIEW);
    let list = selection.cards(&review::Selection::settings(config)?).await?;
    Ok(serde_json::json!({"cards": list.cards, "total": list.total, "problems": list.problems}).to_string())
}

async fn recall(config: &Config, org: &Org, arguments: &Value) -> Result<String> {
    let query = Query::of_text(QUERY.read(arguments)?, given(REPO.read(arguments)?));
    let recalled = memory::recall(config, org, &query, Asker::Person).await;
    let warning = recalled.memory.complaint(&org.name).map(|complaint| format!("Warning: {complaint}\n\n"));
    Ok(warning.unwrap_or_default() + recalled.block.as_deref().unwrap_or(NO_MEMORY))
}

async fn add(config: &Arc<Config>, arguments: &Value) -> Result<String> {
    let priority = given(PRIORITY.read(arguments)?).map(str::parse).transpose();
    let task = NewTask {
        title: TITLE.read(arguments)?.into(),
        body: TASK_BODY.read(arguments)?.into(),
        repos: REPOS.read(arguments)?,
        project: given(PROJECT.read(arguments)?).map(String::from),
        blocked_by: BLOCKED_BY.read(arguments)?,
        priority: priority.map_err(|_| anyhow!("`priority` must be a number"))?,
        is_ready: false,
    };
    let filed = filing::add(config, org(config, arguments)?, task).await?;
    let advice = if filed.queued {
        "\nIt is queued, and the worker's next poll sends it; do not call again."
    } else {
        ""
    };
    Ok(serde_json::to_string(&filed)? + advice)
}

async fn send(config: &Config, arguments: &Value) -> Result<String> {
    let (to, subject, body) = (TO.read(arguments)?, given(SUBJECT.read(arguments)?), BODY.read(arguments)?);
    let to = steering::send(config, to, subject, body).await?;
    let is_live = crate::daemon::control::answers(&config.state_dir).await;
    Ok(format!("Sent to {to}.{}", if is_live { "" } else { " No worker is running, so it waits for one." }))
}
