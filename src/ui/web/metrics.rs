//! `/metrics`, in Prometheus's text format. All are gauges, since a total would read the whole history.

use anyhow::Result;
use serde_json::json;

use super::site::Site;
use crate::base::clock::Time;
use crate::model::RequestKind;
use crate::ops::report::{self, OrgState};
use crate::run::admission::budget::Meter;
use crate::store::requests;

const OUTCOMES: [&str; 7] = ["done", "flagged", "failed", "interrupted", "paused", "waiting", "cancelled"];

type Sample = (String, f64);

#[derive(Default)]
struct Sheet(String);

impl Sheet {
    fn gauge(&mut self, name: &str, help: &str, samples: impl IntoIterator<Item = Sample>) {
        self.0 += &format!("# HELP agent_worker_{name} {help}\n# TYPE agent_worker_{name} gauge\n");
        self.0.extend(
            samples.into_iter().map(|(labels, value)| format!("agent_worker_{name}{labels} {value}\n")),
        );
    }
}

fn sample(labels: &[(&str, &str)], value: impl Into<f64>) -> Sample {
    let pair = |(name, text): &(&str, &str)| {
        format!("{name}=\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
    };
    let pairs: Vec<_> = labels.iter().map(pair).collect();
    (if pairs.is_empty() { String::new() } else { format!("{{{}}}", pairs.join(",")) }, value.into())
}

fn of_meter(meter: &Meter, value: f64) -> Sample {
    let (org, window) =
        (meter.org.as_deref().unwrap_or_default(), meter.window.as_deref().unwrap_or_default());
    sample(&[("org", org), ("key", json!(meter.key).as_str().unwrap_or_default()), ("window", window)], value)
}

pub fn text(site: &Site, now: Time) -> Result<String> {
    let (status, open) =
        (report::gather(&site.config, &site.reader, now)?, site.reader.read(requests::open)?);
    let each_org = |value: fn(&OrgState) -> Option<f64>| {
        status.orgs.iter().filter_map(move |org| Some(sample(&[("org", &org.name)], value(org)?)))
    };
    let of_kind = |kind: RequestKind| {
        sample(&[("kind", kind.name())], open.iter().filter(|request| request.kind == kind).count() as f64)
    };
    let of_outcome =
        |outcome| sample(&[("outcome", outcome)], status.today.outcomes.get(outcome).copied().unwrap_or(0));
    let (mut sheet, seconds) = (Sheet::default(), |time: Time| time.timestamp() as f64);
    sheet.gauge("build_info", "Always 1.", [sample(&[("version", env!("CARGO_PKG_VERSION"))], 1)]);
    sheet.gauge(
        "start_time_seconds",
        "When the daemon started.",
        status.worker.since.map(|since| sample(&[], seconds(since))),
    );
    sheet.gauge("runs_live", "Runs that have no outcome yet.", [sample(&[], status.running.len() as f64)]);
    sheet.gauge("runs_today", "Runs that started since midnight and have ended.", OUTCOMES.map(of_outcome));
    sheet.gauge(
        "runs_unpriced_today",
        "Those of them whose price is unknown.",
        [sample(&[], status.today.unpriced)],
    );
    sheet.gauge(
        "cost_today_dollars",
        "List price of the runs that started since midnight.",
        [sample(&[], status.today.cost_usd)],
    );
    sheet.gauge(
        "requests_open",
        "What waits for a person.",
        [RequestKind::Question, RequestKind::Approval, RequestKind::Alert].map(of_kind),
    );
    sheet.gauge("paused", "1 while any pause holds.", [sample(&[], !status.pauses.is_empty())]);
    sheet.gauge("held", "1 while no Claude run may start.", each_org(|org| Some(org.held.is_some().into())));
    sheet.gauge("queued_tasks", "Tasks that wait for a run.", each_org(|org| Some(org.queue.total as f64)));
    sheet.gauge(
        "unsent_writes",
        "Writes that are not on the board.",
        each_org(|org| Some((org.unsent.pending + org.unsent.set_aside) as f64)),
    );
    sheet.gauge(
        "memory_age_seconds",
        "Time since the mirror was refreshed.",
        each_org(|org| Some(org.memory.age_seconds? as f64)),
    );
    let windows = status.windows.iter().map(|window| sample(&[("window", &window.name)], window.utilization));
    sheet.gauge("window_used_ratio", "How full a subscription window is.", windows);
    sheet.gauge(
        "budget_used",
        "In the unit of its key.",
        status.budgets.iter().map(|meter| of_meter(meter, meter.used)),
    );
    sheet.gauge(
        "budget_limit",
        "In the unit of its key.",
        status.budgets.iter().map(|meter| of_meter(meter, meter.limit)),
    );
    let results = status
        .jobs
        .iter()
        .filter_map(|job| Some(sample(&[("name", &job.name), ("result", job.last_result?)], 1)));
    sheet.gauge("job_last_result", "Always 1.", results);
    let attempts =
        status.jobs.iter().filter_map(|job| Some(sample(&[("name", &job.name)], seconds(job.last_attempt?))));
    sheet.gauge("job_last_attempt_time_seconds", "When a job was last tried.", attempts);
    Ok(sheet.0)
}
