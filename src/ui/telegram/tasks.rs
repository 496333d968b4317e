//! Reports and filed cards.

use anyhow::Result;

use super::bot::Bot;
use super::received::Received;
use crate::model::Outgoing;

pub async fn reply(bot: &Bot, received: &Received, _replied: &Outgoing) -> Result<()> {
    bot.answer(received, "I cannot do that yet.")
}

pub async fn announce(_: &Bot) -> Result<()> {
    Ok(())
}
