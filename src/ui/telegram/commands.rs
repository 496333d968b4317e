//! Commands.

use anyhow::Result;

use super::bot::Bot;
use super::received::Received;

pub async fn run(bot: &Bot, received: &Received, _name: &str, _rest: &str) -> Result<()> {
    bot.answer(received, "I cannot do that yet.")
}
