//! The outside world: boards, forges, leases, memory, the runners, the sandbox, git and Telegram.

pub mod board;
pub mod forge;
pub mod lease;
pub mod memory;
pub mod outbox;
pub mod runner;
pub mod sandbox;
pub mod telegram;
pub mod workspace;
