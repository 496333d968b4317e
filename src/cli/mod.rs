//! The command line: parse, call, print.

mod agents;
mod arguments;
mod attention;
mod cost;
mod demo;
mod demo_org;
mod digest;
mod doctor;
mod dry_run;
mod engines;
mod entry;
mod gc;
mod hindsight;
mod holder;
mod hook;
mod init;
mod jobs;
mod logs;
mod manual;
mod mcp;
mod mirror;
mod once;
mod outbox;
mod print;
mod recall;
mod relay;
mod runs;
mod scope;
mod send;
mod service;
mod status;
mod steer;
mod unit;

pub use entry::main;
