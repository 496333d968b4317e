//! Tests of the Notion board.

mod columns;
mod contents;
mod faults;
pub mod fixture;
mod recorded;
