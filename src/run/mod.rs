//! What every run shares, whether it is a task's, a job's or an agent's.

pub mod admission;
pub mod approval;
pub mod attention;
mod context;
mod control;
pub mod conversation;
pub mod journal;
pub mod ledger;
pub mod recover;
pub mod seats;
pub mod view;

pub use context::{Caller, Context, Shared};
pub use control::Control;
