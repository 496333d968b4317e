//! Job files, when they are due, and their runs.

mod add;
pub mod attempts;
mod catalogue;
mod definition;
pub mod files;
pub mod listing;
pub mod perform;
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
