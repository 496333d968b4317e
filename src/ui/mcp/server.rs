//! Checks a call, hands it to the code behind the command of that name, and caps the answer.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use async_trait::async_trait;
use serde_json::{Map, Value};
use tokio::sync::Mutex;

use super::catalogue::{Action, BODY, JOB, OFFERS, ONLY_ORG, ORG, Offer, REPO, RUN, SUBJECT, TO};
use super::{jobs, proposal};
use crate::base::mcp::{self, ToolSpec, Tools};
use crate::base::text::{cut, secrets};
use crate::config::{Config, Org};
use crate::daemon::Code;
use crate::ops::steering;
use crate::services::memory::{self, Asker, Query};
use crate::services::runner::prompt::NO_MEMORY;
use crate::store::Store;
use crate::ui::cli::{cost, runs, status, steer};
use crate::ui::terminal;
use crate::work::tools::recall::QUERY;

const ANSWER_LIMIT: usize = 32_768;

struct Operator {
    /// Read anew for each call, since an editor keeps the server for days.
    config_file: PathBuf,
    /// A proposal that found the state folder held by another would be left unsent.
    proposing: Mutex<()>,
}

pub async fn run(config_file: &Path) -> Result<Code> {
    steer::refuse_sessions("mcp")?;
    // It serves all the same: a client hides why a server ended, but shows why a call failed.
    if let Err(problem) = Config::load(config_file) {
        terminal::complaint(&format!("warning: {problem}"));
    }
    let operator = Operator { config_file: config_file.into(), proposing: Mutex::default() };
    mcp::serve(tokio::io::stdin(), tokio::io::stdout(), Arc::new(operator)).await;
    Ok(Code::Fine)
}

#[async_trait]
impl Tools for Operator {
    fn list(&self) -> Vec<ToolSpec> {
        OFFERS.iter().map(Offer::spec).collect()
    }

    async fn call(&self, name: &str, arguments: &Value) -> Result<String> {
        // Masked first, since half a secret would not be recognised.
        let capped = |text: String| cut::head_and_tail(&secrets::mask(&text), ANSWER_LIMIT);
        self.answer(name, arguments).await.map(capped).map_err(|error| anyhow!(capped(format!("{error:#}"))))
    }
}

impl Operator {
    async fn answer(&self, name: &str, arguments: &Value) -> Result<String> {
        let Some(offer) = OFFERS.iter().find(|offer| offer.name == name) else {
            let names: Vec<_> = OFFERS.iter().map(|offer| offer.name).collect();
            bail!("there is no tool `{name}`; the tools are {}", names.join(", "));
        };
        let arguments = &checked(offer, arguments)?;
        let config = Config::load(&self.config_file)?;
        Ok(match offer.action {
            Action::Status => status::json(&config).await?.to_string(),
            Action::Runs => runs::list_json(&config, &as_flags(offer, arguments)?)?.to_string(),
            Action::ShowRun => runs::show_json(&config, RUN.read(arguments)?)?.to_string(),
            Action::Cost => cost::json(&config, &as_flags(offer, arguments)?)?.to_string(),
            Action::Recall => recall(&config, org(&config, arguments)?, arguments).await?,
            Action::ProposeTask => {
                let (_turn, config) = (self.proposing.lock().await, Arc::new(config));
                proposal::file(&config, org(&config, arguments)?, arguments).await?
            }
            Action::SendMessage => send(&config, arguments).await?,
            Action::ListJobs => jobs::list(&config)?.to_string(),
            Action::DescribeJob => jobs::describe(&config, JOB.read(arguments)?)?.to_string(),
            Action::RunJob => jobs::run(&config, JOB.read(arguments)?, ONLY_ORG.read(arguments)?).await?,
        })
    }
}

/// A misspelt argument is refused, since without it a call would reach further than was meant.
fn checked(offer: &Offer, arguments: &Value) -> Result<Value> {
    if !arguments.is_object() && !arguments.is_null() {
        bail!("the arguments must be an object");
    }
    let names: Vec<_> = offer.arguments.iter().map(|text| text.name).collect();
    let mut checked = Map::new();
    for (name, value) in arguments.as_object().into_iter().flatten() {
        if !names.contains(&name.as_str()) {
            let known = if names.is_empty() { "none".into() } else { names.join(", ") };
            bail!("`{}` has no argument `{name}`; it takes {known}", offer.name);
        }
        checked
            .insert(name.clone(), if value.is_number() { value.to_string().into() } else { value.clone() });
    }
    Ok(checked.into())
}

/// The command's own parser reads them, so that both accept the same values.
fn as_flags<T: clap::Args>(offer: &Offer, arguments: &Value) -> Result<T> {
    let mut flags = vec![offer.name.to_string()];
    for text in offer.arguments {
        flags.extend(given(text.read(arguments)?).map(|value| format!("--{}={value}", text.name)));
    }
    let matches = T::augment_args(clap::Command::new(offer.name)).try_get_matches_from(flags);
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

async fn recall(config: &Config, org: &Org, arguments: &Value) -> Result<String> {
    let query = Query::of_text(QUERY.read(arguments)?, given(REPO.read(arguments)?));
    let recalled = memory::recall(config, org, &query, Asker::Person).await;
    let warning = recalled.memory.complaint(&org.name).map(|complaint| format!("Warning: {complaint}\n\n"));
    Ok(warning.unwrap_or_default() + recalled.block.as_deref().unwrap_or(NO_MEMORY))
}

async fn send(config: &Config, arguments: &Value) -> Result<String> {
    let (to, subject, body) = (TO.read(arguments)?, given(SUBJECT.read(arguments)?), BODY.read(arguments)?);
    let to = steering::send(config, &Store::open(&config.state_dir)?, to, subject, body).await?;
    let is_live = crate::daemon::control::answers(&config.state_dir).await;
    Ok(format!("Sent to {to}.{}", if is_live { "" } else { " No worker is running, so it waits for one." }))
}
