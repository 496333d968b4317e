//! Chat with an agent.

use anyhow::Result;

use super::bot::Bot;
use super::received::Received;
use crate::model::Outgoing;

pub async fn say(bot: &Bot, received: &Received, _replied: Option<&Outgoing>) -> Result<()> {
    bot.answer(received, "I cannot do that yet.")
}
