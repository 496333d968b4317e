//! Requests that wait for a person, and their notifications.

pub mod alerts;
pub mod notify;
pub mod plans;
pub mod questions;
pub mod to_people;
