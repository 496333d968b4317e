//! The outside world: boards, forges, leases, memory, the runner and git.

pub mod board;
pub mod forge;
pub mod lease;
pub mod memory;
pub mod outbox;
pub mod runner;
pub mod sandbox;
pub mod workspace;
