//! Every write to a board is written down first, and sent from here: once, and in order for each card.

mod delivery;
mod retry;
mod sender;

pub use sender::Outbox;
