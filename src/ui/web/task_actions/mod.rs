//! Accept, Send back and Add. They ask boards and run checks, so they go on after their request has ended.

mod add;
mod form;
mod history;
mod reply;
mod start;
mod verdicts;

pub use add::add;
pub use form::Form;
pub use history::{Action, History};
pub use verdicts::{accept, send_back};
