//! What waits for a person, and how they are told.

pub mod alerts;
pub mod notify;
pub mod questions;
