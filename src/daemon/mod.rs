//! The process that holds the state folder: its event loop, and how commands reach it.

mod agenda;
mod agents;
mod calls;
mod code;
mod companion;
mod complaints;
pub mod control;
mod dispatch;
mod holder;
mod jobs;
pub mod lock;
pub mod log;
mod lookout;
mod round;
mod settings;
mod signals;
pub mod steering;
mod systemd;
mod ticket;
mod upkeep;
mod verdicts;
mod worker;

pub use code::Code;
pub use companion::Companion;
pub use holder::{run, submit, submit_until};
pub use settings::Settings;
pub use signals::Signals;
