//! `status`: the overview on one screen.

mod command;
mod screen;
mod sections;

pub use command::{Options, run};
