//! `chat`: a conversation with a standing agent.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::Args;

use super::chat_input::{self, Keyboard};
use super::chat_turn::{self, End};
use crate::base::text::words;
use crate::config::{Config, Usage};
use crate::daemon::{Code, Signals, log};
use crate::model::InboxMessage;
use crate::ops::report::plan;
use crate::ops::steering;
use crate::services::memory::Query;
use crate::store::{Store, inbox};
use crate::ui::terminal;
use crate::work::agent::history::{self, History};
use crate::work::agent::{Agent, Roster, prompt};

#[derive(Args)]
pub struct Options {
    /// An agent of the roster
    name: String,
    /// One message, instead of a conversation; it can also be piped in
    text: Vec<String>,
    /// Send a PNG, JPEG, GIF or WebP image with the first message
    #[arg(long, value_name = "FILE")]
    attach: Vec<PathBuf>,
    /// Print the turn without running it; write nothing
    #[arg(long)]
    show_prompt: bool,
}

pub async fn run(config_file: &Path, options: Options) -> Result<Code> {
    steering::refuse_sessions("chat")?;
    let config = Config::load(config_file)?;
    let open = if options.show_prompt { Store::open_untouched } else { Store::open_if_present };
    let store = open(&config.state_dir)?;
    let agent = store.read(|db| Roster::load(&config, db))?.find(&options.name)?.clone();
    let mail = store.read(|db| inbox::unread(db, &inbox::mailbox(&agent.name)))?;
    drop(store);
    let mut images = chat_input::images(&options.attach)?;
    let message = match options.text.join(" ") {
        text if !options.text.is_empty() => Some(chat_input::message(&text)?),
        _ if std::io::stdin().is_terminal() => None,
        _ => Some(chat_input::piped()?),
    };
    if options.show_prompt {
        show_prompt(&config, &agent, &mail, message.as_deref().filter(|text| !text.is_empty())).await?;
        options.attach.iter().for_each(|path| outln!("[image: {}]", path.display()));
        return Ok(Code::Fine);
    }

    log::keep_off_terminal();
    let mut signals = Signals::listen()?;
    if let Some(text) = message {
        if text.is_empty() {
            bail!(Usage("the message is empty; pipe one in, or run `chat` in a terminal".into()));
        }
        return Ok(match chat_turn::take(&config, &agent.name, &text, &images, &mut signals).await? {
            End::Finished(code) => code,
            End::Interrupted => Code::Failed,
        });
    }
    let unread = words::count(mail.len(), "unread message");
    errln!("Talking to {}, who has {unread}. Ctrl-D or Ctrl-C leaves.", agent.name);
    let keyboard = Keyboard::new()?;
    while let Some(line) = keyboard.next_line(&mut signals).await? {
        let turn = async {
            let text = chat_input::message(&line)?;
            // Reload the configuration, since a conversation can stay open for days.
            chat_turn::take(&Config::load(config_file)?, &agent.name, &text, &images, &mut signals).await
        };
        match turn.await {
            Ok(End::Interrupted) => break,
            Ok(End::Finished(Code::Fine)) => images.clear(),
            Ok(End::Finished(_)) => {}
            Err(error) => errln!("error: {error:#}"),
        }
    }
    Ok(Code::Fine)
}

async fn show_prompt(
    config: &Config,
    agent: &Agent,
    mail: &[InboxMessage],
    message: Option<&str>,
) -> Result<()> {
    let history = History::read(&history::path(&config.state_dir, &agent.name))?;
    if history.size() > agent.history_budget {
        terminal::error_line(
            "The history is over its budget, so a real turn would first summarize its older part.",
        );
    }
    let body = prompt::body(agent, &history, mail, Some(message.unwrap_or("(your message)")));
    let query = Query::of_text(message.unwrap_or_default(), None);
    let (turn, warning) = plan::with_recall(config, config.org(&agent.org)?, &query, &body).await;
    terminal::warnings(warning);
    outln!("[system prompt]\n{}\n\n[turn]\n{turn}", prompt::system(agent, None));
    Ok(())
}
