//! `doctor`. Each group of checks is a function that returns findings; `checkup.rs` lists the groups.

mod agents;
mod checkup;
mod claim;
mod claude;
mod commands;
mod dashboard;
mod forge;
mod jobs;
mod machine;
mod org;
mod rehearsal;
mod report;
mod repositories;
mod runners;
mod sandbox;
mod sessions;
mod telegram;
mod trial;

pub use checkup::{Options, run};
