//! The built binary, with the real Claude Code, a scripted model and a Notion stand-in.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../support/mod.rs"]
mod support;

mod after;
mod alerts;
mod approvals;
mod attachments;
mod bad_input;
mod bids;
mod budgets;
mod chaos;
mod chat;
mod checks;
mod credentials;
mod cycle;
mod daemon;
mod dashboard;
mod demo;
mod disk;
mod doctor;
mod dry_run;
mod endings;
mod engines;
mod feedback;
mod growth;
mod guard;
mod hangs;
mod hosts;
mod init;
mod jobs;
mod journal;
mod ledger;
mod limits;
mod mail;
mod mcp;
mod mirror;
mod nightly;
mod notion_faults;
mod outages;
mod parallel;
mod pauses;
mod prompt;
mod proposals;
mod questions;
mod recall;
mod recovery;
mod roster;
mod sandbox;
mod scripted_model;
mod secrets;
mod service;
mod status;
mod steering;
mod thrift;
mod workspaces;
