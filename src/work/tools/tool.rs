//! What each of the worker's tools provides.

use anyhow::Result;
use async_trait::async_trait;
use serde_json::Value;

use crate::base::mcp::{Gating, ToolSpec};
use crate::run::Caller;

#[async_trait]
pub(super) trait Tool: Send + Sync {
    fn spec(&self) -> ToolSpec;

    /// A run is offered, and can call, only the tools that it can use.
    fn suits(&self, caller: &Caller) -> bool {
        caller.run.kind != crate::model::Kind::Subagent || self.spec().read_only
    }

    /// A tool that removes something, or acts outside the worker, says `Ask`.
    fn gating(&self) -> Gating {
        if self.spec().read_only { Gating::Free } else { Gating::Strict }
    }

    /// For each run. A call that fails does not count.
    fn most_calls(&self) -> u32 {
        u32::MAX
    }

    async fn call(&self, caller: &Caller, arguments: &Value) -> Result<String>;
}
