//! The `sandbox` setting at work: whether this machine supports it, and what a confined command reaches.

mod bubblewrap;
pub mod placeholders;
mod proxy;
mod scope;
mod support;

pub use bubblewrap::{Confined, with_network};
pub use scope::Scope;
pub use support::{unsupported_system, why_unavailable};
