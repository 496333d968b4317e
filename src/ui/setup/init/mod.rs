//! `init`: a few questions, then a configuration that works. `steps.rs` lists them in order.

mod add_repo;
mod ask;
mod bindings;
mod board;
mod budget;
mod config_file;
mod first_mirror;
mod folder_board;
mod forge;
mod infer;
mod issue_tracker;
mod new_databases;
mod nightly_jobs;
mod options;
mod org;
mod proposal;
mod python;
mod recipes;
mod registries;
mod repos;
mod route;
mod setup;
mod steps;
mod token;
mod tracker;
mod trust;

pub use add_repo::{RepoCommand, run_repo};
pub use options::Options;
pub use steps::run;
