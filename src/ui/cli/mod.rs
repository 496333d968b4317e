//! The command line: parse, call, print.

mod add;
mod agents;
mod allow;
mod arguments;
mod attention;
mod chat;
mod chat_input;
mod chat_turn;
mod cost;
mod digest;
mod dry_run;
mod engines;
mod entry;
mod gc;
mod help;
mod holder;
mod hook;
mod jobs;
mod jobs_check;
mod login;
mod logs;
mod manual;
mod merging;
mod once;
mod open;
mod outbox;
mod people;
mod recall;
mod relay;
mod review;
mod runs;
mod send_back;
mod status;
mod steer;
mod transcripts;

pub use entry::main;
