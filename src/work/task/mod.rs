//! A card's way from Ready to its hand-back: a pure lifecycle, and the driver that performs it.

mod after;
mod allowed;
mod attachments;
pub mod audit;
pub mod backlog;
pub mod brief;
mod card_state;
mod check;
mod check_files;
pub mod driver;
mod facts;
mod guard;
mod identity;
pub mod in_workspace;
pub mod leaks;
mod leasing;
pub mod lifecycle;
pub mod poll;
mod probe;
pub mod queue;
mod report;
pub mod steer;
mod transition;
mod vars;
mod waiting;
mod work;
