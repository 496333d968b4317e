//! The commands that set a worker up and check it.

pub mod demo;
pub mod demo_org;
pub mod doctor;
pub mod init;
pub mod mirror;
pub mod service;
pub mod unit;
