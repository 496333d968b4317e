//! The dashboard: pages, their JSON, actions and metrics, served from inside the daemon.

mod actions;
mod cache;
mod charts;
mod diff;
mod failure;
mod guard;
mod layout;
mod markdown;
mod metrics;
mod pages;
mod parts;
mod routes;
mod server;
mod site;
mod task_actions;
pub mod token;

pub use server::Dashboard;
