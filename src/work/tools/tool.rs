//! The definition of one of the worker's tools.

use anyhow::Result;
use futures_util::future::BoxFuture;
use serde_json::Value;

use crate::base::mcp::Gating;
use crate::run::Caller;

pub(super) struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    pub schema: fn() -> Value,
    /// `Free` for a tool that only reads, and `Ask` for one that removes something or acts outside the worker.
    pub gating: Gating,
    /// Whether a run is offered the tool and may call it.
    pub suits: fn(&Caller) -> bool,
    /// The limit for each run. A call that fails does not count.
    pub most_calls: u32,
    pub call: for<'a> fn(&'a Caller, &'a Value) -> BoxFuture<'a, Result<String>>,
}
