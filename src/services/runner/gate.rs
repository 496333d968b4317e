//! How a runner asks the approval gate about a tool call.

use std::path::PathBuf;

use async_trait::async_trait;
use serde_json::Value;

use crate::base::mcp::Gating;

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    Declared(Gating),
    /// The file, with symlinks resolved.
    Edit(PathBuf),
    Shell(String),
}

pub struct Call {
    pub tool: String,
    pub input: Value,
    /// One masked line.
    pub summary: String,
    pub subagent: Option<String>,
    pub effect: Effect,
}

impl Call {
    pub fn new(tool: &str, input: Value, effect: Effect) -> Call {
        Call { tool: tool.into(), summary: super::call::summary(tool, &input), input, subagent: None, effect }
    }
}

/// What a subagent answered, as the CLI itself attributes it.
pub struct Report {
    pub subagent: String,
    pub prompt: String,
    /// `None` if it was cut off.
    pub answer: Option<String>,
}

pub enum Ruling {
    /// The permission rules decide.
    Pass,
    /// It runs, unless a deny rule covers it.
    Allow,
    /// The model reads this.
    Deny(String),
}

#[async_trait]
pub trait Gatekeeper: Send + Sync {
    async fn rule(&self, call: Call) -> Ruling;
    fn note_report(&self, report: Report);
}
