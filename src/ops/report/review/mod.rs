//! The cards that wait for a person's verdict, in three steps of rising cost.
//!
//! `known` reads only the store, `confirmed` asks the boards, and `examine` asks git.

mod board;
mod card;
mod details;
mod known;

pub use board::{again, confirmed};
pub use card::{ToReview, Waiting};
pub use details::{Selection, examine, examined, shown};
pub use known::known;
