//! Frees disk space. Any process may do it beside the worker: the store decides who has a task.

mod expiry;
mod item;
mod pass;
mod unmerged;
mod work;

pub use item::{Item, State};
pub use pass::{Depth, Report, collect};
