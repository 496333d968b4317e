//! Every write to a board is written down first, and sent from here: once, and in order for each card.

mod delivery;
mod item;
mod sender;

pub use item::{Address, Fate, Item, Write};
pub use sender::{Outbox, Turns};
