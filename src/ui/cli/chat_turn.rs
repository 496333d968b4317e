//! One turn of `chat`: hands the message to the holder, and shows what comes of it.

use std::time::Duration;

use anyhow::{Result, bail};
use tokio::time::{Instant, sleep, timeout};

use crate::config::Config;
use crate::daemon::control::{Command, Reply, STOPPING};
use crate::daemon::{self, Code, Signals};
use crate::model::{Outcome, Role, Run, new_id};
use crate::services::runner::Image;
use crate::services::runner::claude::answer::{Follower, Piece};
use crate::store::folder::StateFolder;
use crate::store::holder::is_locked;
use crate::store::{Store, runs};
use crate::ui::terminal;
use crate::work::agent::turn::ChatMessage;

const BETWEEN_LOOKS: Duration = Duration::from_millis(50);
const BETWEEN_TRIES: Duration = Duration::from_millis(500);
/// For a holder to be gone, or for a cancelled turn to end.
const PATIENCE: Duration = Duration::from_secs(20);

pub enum End {
    Over(Code),
    /// The person has interrupted it.
    Left,
}

struct Screen {
    store: Store,
    run_id: String,
    follower: Follower,
    is_mid_line: bool,
    /// The run that it last said it waits for.
    awaited: Option<String>,
}

pub async fn take(
    config: &Config,
    name: &str,
    text: &str,
    images: &[Image],
    signals: &mut Signals,
) -> Result<End> {
    let run_id = new_id();
    let spoken = ChatMessage { text: text.into(), images: images.into(), run_id: Some(run_id.clone()) };
    let request = Command::Chat { name: name.into(), message: spoken };
    let follower = Follower::new(&StateFolder(&config.state_dir).run(&run_id).events());
    let store = Store::open(&config.state_dir)?;
    let mut screen = Screen { store, run_id, follower, is_mid_line: false, awaited: None };
    let mut give_up = None;
    loop {
        let leave = async { _ = signals.next().await };
        let reply = screen.follow(daemon::submit_until(config.clone(), request.clone(), leave)).await;
        let run = screen.run()?;
        let reply = match reply.transpose() {
            Some(reply) => reply.map(|(reply, _)| reply),
            None => return screen.see_off(config).await,
        };
        // A holder that stops takes the queue with it, and the next holder may be this process.
        let was_dropped = run.is_none()
            && reply.as_ref().map_or_else(
                |error| error.is::<daemon::control::Unanswered>(),
                |reply| reply.is_stopping || reply.complaints.is_empty(),
            );
        if !was_dropped {
            return Ok(End::Over(report(&reply?, run.as_ref())));
        } else if Instant::now() > *give_up.get_or_insert(Instant::now() + PATIENCE) {
            bail!("{STOPPING}; say it again when it has ended");
        } else if timeout(BETWEEN_TRIES, signals.next()).await.is_ok() {
            return screen.see_off(config).await;
        }
    }
}

fn report(reply: &Reply, run: Option<&Run>) -> Code {
    reply.complaints.iter().for_each(|complaint| terminal::complaint(complaint));
    let Some(run) = run else { return reply.code.max(Code::Failed) };
    if let Some(outcome) = run.outcome.filter(|outcome| *outcome != Outcome::Done) {
        let reason = run.reason.as_ref().map_or(".".into(), |reason| format!(": {reason}"));
        terminal::complaint(&format!("The turn (run {}) is {}{reason}", run.id, outcome.name()));
    }
    // Unlike a task's, a cancelled turn leaves its caller without what it asked for.
    if run.outcome == Some(Outcome::Cancelled) { Code::Failed } else { reply.code }
}

impl Screen {
    fn run(&self) -> Result<Option<Run>> {
        self.store.read(|db| runs::get(db, &self.run_id))
    }

    async fn follow<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        loop {
            let done = timeout(BETWEEN_LOOKS, &mut work).await;
            self.show_answer();
            if let Ok(value) = done {
                self.end_line();
                return value;
            }
            // Only a courtesy, so it must not end the turn.
            let _ = self.show_wait();
        }
    }

    fn show_answer(&mut self) {
        let mut pieces = Vec::new();
        // What cannot be read now is read at the next look.
        let _ = self.follower.catch_up(|piece| pieces.push(piece));
        for piece in pieces {
            match piece {
                Piece::Words(words) if words.is_empty() => {}
                Piece::Words(words) => {
                    terminal::part(&words);
                    self.is_mid_line = !words.ends_with('\n');
                }
                Piece::Aside(text) => self.aside(&text),
            }
        }
    }

    fn show_wait(&mut self) -> Result<()> {
        let live = self.store.read(runs::live)?;
        let is_new = |other: &&Run| self.awaited.as_ref() != Some(&other.id);
        let Some(other) =
            live.first().filter(is_new).filter(|_| live.iter().all(|run| run.id != self.run_id))
        else {
            return Ok(());
        };
        self.awaited = Some(other.id.clone());
        let why = match self.run()? {
            Some(_) => "Finishing what another command asked for",
            None if other.role == Some(Role::Summarizer) => "Waiting for a summary",
            None => "Waiting for a free slot",
        };
        self.aside(&format!("{why}: {}", other.label()));
        Ok(())
    }

    /// Waits for the holder to end the turn, so that what is said of it is true.
    async fn see_off(&mut self, config: &Config) -> Result<End> {
        let give_up = Instant::now() + PATIENCE;
        while self.run()?.is_some_and(|run| run.outcome.is_none())
            && is_locked(&config.state_dir)?
            && Instant::now() < give_up
        {
            sleep(BETWEEN_LOOKS).await;
        }
        self.show_answer();
        terminal::complaint(match self.run()?.map(|run| run.outcome) {
            Some(Some(Outcome::Done | Outcome::Waiting | Outcome::Failed)) => {
                "\nThe turn had ended, and is in the history."
            }
            Some(None) => "\nThe turn has not ended yet; `agent-worker runs` shows how it does.",
            _ => "\nCancelled. The history is as it was, and its mail stays unread.",
        });
        Ok(End::Left)
    }

    fn aside(&mut self, text: &str) {
        self.end_line();
        terminal::complaint(&format!("· {text}"));
    }

    fn end_line(&mut self) {
        if std::mem::take(&mut self.is_mid_line) {
            terminal::line("");
        }
    }
}
