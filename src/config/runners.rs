//! The `runner` key, and which of several runners a `model` is meant for.

use super::table::{Read, Table};
use crate::base::text::cut;
use crate::model::Provider;

const CLAUDE_ALIASES: [&str; 6] = ["opus", "sonnet", "haiku", "fable", "best", "default"];

/// In order of preference. Never empty.
pub fn read(table: &mut Table) -> Read<Vec<Provider>> {
    let mut runners = Vec::new();
    for name in table.list("runner")? {
        let runner = Provider::named(&name).ok_or_else(|| {
            let cause = format!("there is no runner `{}`", cut::line(&name, 80));
            table.problem("runner", cause, "write `claude`, `codex`, or a list such as `[claude, codex]`")
        })?;
        if !runners.contains(&runner) {
            runners.push(runner);
        }
    }
    Ok(if runners.is_empty() { vec![Provider::default()] } else { runners })
}

/// Claude's names go to Claude alone. Any other goes to Codex where that is listed.
pub fn owner_of_model(model: &str, listed: &[Provider]) -> Provider {
    let model = model.to_lowercase();
    let is_claudes = model.contains("claude") || CLAUDE_ALIASES.iter().any(|alias| model.starts_with(alias));
    if is_claudes || !listed.contains(&Provider::Codex) { Provider::Claude } else { Provider::Codex }
}
