//! One turn of `chat`: submits the message and prints the answer as it arrives.

use std::time::Duration;

use anyhow::Result;
use tokio::time::timeout;

use crate::config::Config;
use crate::daemon::control::{Command, Reply};
use crate::daemon::{Code, Signals};
use crate::model::{Outcome, Role, Run, new_id};
use crate::ops::chat;
use crate::services::runner::Image;
use crate::services::runner::answer::{Follower, Piece};
use crate::store::folder::StateFolder;
use crate::store::{Store, runs};
use crate::ui::terminal;
use crate::work::agent::turn::ChatMessage;

const CHECK_INTERVAL: Duration = Duration::from_millis(50);

pub enum End {
    Finished(Code),
    /// The person has interrupted it.
    Interrupted,
}

struct Screen {
    store: Store,
    run_id: String,
    follower: Follower,
    is_mid_line: bool,
    /// The run that the last waiting notice named.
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
    let message = ChatMessage {
        step: None,
        text: text.into(),
        images: images.into(),
        run_id: Some(run_id.clone()),
        listener: None,
    };
    let command = Command::Chat { name: name.into(), message };
    let follower = Follower::new(&StateFolder(&config.state_dir).run(&run_id).events());
    let store = Store::open(&config.state_dir)?;
    let mut screen = Screen { store, run_id: run_id.clone(), follower, is_mid_line: false, awaited: None };
    let (reply, run) = screen.follow(chat::submit(config, command, &run_id, signals)).await?;
    if let Some(reply) = reply {
        return Ok(End::Finished(report(&reply, run.as_ref())));
    }
    terminal::error_line(match run.map(|run| run.outcome) {
        Some(Some(Outcome::Done | Outcome::Waiting | Outcome::Failed)) => {
            "\nThe turn had ended, and is in the history."
        }
        Some(None) => "\nThe turn has not ended yet; `agent-worker runs` shows how it does.",
        _ => "\nCancelled. The history is as it was, and its mail stays unread.",
    });
    Ok(End::Interrupted)
}

fn report(reply: &Reply, run: Option<&Run>) -> Code {
    reply.complaints.iter().for_each(|complaint| terminal::error_line(complaint));
    let Some(run) = run else { return reply.code.max(Code::Failed) };
    if let Some(outcome) = run.outcome.filter(|outcome| *outcome != Outcome::Done) {
        let reason = run.reason.as_ref().map_or(".".into(), |reason| format!(": {reason}"));
        errln!("The turn (run {}) is {}{reason}", run.id, outcome.name());
    }
    // A cancelled turn gave no answer, so it exits as a failure, unlike a cancelled task.
    if run.outcome == Some(Outcome::Cancelled) { Code::Failed } else { reply.code }
}

impl Screen {
    async fn follow<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        loop {
            let done = timeout(CHECK_INTERVAL, &mut work).await;
            self.show_answer();
            if let Ok(value) = done {
                self.end_line();
                return value;
            }
            // The notice is optional, so an error in it must not end the turn.
            let _ = self.show_wait();
        }
    }

    fn show_answer(&mut self) {
        let mut pieces = Vec::new();
        // After a read error, the next call tries again.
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
        let why = match self.store.read(|db| runs::get(db, &self.run_id))? {
            Some(_) => "Finishing what another command asked for",
            None if other.role == Some(Role::Summarizer) => "Waiting for a summary",
            None => "Waiting for a free slot",
        };
        self.aside(&format!("{why}: {}", other.label()));
        Ok(())
    }

    fn aside(&mut self, text: &str) {
        self.end_line();
        errln!("· {text}");
    }

    fn end_line(&mut self) {
        if std::mem::take(&mut self.is_mid_line) {
            terminal::line("");
        }
    }
}
