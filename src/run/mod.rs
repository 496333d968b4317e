//! What every run shares, whether it is a task's, a job's or an agent's.

pub mod admission;
pub mod approval;
pub mod attention;
mod context;
pub mod conversation;
pub mod denials;
pub mod execute;
pub mod finish;
mod handle;
pub mod journal;
pub mod ledger;
pub mod live;
pub mod recover;
mod sleep;
mod token_limit;
pub mod view;

pub use context::{Caller, Context, Shared};
pub use execute::{Work, execute};
pub use finish::{Decide, decide_by_ending};
pub use handle::RunHandle;
