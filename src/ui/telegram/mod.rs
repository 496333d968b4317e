//! The Telegram bot, which the daemon hosts.

mod act;
mod agents;
mod bot;
mod broadcast;
mod chat;
mod commands;
mod feedback;
mod filing;
mod frontend;
mod handler;
mod health;
mod overview;
mod pace;
mod pairing;
mod pausing;
mod poller;
mod received;
mod request_text;
mod requests;
mod route;
mod sender;
mod turn;
mod waiting;

pub use broadcast::broadcast;
pub use frontend::Telegram;
