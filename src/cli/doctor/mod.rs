//! `doctor`. Each group of checks is a function that returns findings; `checkup.rs` lists the groups.

mod checkup;
mod machine;
mod report;

pub use checkup::{Options, run};
