//! Notifies a person of requests, by a command or a webhook.

mod announcer;
mod message;
mod send;

pub use announcer::Announcer;
pub use message::Message;
pub use send::{send, webhook};
