//! Reads the plan's usage windows and credits from the CLI's reports.

use serde_json::Value;

use crate::base::clock::Time;
use crate::model::{Provider, Window};
use crate::services::runner::Limits;

/// Takes a `rateLimits` object. One without windows says nothing, and changes nothing.
pub fn update(limits: &mut Limits, report: &Value) {
    let windows: Vec<_> =
        ["primary", "secondary"].iter().filter_map(|key| window(key, &report[key])).collect();
    if windows.is_empty() {
        return;
    }
    let full = || windows.iter().filter(|window| window.utilization >= 1.0);
    let has_credits = report["credits"]["hasCredits"] == true || report["credits"]["unlimited"] == true;
    // Another id is the allowance of one model, which is not the plan's.
    let is_plan = report["limitId"].as_str().is_none_or(|id| id == "codex");
    let is_full = full().next().is_some();
    if is_plan || is_full {
        (limits.rejected, limits.overage) = (is_full, is_full && has_credits);
        limits.resets_at = full().filter_map(|window| window.resets_at).max();
    }
    if is_plan {
        limits.windows = windows;
    }
}

/// Named by its length, since plans differ in which key holds which window.
fn window(key: &str, value: &Value) -> Option<Window> {
    let name = match value["windowDurationMins"].as_u64() {
        Some(300) => "five_hour".into(),
        Some(10_080) => "seven_day".into(),
        Some(minutes) if minutes % 1440 == 0 => format!("{}_day", minutes / 1440),
        Some(minutes) => format!("{minutes}_minute"),
        None => key.into(),
    };
    Some(Window {
        provider: Provider::Codex,
        name,
        utilization: (value["usedPercent"].as_f64()? / 100.0).clamp(0.0, 1.0),
        resets_at: value["resetsAt"].as_i64().and_then(|seconds| Time::from_timestamp(seconds, 0)),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn after(used: [u32; 2], credits: Value) -> Limits {
        let mut limits = Limits::default();
        let report = json!({
            "primary": {"usedPercent": used[0], "windowDurationMins": 10_080, "resetsAt": 2000},
            "secondary": {"usedPercent": used[1], "windowDurationMins": 300, "resetsAt": 1000},
            "credits": credits,
        });
        update(&mut limits, &report);
        update(&mut limits, &json!({"primary": null, "secondary": null}));
        limits
    }

    #[test]
    fn a_limit_lasts_until_the_last_full_window_resets() {
        let reset = |used| after(used, Value::Null).resets_at.map(|time| time.timestamp());
        assert_eq!([reset([40, 99]), reset([40, 100]), reset([100, 100])], [None, Some(1000), Some(2000)]);
        assert_eq!(after([40, 12], Value::Null).windows[0].name, "seven_day");
    }

    #[test]
    fn credits_are_overage_only_when_a_window_is_full() {
        let overage = |used, has: bool| after(used, json!({"hasCredits": has})).overage;
        assert!(overage([3, 100], true) && !overage([3, 99], true) && !overage([3, 100], false));
    }
}
