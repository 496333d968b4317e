//! A card's way from Ready to its hand-back: a pure lifecycle, and the driver that performs it.

mod after;
mod attachments;
pub mod backlog;
pub mod brief;
mod check;
mod check_files;
mod conclusion;
pub mod driver;
mod facts;
mod guard;
mod leasing;
pub mod lifecycle;
pub mod queue;
mod report;
pub mod settle;
pub mod steer;
pub mod tasks;
mod transition;
mod waiting;
pub mod work;

pub use tasks::Task;
