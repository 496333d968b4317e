//! Which tools a run gets.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Result, anyhow, bail};
use async_trait::async_trait;
use serde_json::Value;

use super::tool::Tool;
use super::{attention, family, journal, propose, recall, reminders};
use crate::base::blocking;
use crate::base::mcp::{Gating, ToolSpec, Tools};
use crate::base::text::{cut, secrets};
use crate::run::Caller;

const ALL: &[Tool] = &[
    journal::JOURNAL,
    recall::RECALL,
    propose::PROPOSE_TASK,
    attention::REQUEST_ATTENTION,
    attention::RESOLVE_ATTENTION,
    family::LIST_AGENTS,
    family::SEND_MESSAGE,
    family::SPAWN_SUBAGENT,
    family::START_SESSION,
    reminders::ADD_REMINDER,
    reminders::LIST_REMINDERS,
    reminders::REMOVE_REMINDER,
];

struct Toolbox {
    caller: Caller,
    /// For each tool of `ALL`.
    calls: [AtomicU32; ALL.len()],
}

pub fn for_caller(caller: Caller) -> Arc<dyn Tools> {
    Arc::new(Toolbox { caller, calls: std::array::from_fn(|_| AtomicU32::new(0)) })
}

impl Toolbox {
    fn offered(&self) -> impl Iterator<Item = (&'static Tool, &AtomicU32)> {
        ALL.iter().zip(&self.calls).filter(|(tool, _)| (tool.suits)(&self.caller))
    }
}

#[async_trait]
impl Tools for Toolbox {
    fn list(&self) -> Vec<ToolSpec> {
        let spec = |tool: &Tool| ToolSpec {
            name: tool.name,
            description: tool.description,
            schema: (tool.schema)(),
            read_only: tool.gating == Gating::Free,
        };
        self.offered().map(|(tool, _)| spec(tool)).collect()
    }

    fn gating(&self, name: &str) -> Gating {
        self.offered().find(|(tool, _)| tool.name == name).map_or(Gating::Ask, |(tool, _)| tool.gating)
    }

    async fn call(&self, name: &str, arguments: &Value) -> Result<String> {
        let Some((tool, calls)) = self.offered().find(|(tool, _)| tool.name == name) else {
            bail!("this run has no tool `{}`", cut::line(name, 80));
        };
        // Before a tool cuts, escapes or stores them.
        let mut arguments = arguments.clone();
        let texts = arguments.as_object().into_iter().flat_map(|fields| fields.values());
        let size = texts.map(|text| text.as_str().map_or(0, str::len)).sum();
        let arguments = &blocking::if_large(size, move || {
            secrets::mask_strings(&mut arguments);
            arguments
        })
        .await;
        // Counted first, since calls run side by side.
        let answer = match calls.fetch_add(1, Relaxed) < tool.most_calls {
            true => (tool.call)(&self.caller, arguments).await,
            false => Err(anyhow!(
                "the limit is {} calls of `{name}` per run; do not call it again",
                tool.most_calls
            )),
        };
        calls.fetch_sub(answer.is_err().into(), Relaxed);
        answer
    }
}
