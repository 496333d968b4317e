//! Changes as a person reviews them: an index of files, and each file's lines on demand.

mod compare;
mod folding;
#[cfg(any(fuzzing, test))]
pub mod fuzz;
pub mod image;
mod index;
pub mod lines;
mod load;
mod section;

pub use index::{FileDiff, Kind, MOST_FILES};
pub use load::{Diff, Source, has_stored_changes, load, previous_round, remembered};
