//! The `runner` key, and which of several runners a `model` is meant for.

use std::collections::BTreeSet;

use super::session_settings::SessionSettings;
use super::table::{Read, Table};
use super::{Config, Org};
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
        runners.push(runner);
    }
    Ok(if runners.is_empty() { vec![Provider::default()] } else { distinct(runners) })
}

/// Each once, in the order in which they first come.
pub fn distinct(runners: impl IntoIterator<Item = Provider>) -> Vec<Provider> {
    let mut seen = BTreeSet::new();
    runners.into_iter().filter(|runner| seen.insert(*runner)).collect()
}

impl SessionSettings {
    /// Keeps those of its runners that are in `wanted`, in that order. It does nothing if there are none.
    pub fn narrow_runners(&mut self, wanted: &[Provider]) {
        let kept: Vec<_> = wanted.iter().copied().filter(|runner| self.runners.contains(runner)).collect();
        if kept.is_empty() {
            return;
        }
        for model in [&mut self.model, &mut self.operator_model] {
            model.take_if(|model| !kept.contains(&owner_of_model(model, &self.runners)));
        }
        self.runners = kept;
    }
}

impl Config {
    /// Those that any task may use. Jobs and agents name their own.
    pub fn runners(&self) -> Vec<Provider> {
        distinct(self.orgs.iter().flat_map(Org::runners))
    }

    /// The argv that starts its CLI.
    pub fn bin_of(&self, runner: Provider) -> &[String] {
        match runner {
            Provider::Claude => &self.claude_bin,
            Provider::Codex => &self.codex.bin,
        }
    }

    pub fn allows_overage(&self, runner: Provider) -> bool {
        match runner {
            Provider::Claude => self.allow_overage,
            Provider::Codex => self.codex.allow_overage,
        }
    }

    /// Starts a sentence on what the operator's pause or a budget holds.
    pub fn all_work(&self) -> String {
        let titles: Vec<_> = self.runners().into_iter().map(Provider::title).collect();
        format!("{} work", titles.join(" and "))
    }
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
