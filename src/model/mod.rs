//! Plain data that the worker stores and passes between its layers.

pub mod check;
pub mod health;
pub mod run;
