//! Hands an intent to the code that carries it out, and collects what there is to tell.

use anyhow::Result;

use super::bot::Bot;
use super::received::Received;
use super::route::Intent;
use super::{chat, commands, feedback, filing, requests};
use crate::model::About;

pub async fn carry_out(bot: &Bot, received: &Received, intent: Intent<'_>) -> Result<()> {
    match intent {
        Intent::Refuse(why) => bot.answer(received, why),
        Intent::Command { name, rest } => commands::run(bot, received, &name, &rest).await,
        Intent::Chat => chat::say(bot, received, None).await,
        Intent::Reply { to, .. } => match &to.about {
            About::Request { id } => requests::answer(bot, received, to, *id).await,
            About::Report { run, .. } => feedback::send_back(bot, received, run).await,
            About::Draft(draft) => filing::place(bot, received, draft).await,
            About::Card { org, key } => filing::release(bot, received, org, key).await,
            About::Turn { .. } | About::Nothing => chat::say(bot, received, Some(to)).await,
        },
    }
}

/// Queues what has happened since the last call. One source's failure does not hold up the other.
pub async fn announce(bot: &Bot) -> Result<()> {
    let of_requests = requests::announce(bot).await;
    filing::close_started(bot).and(of_requests)
}
