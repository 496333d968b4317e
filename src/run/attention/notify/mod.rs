//! Tells a person what needs them, by a command or a webhook.

mod announcer;
mod message;
mod send;

pub use announcer::Announcer;
pub use message::Message;
pub use send::{send, webhook};
