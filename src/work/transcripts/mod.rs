//! What past transcripts show: missing journal entries, and repeated tool calls.

mod draft;
mod loops;
mod survey;
pub mod sweep;
pub mod waste;

pub use survey::Skipped;
