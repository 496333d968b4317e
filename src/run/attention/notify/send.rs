//! Sends one notification, without retries.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use reqwest::StatusCode;
use url::Url;

use super::Message;
use crate::base::http;
use crate::base::process::{Spawn, Vars};
use crate::config::notify::Format;
use crate::config::{Config, Problem};

const TIME_LIMIT: Duration = Duration::from_secs(15);
const KEPT_OUTPUT: usize = 4096;

/// An answer after which the webhook must not be called again at once.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("the webhook answered {0}, and asks to wait {secs}s", secs = .1.as_secs())]
    Wait(StatusCode, Duration),
    #[error("the webhook answered {0}")]
    Gone(StatusCode),
}

pub async fn send(config: &Config, message: &Message) -> Result<()> {
    let fix = "add `notify: {webhook_env: NAME}` or `notify: {command: [PROGRAM]}`";
    let settings =
        config.notify.as_ref().ok_or_else(|| Problem::new(&config.file, "notify", "it is not set", fix))?;
    let message = message.cleaned();
    match (&settings.command, webhook(config)?) {
        (Some(argv), _) => run(config, argv, &message).await,
        (None, url) => {
            post(url.context("`notify` names no command and no webhook")?, settings.format, &message).await
        }
    }
}

/// The error never holds the address.
pub fn webhook(config: &Config) -> Result<Option<Url>, Problem> {
    let Some(name) = config.notify.as_ref().and_then(|notify| notify.webhook_env.as_ref()) else {
        return Ok(None);
    };
    let url = config
        .vars
        .get(name)
        .and_then(|text| Url::parse(text).ok())
        .filter(|url| matches!(url.scheme(), "http" | "https"));
    let fix = format!("put `{name}=https://…` in {}", config.env_file().display());
    url.map(Some).ok_or_else(|| {
        Problem::new(&config.file, "notify.webhook_env", format!("{name} holds no web address"), fix)
    })
}

async fn run(config: &Config, argv: &[String], message: &Message) -> Result<()> {
    let folder = config.file.parent().unwrap_or(&config.root);
    let spawn = Spawn::new(argv, folder, &config.vars_with(Vars::default()));
    let input = format!("{}\n", serde_json::to_string(message)?);
    let output = spawn.output_with_input(input.as_bytes(), TIME_LIMIT, KEPT_OUTPUT).await?;
    if !output.succeeded() {
        bail!("`notify.command` {}", output.failure());
    }
    Ok(())
}

async fn post(url: Url, format: Option<Format>, message: &Message) -> Result<()> {
    let is_ntfy = url.host_str().is_some_and(|host| host.split('.').any(|label| label == "ntfy"));
    let request = http::client(url.as_str()).map_err(|cause| anyhow!(cause))?.post(url).timeout(TIME_LIMIT);
    let request = match format.unwrap_or(if is_ntfy { Format::Text } else { Format::Json }) {
        Format::Json => request.json(&message.chat_json()),
        Format::Text => request.header("Title", "agent-worker").body(message.text()),
    };
    let failed = |error: reqwest::Error| {
        anyhow!("the webhook did not answer: {}", http::root_cause(&error.without_url()))
    };
    let response = request.send().await.map_err(failed)?;
    match (response.status(), http::retry_after(&response)) {
        (status, _) if status.is_success() => Ok(()),
        (status @ (StatusCode::NOT_FOUND | StatusCode::GONE), _) => bail!(Refusal::Gone(status)),
        (status, Some(wait)) => bail!(Refusal::Wait(status, wait)),
        (status, None) => bail!("the webhook answered {status}"),
    }
}
