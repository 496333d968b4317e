//! What runs are for: tasks, jobs and standing agents.

pub mod agent;
pub mod filing;
pub mod gc;
pub mod job;
pub mod recover;
pub mod task;
pub mod tools;
pub mod transcripts;
