//! A tool call in the terms that the runners share: the tool names of `allowed_tools`.

use serde_json::Value;

use crate::base::text::{cut, secrets};

const TARGETS: [&str; 9] =
    ["command", "file_path", "pattern", "url", "query", "title", "description", "skill", "path"];

/// The tool and what it was aimed at, on one masked line.
pub fn summary(tool: &str, input: &Value) -> String {
    let target = TARGETS.iter().find_map(|key| input[key].as_str()).unwrap_or_default();
    cut::line(&secrets::mask(&format!("{tool} {}", cut::head(target, 2000))), 160)
}
