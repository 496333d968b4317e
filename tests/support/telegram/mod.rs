//! A strict stand-in for Telegram's Bot API, and the people who write to the bot.

mod methods;
mod server;
mod state;
mod user;

pub use server::Telegram;
pub use state::{Fault, Message};
pub use user::User;
