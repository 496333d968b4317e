//! What waits for a person.

use anyhow::Result;

use super::bot::Bot;
use super::received::Received;

pub async fn answer(bot: &Bot, received: &Received, _id: i64) -> Result<()> {
    bot.answer(received, "I cannot do that yet.")
}

pub async fn announce(_: &Bot) -> Result<()> {
    Ok(())
}
