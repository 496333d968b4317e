//! The commands that set a worker up and check it.

pub mod demo;
mod demo_org;
pub mod doctor;
pub mod init;
mod launchd;
pub mod mirror;
pub mod service;
mod unit;
