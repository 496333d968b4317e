//! The `runner` key, and which of several runners a `model` is meant for.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::table::{Read, Table};
use crate::base::text::cut;

const CLAUDE_ALIASES: [&str; 6] = ["opus", "sonnet", "haiku", "fable", "best", "default"];

/// Which runner a session uses, and so whose account. Usage limits, pauses and outages are kept for each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Provider {
    #[default]
    Claude,
    Codex,
}

impl Provider {
    pub const ALL: [Provider; 2] = [Provider::Claude, Provider::Codex];

    /// As in the configuration and in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Provider::Claude => "claude",
            Provider::Codex => "codex",
        }
    }

    /// Puts its title before `text`, unless it is Claude and no other runner is in use.
    pub fn qualify(self, text: &str, has_other_runners: bool) -> String {
        if has_other_runners || self != Provider::Claude {
            format!("{} {text}", self.title())
        } else {
            text.into()
        }
    }

    /// For a sentence.
    pub fn title(self) -> &'static str {
        match self {
            Provider::Claude => "Claude",
            Provider::Codex => "Codex",
        }
    }

    /// The name of its CLI, for a sentence.
    pub fn program(self) -> &'static str {
        match self {
            Provider::Claude => "Claude Code",
            Provider::Codex => "Codex",
        }
    }

    /// Whether its runs report a price.
    pub fn is_priced(self) -> bool {
        self == Provider::Claude
    }

    pub fn named(name: &str) -> Option<Provider> {
        Provider::ALL.into_iter().find(|runner| runner.name().eq_ignore_ascii_case(name.trim()))
    }
}

/// In order of preference. Never empty.
pub fn read(table: &mut Table) -> Read<Vec<Provider>> {
    let mut runners = Vec::new();
    for name in table.list("runner")? {
        let runner = Provider::named(&name).ok_or_else(|| {
            let cause = format!("there is no runner `{}`", cut::line(&name, 80));
            table.problem("runner", cause, "write `claude`, `codex`, or a list such as `[claude, codex]`")
        })?;
        runners.push(runner);
    }
    Ok(if runners.is_empty() { vec![Provider::default()] } else { distinct(runners) })
}

/// Each once, in the order in which they first come.
pub fn distinct(runners: impl IntoIterator<Item = Provider>) -> Vec<Provider> {
    let mut seen = BTreeSet::new();
    runners.into_iter().filter(|runner| seen.insert(*runner)).collect()
}

/// Whether `model` would go to none of the listed runners.
pub fn is_for_none(model: &str, listed: &[Provider]) -> bool {
    !listed.contains(&owner_of_model(model, listed))
}

/// Claude's names go to Claude alone. Any other goes to Codex where that is listed.
pub fn owner_of_model(model: &str, listed: &[Provider]) -> Provider {
    let model = model.to_lowercase();
    let is_claudes = model.contains("claude") || CLAUDE_ALIASES.iter().any(|alias| model.starts_with(alias));
    if is_claudes || !listed.contains(&Provider::Codex) { Provider::Claude } else { Provider::Codex }
}
