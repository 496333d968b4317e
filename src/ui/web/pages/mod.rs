//! Each page is a value that is loaded once, and shown as HTML or as JSON.

pub mod jobs;
pub mod overview;
mod panels;
pub mod requests;
pub mod review;
pub mod run;
pub mod runs;
