//! Each page is a value that is loaded once, and shown as HTML or as JSON.

pub mod add;
pub mod jobs;
mod outcome;
pub mod overview;
mod panels;
pub mod requests;
pub mod review;
pub mod run;
pub mod runs;
pub mod task;
mod task_verdict;
