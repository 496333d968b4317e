//! General helpers that do not depend on tasks or boards.

pub mod blocking;
pub mod clock;
pub mod http;
pub mod keyed_locks;
pub mod loopback;
pub mod mcp;
pub mod process;
pub mod sort;
pub mod text;
