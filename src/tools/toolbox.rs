//! Which tools a run gets.

use std::sync::Arc;

use anyhow::{Result, bail};
use async_trait::async_trait;
use serde_json::Value;

use super::journal::Journal;
use crate::run::Caller;
use crate::session::mcp::{ToolSpec, Tools};
use crate::text::cut;

const ALL: &[&dyn Tool] = &[&Journal];

#[async_trait]
pub(super) trait Tool: Send + Sync {
    fn spec(&self) -> ToolSpec;

    /// A run is offered, and can call, only the tools that it can use.
    fn suits(&self, _caller: &Caller) -> bool {
        true
    }

    async fn call(&self, caller: &Caller, arguments: &Value) -> Result<String>;
}

struct Toolbox(Caller);

pub fn for_caller(caller: Caller) -> Arc<dyn Tools> {
    Arc::new(Toolbox(caller))
}

impl Toolbox {
    fn offered(&self) -> impl Iterator<Item = &'static dyn Tool> {
        ALL.iter().copied().filter(|tool| tool.suits(&self.0))
    }
}

#[async_trait]
impl Tools for Toolbox {
    fn list(&self) -> Vec<ToolSpec> {
        self.offered().map(Tool::spec).collect()
    }

    async fn call(&self, name: &str, arguments: &Value) -> Result<String> {
        let Some(tool) = self.offered().find(|tool| tool.spec().name == name) else {
            bail!("this run has no tool `{}`", cut::line(name, 80));
        };
        tool.call(&self.0, arguments).await
    }
}
