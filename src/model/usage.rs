//! What a session has cost, and how full the subscription's windows are.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::base::clock::Time;
use crate::base::sort;
pub use crate::config::runners::Provider;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ModelUse {
    pub cost_usd: f64,
    /// Without `cache_read`.
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
}

/// As the CLI reports them these are cumulative over a session, resumes included.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    pub cost_usd: f64,
    pub models: BTreeMap<String, ModelUse>,
    /// The runner gives tokens and no price, so `cost_usd` says nothing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_unpriced: bool,
}

impl Totals {
    pub fn unpriced(models: BTreeMap<String, ModelUse>) -> Totals {
        Totals { cost_usd: 0.0, models, is_unpriced: true }
    }

    pub fn price(&self) -> Option<f64> {
        (!self.is_unpriced).then_some(self.cost_usd)
    }

    /// What `max_tokens` counts.
    pub fn counted_tokens(&self) -> u64 {
        self.tokens(|used| used.input.saturating_add(used.output))
    }

    /// Totals below the earlier ones mean that the CLI started counting again.
    pub fn growth_since(&self, earlier: &Totals) -> Totals {
        if self.cost_usd < earlier.cost_usd
            || (self.is_unpriced && self.counted_tokens() < earlier.counted_tokens())
        {
            return self.clone();
        }
        let grown = self.models.iter().map(|(model, now)| {
            let before = earlier.models.get(model).copied().unwrap_or_default();
            let grown = ModelUse {
                cost_usd: rounded(now.cost_usd - before.cost_usd),
                input: now.input.saturating_sub(before.input),
                output: now.output.saturating_sub(before.output),
                cache_read: now.cache_read.saturating_sub(before.cache_read),
            };
            (model.clone(), grown)
        });
        let models = sort::collect(grown.filter(|(_, grown)| *grown != ModelUse::default()));
        Totals { cost_usd: rounded(self.cost_usd - earlier.cost_usd), models, is_unpriced: self.is_unpriced }
    }

    pub fn tokens(&self, kind: impl Fn(&ModelUse) -> u64) -> u64 {
        self.models.values().map(kind).fold(0, u64::saturating_add)
    }
}

/// Without the noise that subtracting floats leaves.
fn rounded(usd: f64) -> f64 {
    (usd.max(0.0) * 1e9).round() / 1e9
}

/// One of the subscription's limits, such as `five_hour`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Window {
    #[serde(default)]
    pub provider: Provider,
    pub name: String,
    /// From 0 to 1.
    pub utilization: f64,
    pub resets_at: Option<Time>,
}

impl Window {
    /// With its runner, unless that is Claude and no other is in use.
    pub fn label(&self, has_other_runners: bool) -> String {
        self.provider.qualify(&self.name, has_other_runners)
    }
}
