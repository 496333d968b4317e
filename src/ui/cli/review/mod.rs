//! `review`: the cards that wait for a verdict, as a table or one by one.

mod command;
mod pager;
mod table;
mod walk;

pub use command::{Options, run};
