//! Standing agents: their roster, history, mail and turns.

mod definition;
pub mod delegation;
pub mod history;
pub mod mail;
pub mod pace;
pub mod prompt;
pub mod roster;
mod session;
mod summarize;
pub mod turn;

pub use definition::Agent;
pub use roster::Roster;
