//! Job files, when they are due, and their runs.

mod action;
mod add;
pub mod attempts;
mod catalogue;
mod definition;
pub mod explain;
pub mod files;
mod flatten;
pub mod listing;
pub mod perform;
mod recurring;
pub mod reminders;
pub mod results;
pub mod schedule;
pub mod sharing;
pub mod steps;
pub mod turn;

pub use action::Action;
pub use catalogue::{JobSet, load};
pub use definition::Job;

pub use add::add;
