//! Sends the stored board writes: each once, and in order for each card.

mod delivery;
mod filing;
mod retry;
mod sender;

pub use sender::Outbox;
