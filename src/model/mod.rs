//! Plain data that the worker stores and passes between its layers.

mod change;
mod check;
mod decision;
mod ending;
mod following;
mod health;
mod job;
mod lease;
mod person;
mod pull_request;
mod request;
mod run;
mod session;
mod task;
mod telegram;
mod usage;
mod workspace;
mod write;

pub use change::*;
pub use check::*;
pub use decision::*;
pub use ending::*;
pub use following::*;
pub use health::*;
pub use job::*;
pub use lease::*;
pub use person::*;
pub use pull_request::*;
pub use request::*;
pub use run::*;
pub use session::*;
pub use task::*;
pub use telegram::*;
pub use usage::*;
pub use workspace::*;
pub use write::*;
