//! Takes a person's message for an agent: gathers its album, and keeps its place among the chat's others.

use std::time::Duration;

use anyhow::{Context as _, Result};
use tokio::time::sleep;

use super::agents;
use super::bot::Bot;
use super::received::Received;
use super::turn::Turn;
use super::waiting::{self, Message};
use crate::base::text::words;
use crate::model::{About, Outgoing};
use crate::services::runner::Image;
use crate::store::telegram;

/// The photos of an album come as separate updates, and nothing marks the last.
const ALBUM_WAIT: Duration = Duration::from_millis(1500);
const MOST_WAITING: usize = 20;
const NO_TARGET: &str =
    "I did nothing. Press the button, or send that word as a reply to the message that has it.";

pub async fn say(bot: &Bot, received: &Received, replied: Option<&Outgoing>) -> Result<()> {
    let (store, update) = (bot.store(), &received.update);
    let waiting = store.read(|db| waiting::all(db, update.chat))?;
    let known = waiting.iter().find(|message| message.id == update.id);
    let album = waiting.iter().find(|message| update.album.is_some() && message.album == update.album);
    if let (None, Some(mut album)) = (known, album.cloned()) {
        album.add(update);
        return bot.finish(received, |db| waiting::save(db, update.chat, &album));
    } else if known.is_none() && waiting.len() >= MOST_WAITING {
        let text = format!("{MOST_WAITING} of your messages wait already, so I did not pass this one on.");
        return bot.answer(received, text);
    }

    let answering = replied.and_then(|to| match &to.about {
        About::Turn { agent, .. } => Some(agent),
        _ => None,
    });
    if known.is_none() && answering.is_none() && is_button_word(bot, received)? {
        return bot.answer(received, NO_TARGET);
    }
    let named = known.map(|message| &message.agent).or(answering);
    let agent = match agents::addressee(bot, received, named.map(String::as_str))? {
        Ok(agent) => agent,
        Err(refusal) => return bot.answer(received, format!("I did not pass that on. {refusal}")),
    };
    let mut message = known.cloned().unwrap_or_else(|| Message::new(update, &agent.name));
    if known.is_none() {
        store.write(|db| waiting::save(db, update.chat, &message))?;
    }
    received.let_others_pass();

    if message.album.is_some() {
        message = whole_album(bot, update.chat, &update.id).await?;
    }
    if message.images.len() > Image::MOST {
        let text =
            format!("A message takes at most {} images, so I did not pass this album on.", Image::MOST);
        return bot.answer(received, text);
    }
    Turn { bot, received, agent, message }.take().await
}

/// A bare `approve` is meant for the button that waits, and an agent's "OK" would pass for a decision.
fn is_button_word(bot: &Bot, Received { update, person, .. }: &Received) -> Result<bool> {
    let open = bot.store().read(|db| telegram::open_in(db, update.chat))?;
    let mut buttons =
        open.iter().filter(|message| message.is_for(person)).flat_map(|message| &message.buttons);
    Ok(buttons.any(|button| words::same(&button.word, &update.text)))
}

async fn whole_album(bot: &Bot, chat: i64, id: &str) -> Result<Message> {
    sleep(ALBUM_WAIT).await;
    bot.store().write(|db| {
        let gathered = waiting::all(db, chat)?.into_iter().find(|message| message.id == id);
        let message = Message { album: None, ..gathered.context("the album is no longer stored")? };
        waiting::save(db, chat, &message).map(|()| message)
    })
}
