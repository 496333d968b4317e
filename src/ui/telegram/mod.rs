//! The Telegram bot, which the daemon hosts.

mod act;
mod bot;
mod chat;
mod commands;
mod frontend;
mod handler;
mod health;
mod pace;
mod pairing;
mod poller;
mod received;
mod requests;
mod route;
mod sender;
mod tasks;

pub use frontend::Telegram;
