//! What past sessions' transcripts show: entries that the journal lacks, and tool calls that went in circles.

mod draft;
mod loops;
mod survey;
pub mod sweep;
pub mod waste;

pub use survey::Skipped;
