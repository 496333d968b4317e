//! Tests of the Notion board.

mod columns;
mod faults;
pub mod fixture;
mod recorded;
