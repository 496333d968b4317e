//! What every run shares, whether it is a task's, a job's or an agent's.

pub mod admission;
pub mod alerts;
pub mod approval;
pub mod breaker;
pub mod budget;
pub mod commands;
mod context;
mod control;
pub mod conversation;
pub mod costs;
pub mod crowding;
pub mod inbox;
pub mod journal;
pub mod ledger;
pub mod pause;
pub mod questions;
mod record;
pub mod recovery;
pub mod requests;
pub mod runs;
pub mod seats;
pub mod sessions;
mod shares;
pub mod view;
pub mod windows;

pub use context::{Caller, Context, Shared};
pub use control::Control;
pub use record::{Kind, Outcome, Role, Run, new_id};
