//! The `sandbox` setting at work: whether this machine supports it, and what a confined command reaches.

mod support;

pub use support::why_unavailable;
