//! The command line: parse, call, print.

mod arguments;
mod demo;
mod demo_org;
mod doctor;
mod dry_run;
mod entry;
mod jobs;
mod once;
mod print;
mod relay;
mod runs;

pub use entry::main;
