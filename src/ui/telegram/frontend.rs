//! Starts and stops the bot as the settings change.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::bot::{Bot, Current};
use super::{act, handler, health, poller, sender};
use crate::daemon::{Frontend, Settings};
use crate::services::telegram::Client;

const ANNOUNCE_INTERVAL: Duration = Duration::from_secs(1);

/// Runs nothing while `telegram` is unset.
#[derive(Default)]
pub struct Telegram {
    running: Option<Running>,
    has_followed: bool,
}

struct Running {
    bot: watch::Sender<Arc<Bot>>,
    /// They end when this is dropped.
    _tasks: JoinSet<()>,
}

impl Frontend for Telegram {
    fn name(&self) -> &'static str {
        "telegram"
    }

    fn follow(&mut self, settings: &Settings) -> Result<()> {
        let is_first = !std::mem::replace(&mut self.has_followed, true);
        let client = match Client::open(&settings.config) {
            Ok(Some(client)) => client,
            off => {
                if self.running.take().is_some() || is_first {
                    health::publish(&settings.shared, None);
                }
                return Ok(off.map(drop)?);
            }
        };
        let activity = self.running.as_ref().map(|running| running.bot.borrow().activity.clone());
        let bot = Arc::new(Bot {
            config: settings.config.clone(),
            shared: settings.shared.clone(),
            contexts: settings.contexts.clone(),
            client,
            activity: activity.unwrap_or_default(),
        });
        match &self.running {
            Some(running) => drop(running.bot.send_replace(bot)),
            None => self.running = Some(start(bot)),
        }
        Ok(())
    }
}

fn start(bot: Arc<Bot>) -> Running {
    tracing::info!("listening as Telegram bot {}", bot.client.bot());
    let ((bot, current), mut tasks) = (watch::channel(bot), JoinSet::new());
    tasks.spawn(poller::keep_polling(current.clone()));
    tasks.spawn(handler::keep_handling(current.clone()));
    tasks.spawn(sender::keep_sending(current.clone()));
    tasks.spawn(keep_announcing(current));
    Running { bot, _tasks: tasks }
}

async fn keep_announcing(current: Current) {
    let mut was_fine = true;
    loop {
        let bot = current.borrow().clone();
        let result = act::announce(&bot).await;
        if let (true, Err(error)) = (was_fine, &result) {
            tracing::warn!("news for Telegram waits: {error:#}");
        }
        was_fine = result.is_ok();
        bot.activity.queued.notify_one();
        tokio::time::sleep(ANNOUNCE_INTERVAL).await;
    }
}
