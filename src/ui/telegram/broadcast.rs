//! Sends every paired person a text from a command's own process.

use anyhow::{Context, Result};

use crate::base::text::fence;
use crate::config::Config;
use crate::model::{Outgoing, Person, telegram_address};
use crate::services::telegram::{Client, split};
use crate::store::holder::{self, State};
use crate::store::{Store, people, telegram};

/// `text` gives what one person may read. Returns the number of chats.
/// Without a daemon to work off the queue, it is sent at once and only once.
pub async fn broadcast(
    config: &Config,
    store: &Store,
    text: impl Fn(&Person) -> Result<String>,
) -> Result<usize> {
    let mut messages = Vec::new();
    for (chat, person) in store.read(people::chats)? {
        messages.push((Outgoing::new(chat, fence::masked(&text(&person)?)), person));
    }
    if store.read(|db| holder::find(db, &config.state_dir))?.state == State::Running {
        store.write(|db| {
            for (message, person) in &messages {
                // Their orgs may have changed since the text was made.
                if people::in_chat(db, message.chat)?.as_ref() == Some(person) {
                    telegram::queue(db, message.clone(), chrono::Utc::now())?;
                }
            }
            Ok(())
        })?;
    } else if let Some(client) = Client::open(config)? {
        let mut result = Ok(());
        for (message, _) in &messages {
            let address = telegram_address(message.chat);
            result =
                result.and(send(&client, message).await.with_context(|| format!("not sent to {address}")));
        }
        result?;
    }
    Ok(messages.len())
}

async fn send(client: &Client, message: &Outgoing) -> Result<()> {
    for part in split::parts(&message.text) {
        client.send(message.chat, part, &[], None).await?;
    }
    Ok(())
}
