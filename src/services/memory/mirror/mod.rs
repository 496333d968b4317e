//! Brings an org's index up to date with its layer and its board.

mod outside;
mod refresh;
mod report;
mod repos;
mod source;

pub use outside::{call_outside, outside_program};
pub use refresh::refresh;
pub use report::Report;
