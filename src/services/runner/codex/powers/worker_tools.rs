//! The worker's own tools behind the approval gate, whichever way Codex calls them.

use std::sync::Arc;

use anyhow::{Result, bail};
use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::Value;

use super::servers::tool_name;
use crate::base::mcp::{Gating, ToolSpec, Tools};
use crate::model::Denial;
use crate::services::runner::gate::{Call, Effect, Gatekeeper, Ruling};

pub struct GatedTools {
    pub tools: Arc<dyn Tools>,
    pub gate: Option<Arc<dyn Gatekeeper>>,
    pub denials: Mutex<Vec<Denial>>,
}

#[async_trait]
impl Tools for GatedTools {
    fn list(&self) -> Vec<ToolSpec> {
        self.tools.list()
    }

    async fn call(&self, name: &str, arguments: &Value) -> Result<String> {
        if let Some(gate) = &self.gate {
            let tool = tool_name("worker", name);
            let call = Call::new(&tool, arguments.clone(), Effect::Declared(self.gating(name)));
            if let Ruling::Deny(reason) = gate.rule(call).await {
                self.denials.lock().push(Denial::of(&tool, arguments));
                bail!(reason);
            }
        }
        self.tools.call(name, arguments).await
    }

    fn gating(&self, name: &str) -> Gating {
        self.tools.gating(name)
    }
}
