//! Reads costs and usage limits from the CLI's events.

use serde_json::Value;

use crate::base::clock::Time;
use crate::base::sort;
use crate::model::{ModelUse, Provider, Totals, Window};
use crate::services::runner::Limits;

/// A limit such as `seven_day_opus` binds one of these.
const MODEL_FAMILIES: [&str; 3] = ["opus", "sonnet", "haiku"];

impl Totals {
    /// `None` when the result has no price at all: unknown is not zero.
    pub(super) fn of(result: &Value) -> Option<Totals> {
        let price = |value: &Value| value.as_f64().filter(|price| (0.0..1e9).contains(price));
        let listed = || result["modelUsage"].as_object().into_iter().flatten();
        let models = listed().map(|(model, used)| {
            let count = |key: &str| used[key].as_u64().unwrap_or(0);
            let cost_usd = price(&used["costUSD"]).unwrap_or(0.0);
            let (input, output, cache_read) =
                (count("inputTokens"), count("outputTokens"), count("cacheReadInputTokens"));
            (model.clone(), ModelUse { cost_usd, input, output, cache_read })
        });
        let by_model = || listed().filter_map(|(_, used)| price(&used["costUSD"])).reduce(|a, b| a + b);
        Some(Totals {
            is_unpriced: false,
            cost_usd: price(&result["total_cost_usd"]).or_else(by_model)?,
            models: sort::collect(models),
        })
    }
}

impl Limits {
    pub(super) fn of(info: &Value) -> Limits {
        let reset = |value: &Value| Time::from_timestamp(value["resetsAt"].as_f64()? as i64, 0);
        let window = |name: &str, value: &Value| {
            Some(Window {
                provider: Provider::Claude,
                name: name.into(),
                utilization: value["utilization"].as_f64()?,
                resets_at: reset(value),
            })
        };
        let listed = info["unifiedWindows"].as_object().into_iter().flatten();
        let mut windows: Vec<_> = listed.filter_map(|(name, value)| window(name, value)).collect();
        if windows.is_empty() {
            windows.extend(info["rateLimitType"].as_str().and_then(|name| window(name, info)));
        }
        Limits {
            rejected: info["status"] == "rejected",
            overage: info["isUsingOverage"] == true || info["overageInUse"] == true,
            model: MODEL_FAMILIES
                .into_iter()
                .find(|family| info["rateLimitType"].as_str().is_some_and(|limit| limit.ends_with(family)))
                .map(String::from),
            resets_at: reset(info),
            windows,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn totals(cost: f64, input: u64) -> Totals {
        Totals::of(
            &json!({"total_cost_usd": cost, "modelUsage": {"m": {"costUSD": cost, "inputTokens": input}}}),
        )
        .unwrap()
    }

    #[test]
    fn a_resumed_run_costs_the_growth() {
        assert_eq!(totals(0.009, 3000).growth_since(&totals(0.006, 2000)), totals(0.003, 1000));
    }

    #[test]
    fn totals_that_restarted_count_whole() {
        assert_eq!(totals(0.003, 1000).growth_since(&totals(0.006, 2000)), totals(0.003, 1000));
    }

    #[test]
    fn no_figures_is_unpriced() {
        assert_eq!(Totals::of(&json!({"type": "result", "modelUsage": {}})), None);
    }
}
