//! The approval gate: holds a tool call until a command, a person or the `action-gate` engine lets it go.

mod approver;
pub mod closing;
#[cfg(any(fuzzing, test))]
pub mod fuzz;
mod gate;
mod policy;
mod shell;
mod verdict;
pub mod wording;

pub use gate::Gate;
