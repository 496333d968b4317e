//! Announces each request when it opens and when it clears, without blocking the event loop.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout};

use super::Message;
use super::send::{self, Refusal, webhook};
use crate::base::clock::{self, Time};
use crate::base::text::words;
use crate::config::Config;
use crate::run::Shared;
use crate::run::attention::alerts;
use crate::services::memory;
use crate::store::{facts, requests, runs};

const CHECK_INTERVAL: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(300);
const BETWEEN_MEMORY_CHECKS: Duration = Duration::from_secs(3600);
/// How long a worker that is ending waits for its last messages. The rest go at the next start.
const AT_EXIT: Duration = Duration::from_secs(5);
const FAILURES_PER_PASS: usize = 3;
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(86_400);
/// Of the alert for a webhook that is gone. Its key is a hash of the address.
const GONE_SCOPE: &str = "notify:gone";
/// The hash of a webhook's address, and the end of its `Retry-After`.
const WAIT_FACT: &str = "notify_wait";

pub struct Announcer {
    config: watch::Sender<Arc<Config>>,
    task: JoinHandle<()>,
}

impl Announcer {
    pub fn start(config: Arc<Config>, shared: Shared) -> Announcer {
        let (config, updates) = watch::channel(config);
        Announcer { config, task: tokio::spawn(keep_announcing(updates, shared)) }
    }

    pub fn follow(&self, config: &Arc<Config>) {
        self.config.send_if_modified(|old| !Arc::ptr_eq(&std::mem::replace(old, config.clone()), config));
    }

    pub async fn finish(self) {
        drop(self.config);
        let _ = timeout(AT_EXIT, self.task).await;
    }
}

async fn keep_announcing(mut updates: watch::Receiver<Arc<Config>>, shared: Shared) {
    let (mut failures, mut is_last, mut memory_check_at) = (0, false, Instant::now());
    let mut asked_wait: Option<(String, Time)> =
        shared.store.read(|db| facts::get(db, WAIT_FACT)).unwrap_or_default();
    loop {
        let config = updates.borrow_and_update().clone();
        let mut wait = Duration::from_secs(86_400);
        if config.notify.is_some() || config.telegram.is_some() {
            if Instant::now() >= memory_check_at {
                memory_check_at += BETWEEN_MEMORY_CHECKS;
                check_memory(&config, &shared).await;
            }
            wait = BETWEEN_MEMORY_CHECKS;
        }
        let is_gone = is_webhook_gone(&config, &shared).unwrap_or(false);
        let must_wait = asked_wait.as_ref().is_some_and(|(address, until)| {
            shared.clock.now() < *until && address_hash(&config).as_ref() == Some(address)
        });
        if is_gone || must_wait {
            wait = CHECK_INTERVAL;
        } else if config.notify.is_some() {
            let announced = announce(&config, &shared).await;
            match announced.as_ref().map_err(|error| error.downcast_ref()) {
                Err(Some(Refusal::Wait(_, asked))) => asked_wait = Some(store_wait(&config, &shared, *asked)),
                Err(Some(gone @ Refusal::Gone(_))) => report_gone(&config, &shared, *gone),
                _ => {}
            }
            failures = match announced {
                Ok(()) => 0,
                Err(error) if failures == 0 => {
                    tracing::warn!("a notification waits: {error:#}");
                    1
                }
                Err(_) => failures + 1,
            };
            wait = clock::backoff(CHECK_INTERVAL, failures, LONGEST_RETRY);
        }
        if is_last {
            return;
        }
        is_last = matches!(timeout(wait, updates.changed()).await, Ok(Err(_)));
    }
}

fn address_hash(config: &Config) -> Option<String> {
    Some(words::digest(webhook(config).ok()??.as_str(), 16))
}

fn store_wait(config: &Config, shared: &Shared, asked: Duration) -> (String, Time) {
    let until = clock::after(shared.clock.now(), asked.min(LONGEST_RETRY_AFTER));
    let wait = (address_hash(config).unwrap_or_default(), until);
    if let Err(error) = shared.store.write(|db| facts::set(db, WAIT_FACT, &wait)) {
        tracing::error!("{error:#}");
    }
    wait
}

/// Also clears the alert once the address has changed.
fn is_webhook_gone(config: &Config, shared: &Shared) -> Result<bool> {
    let Some(alert) = shared.store.read(|db| requests::open_in(db, GONE_SCOPE))?.pop() else {
        return Ok(false);
    };
    let is_same = address_hash(config) == Some(alert.key);
    if !is_same {
        shared.store.write(|db| requests::set_alerts(db, GONE_SCOPE, None, &[], shared.clock.now()))?;
    }
    Ok(is_same)
}

/// Discord restricts callers who keep using a deleted webhook.
fn report_gone(config: &Config, shared: &Shared, refusal: Refusal) {
    let file = config.env_file();
    let message =
        format!("no notification is sent, since {refusal}; put a new address in {}", file.display());
    tracing::error!("{message}");
    let alert = [(address_hash(config).unwrap_or_default(), message)];
    if let Err(error) =
        shared.store.write(|db| requests::set_alerts(db, GONE_SCOPE, None, &alert, shared.clock.now()))
    {
        tracing::error!("{error:#}");
    }
}

/// Without this check, an idle worker would never notice that its memory is stale.
async fn check_memory(config: &Config, shared: &Shared) {
    for org in &config.orgs {
        let health = memory::health(config, org).await;
        if let Err(error) =
            shared.store.write(|db| alerts::of_memory(db, &org.name, &health, shared.clock.now()))
        {
            tracing::error!("{error:#}");
        }
    }
}

async fn announce(config: &Config, shared: &Shared) -> Result<()> {
    let mut failures = Vec::new();
    for request in shared
        .store
        .read(requests::unannounced)?
        .iter()
        .filter(|request| alerts::is_due(request, shared.clock.now()))
    {
        let asker = shared.store.read(|db| runs::asker(db, request))?;
        match send::send(config, &Message::of_request(request, asker.as_ref())).await {
            Ok(()) => shared.store.write(|db| requests::mark_announced(db, request))?,
            Err(error) if error.is::<Refusal>() => return Err(error),
            Err(error) => failures.push(error),
        }
        if failures.len() == FAILURES_PER_PASS {
            break;
        }
    }
    failures.pop().map_or(Ok(()), Err)
}
