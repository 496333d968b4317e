//! The process that holds the state folder: its event loop, and how commands reach it.

mod admission_cache;
mod agents;
mod alerts;
mod board_poller;
mod code;
mod commands;
pub mod control;
mod dispatch;
mod event_loop;
mod flows;
mod following;
mod frontend;
mod holder;
mod job_queue;
mod jobs;
pub mod lock;
pub mod log;
mod pending_command;
mod rotation;
mod serve;
mod settings;
mod signals;
mod systemd;
mod upkeep;
mod worker;

#[cfg(test)]
pub use {signals::Asked, worker::Worker};

pub use code::Code;
pub use frontend::Frontend;
pub use holder::{run, submit, submit_until};
pub use settings::Settings;
pub use signals::Signals;
