//! The process that holds the state folder: its event loop, and how commands reach it.

mod code;
pub mod control;
mod dispatch;
pub mod lock;
pub mod log;
mod lookout;
mod round;
mod settings;
mod signals;
mod ticket;
mod worker;

pub use code::Code;
pub use settings::Settings;
pub use worker::submit;
