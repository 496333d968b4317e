//! Gets a waiting message its agent's turn, and the person the answer.

use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use tokio::time::{Instant, sleep};

use super::bot::Bot;
use super::pausing;
use super::received::{Later, Received};
use super::waiting::{self, Message};
use crate::base::clock;
use crate::base::text::words;
use crate::daemon::control::{self, Command};
use crate::model::{Ending, Fault, Listener, Outcome, Outgoing, Run, Stop, telegram_address};
use crate::run::admission::choice::Choice;
use crate::run::attention::to_people;
use crate::services::runner::Image;
use crate::services::telegram::Failure;
use crate::store::{people, runs, telegram};
use crate::work::agent::Agent;
use crate::work::agent::turn::ChatMessage;

/// A turn that is cut off leaves nothing in the history, so the message gets another.
const MOST_TRIES: usize = 3;
const LONGEST_WAIT: Duration = Duration::from_secs(86_400);
const CHECK_INTERVAL: Duration = Duration::from_millis(250);
/// After this, a wait goes on with the settings as they then are.
const SHORT_WAIT: Duration = Duration::from_secs(10);
const CUT_OFF: &str = "(The worker adds: an earlier turn on this message was cut off. Check what it has done before you repeat any of it.)";

pub struct Turn<'a> {
    pub bot: &'a Bot,
    pub received: &'a Received,
    pub agent: Agent,
    pub message: Message,
}

impl Turn<'_> {
    pub async fn take(mut self) -> Result<()> {
        let mut has_worked = false;
        for number in 0..MOST_TRIES {
            // A repeat after a crash computes the same ids, and so finds the turns that it has had.
            let id = words::digest(&format!("{}/{number}", self.message.id), 12);
            let (run, is_watched) = match self.run(&id)? {
                Some(run) => (run, false),
                None => (self.start(&id, has_worked).await?, true),
            };
            let is_cut_off = match run.outcome {
                // The daemon has yet to recover it.
                None => bail!(Later),
                Some(Outcome::Paused) => true,
                Some(Outcome::Interrupted) => {
                    matches!(
                        run.ending,
                        Some(Ending::Fault(Fault::Crash, _) | Ending::Stopped(Stop::Shutdown))
                    )
                }
                // A turn is also cancelled when the bot stops waiting for it, as at a shutdown.
                Some(Outcome::Cancelled) => !is_watched,
                Some(_) => false,
            };
            if !is_cut_off || number + 1 == MOST_TRIES {
                return self.deliver(&run);
            }
            has_worked |= run.worked;
        }
        Ok(())
    }

    fn run(&self, id: &str) -> Result<Option<Run>> {
        self.bot.store().read(|db| runs::get(db, id))
    }

    fn chat(&self) -> i64 {
        self.received.update.chat
    }

    fn deliver(&self, run: &Run) -> Result<()> {
        let Outgoing { text, org, about, .. } = to_people::answer(run, self.chat());
        self.bot.finish(self.received, |db| {
            waiting::prune(db, self.chat())?;
            telegram::queue(db, Outgoing { org, about, ..self.received.reply(text) }, self.bot.now())
        })
    }

    /// Returns when the turn has ended.
    async fn start(&mut self, id: &str, has_worked: bool) -> Result<Run> {
        if clock::between(self.received.update.sent_at, self.bot.now()) > LONGEST_WAIT {
            bail!("your message has waited a day for {}, and is dropped; send it again", self.agent.name);
        }
        self.require_no_hold()?;
        self.wait_for_earlier().await?;
        let text = if has_worked {
            format!("{}\n\n{CUT_OFF}", self.message.text)
        } else {
            self.message.text.clone()
        };
        let name = self.received.person.name.clone();
        let listener = Some(Listener { name, address: telegram_address(self.chat()), is_reminded: false });
        let message =
            ChatMessage { text, images: self.images().await?, run_id: Some(id.into()), listener, step: None };
        let (bot, command) = (self.bot, Command::Chat { name: self.agent.name.clone(), message });
        self.require_access()?;
        // Dropping the call cancels the turn.
        let reply = tokio::select! {
            reply = control::ask(&bot.config.state_dir, &command) => reply,
            Err(error) = self.watch(id) => return Err(error),
        };
        if let Some(run) = self.run(id)? {
            return Ok(run);
        }
        self.require_no_hold()?;
        match reply {
            Some(Ok(reply)) if !reply.is_stopping && !reply.complaints.is_empty() => {
                bail!("{} did not get your message: {}", self.agent.name, reply.complaints.join("; "))
            }
            _ => bail!(Later),
        }
    }

    fn require_no_hold(&mut self) -> Result<()> {
        let (context, choices) = (self.bot.context(&self.agent.org)?, Choice::of(&self.agent.settings));
        let Some(hold) = pausing::hold(self.bot, &self.received.person, context, &choices)? else {
            return Ok(());
        };
        self.tell_of_wait(&hold)?;
        bail!(Later)
    }

    /// The next try of the update finds out what is left of the person's rights.
    fn require_access(&self) -> Result<()> {
        let person = self.bot.store().read(|db| people::in_chat(db, self.chat()))?;
        let is_same = person
            .is_some_and(|person| person.name == self.received.person.name && person.sees(&self.agent.org));
        if is_same { Ok(()) } else { bail!(Later) }
    }

    fn tell_of_wait(&mut self, cause: &str) -> Result<()> {
        if std::mem::replace(&mut self.message.is_wait_told, true) {
            return Ok(());
        }
        let text =
            format!("{} cannot answer yet. {cause} Your message waits, for up to a day.", self.agent.name);
        let notice = Outgoing { org: Some(self.agent.org.clone()), ..self.received.reply(text) };
        self.bot.store().write(|db| {
            waiting::save(db, self.chat(), &self.message)?;
            telegram::queue(db, notice, self.bot.now())
        })?;
        self.bot.activity.queued.notify_one();
        Ok(())
    }

    async fn wait_for_earlier(&self) -> Result<()> {
        let give_up = Instant::now() + SHORT_WAIT;
        while Instant::now() < give_up {
            let waiting = self.bot.store().read(|db| waiting::all(db, self.chat()))?;
            let first = waiting.iter().find(|message| message.agent == self.message.agent);
            if first.is_none_or(|first| first.id == self.message.id) {
                return Ok(());
            }
            sleep(CHECK_INTERVAL).await;
        }
        bail!(Later)
    }

    /// Ends only with an error, as when the person is removed.
    async fn watch(&mut self, id: &str) -> Result<()> {
        let slow_at = Instant::now() + SHORT_WAIT;
        loop {
            sleep(CHECK_INTERVAL).await;
            self.require_access()?;
            if Instant::now() > slow_at && !self.message.is_wait_told && self.run(id)?.is_none() {
                self.tell_of_wait("Other work has to end first.")?;
            }
        }
    }

    async fn images(&self) -> Result<Vec<Image>> {
        let mut images = Vec::new();
        for file in &self.message.images {
            let bytes = match self.bot.client.download(file, Image::LIMIT as usize).await {
                Ok(bytes) => bytes,
                Err(Failure::TooLarge) => {
                    bail!(
                        "an image has at most {}; send it as a photo, which Telegram shrinks",
                        words::bytes(Image::LIMIT)
                    )
                }
                Err(failure) if failure.may_pass() => bail!(Later),
                Err(failure) => bail!("the image cannot be fetched: {failure}"),
            };
            images.push(
                Image::of(&bytes).context("that is no PNG, JPEG, GIF or WebP image; send it as a photo")?,
            );
        }
        Ok(images)
    }
}
