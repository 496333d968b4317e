//! Job files, when they are due, and their runs.

mod action;
mod add;
pub mod attempts;
mod catalogue;
mod command;
mod definition;
pub mod explain;
pub mod files;
mod flatten;
pub mod flow;
#[cfg(any(fuzzing, test))]
pub mod fuzz;
pub mod handover;
pub mod listing;
pub mod next_step;
mod parse;
pub mod perform;
pub mod progress;
mod recurring;
pub mod reminders;
pub mod results;
pub mod schedule;
pub mod sharing;
pub mod steps;
pub mod turn;

pub use catalogue::{JobSet, load};
pub use definition::{Action, Job};

pub use add::add;
