//! A strict Linear stand-in for one workspace, `acme`, with the teams `ENG` and `OPS`.
//!
//! It answers only the fields that a query selects. A field, argument or filter that it does not know, or a
//! query over Linear's limits, fails the test when the stand-in is dropped.

mod execute;
mod mutations;
mod person;
mod server;
mod workspace;

pub use server::{Exchange, Fault, KEY, Linear};
pub use workspace::Actor;
