//! Merging, which either forge refuses for a moment after a push.

use std::time::Duration;

use reqwest::Method;
use serde_json::Value;

use super::client::Client;
use super::wire::PullJson;
use super::{ForgeError, ForgeResult, Pull, PullState};

const WAITS_IN_SECONDS: [u64; 5] = [1, 1, 2, 4, 8];

/// The first of `methods` that the project allows. Each comes with the setting that allows it.
pub async fn method(
    client: &Client,
    project: &str,
    methods: &[(&'static str, &str)],
) -> ForgeResult<&'static str> {
    let settings: Value = client.get(&format!("/repos/{project}")).await?;
    let allowed = methods.iter().find(|(_, setting)| settings[setting] != false);
    let none = || ForgeError::Refused(format!("{project} allows no way to merge; allow one in its settings"));
    allowed.map(|(method, _)| *method).ok_or_else(none)
}

/// `path` is the pull request's. It is a success if `head` has been merged already.
pub async fn send(client: &Client, verb: Method, path: &str, head: &str, body: &Value) -> ForgeResult<()> {
    let mut waits = WAITS_IN_SECONDS.into_iter();
    loop {
        let failure = match client.write::<Value>(verb.clone(), &format!("{path}/merge"), body).await {
            Ok(_) => return Ok(()),
            Err(failure) if failure.is_refusal(&[405, 409]) => failure,
            Err(failure) => return Err(failure.into()),
        };
        let pull = Pull::from(client.get::<PullJson>(path).await?);
        match (pull.state, waits.next()) {
            (PullState::Merged, _) if pull.head == head => return Ok(()),
            (PullState::Open, _) if pull.is_draft => {
                return Err(ForgeError::Refused(format!("{} is a draft; mark it as ready first", pull.url)));
            }
            (PullState::Open, Some(seconds)) => tokio::time::sleep(Duration::from_secs(seconds)).await,
            _ => return Err(failure.into()),
        }
    }
}
