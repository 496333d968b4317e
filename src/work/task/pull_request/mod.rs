//! Following a task's pull requests: what happens there resumes its session, or sets its card to Done.

mod decision;
pub mod forge_poll;
mod message;
mod news;
pub(super) mod record;
pub(super) mod reply;
pub mod round;
#[cfg(test)]
mod tests;
