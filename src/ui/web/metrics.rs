//! `/metrics`, in Prometheus's text format. All are gauges, since a total would read the whole history.

use anyhow::Result;
use serde_json::json;

use super::site::Site;
use crate::base::clock::Time;
use crate::model::{Provider, RequestKind};
use crate::ops::report::{self, OrgState};
use crate::run::admission::budget::Meter;
use crate::store::requests;

const OUTCOMES: [&str; 7] = ["done", "flagged", "failed", "interrupted", "paused", "waiting", "cancelled"];

type Sample = (String, f64);

#[derive(Default)]
struct Sheet(String);

impl Sheet {
    /// A gauge with one sample and no labels.
    fn value(&mut self, name: &str, help: &str, value: impl Into<f64>) {
        self.gauge(name, help, [sample(&[], value)]);
    }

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

/// Claude's series have no `runner` label, so that they stay the same when another runner is added.
fn of_runner(runner: Provider, labels: &[(&str, &str)], value: f64) -> Sample {
    let label = (runner != Provider::Claude).then_some(("runner", runner.name()));
    sample(&[labels, label.as_slice()].concat(), value)
}

pub fn text(site: &Site, now: Time) -> Result<String> {
    let (status, open) =
        (report::gather(&site.config, &site.reader, now)?, site.reader.read(requests::open)?);
    let each_org = |value: fn(&OrgState) -> Option<f64>| {
        status.orgs.iter().filter_map(move |org| Some(sample(&[("org", &org.name)], value(org)?)))
    };
    let each_budget = |value: fn(&Meter) -> f64| {
        status.budgets.iter().map(move |meter| {
            let [org, window] = [&meter.org, &meter.window].map(|label| label.as_deref().unwrap_or_default());
            let key = json!(meter.key);
            of_runner(
                meter.runner.unwrap_or_default(),
                &[("org", org), ("key", key.as_str().unwrap_or_default()), ("window", window)],
                value(meter),
            )
        })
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
    sheet.value("runs_live", "Runs that have no outcome yet.", status.running.len() as f64);
    sheet.gauge("runs_today", "Runs that started since midnight and have ended.", OUTCOMES.map(of_outcome));
    sheet.value("runs_unpriced_today", "Those of them whose price is unknown.", status.today.unpriced);
    sheet.value(
        "cost_today_dollars",
        "List price of the runs that started since midnight.",
        status.today.cost_usd,
    );
    sheet.gauge(
        "requests_open",
        "What waits for a person.",
        [RequestKind::Question, RequestKind::Approval, RequestKind::Alert].map(of_kind),
    );
    sheet.value("paused", "1 while any pause holds.", !status.pauses.is_empty());
    let help = if status.has_other_runners() {
        "1 while no task may start."
    } else {
        "1 while no Claude run may start."
    };
    sheet.gauge("held", help, each_org(|org| Some(org.held.is_some().into())));
    if status.has_other_runners() {
        let samples = status.orgs.iter().flat_map(|org| {
            org.runners
                .iter()
                .map(|it| sample(&[("org", &org.name), ("runner", it.name.name())], it.held.is_some()))
        });
        sheet.gauge("runner_held", "1 while no task may start on this runner.", samples);
    }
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
    let windows = status
        .windows
        .iter()
        .map(|window| of_runner(window.provider, &[("window", &window.name)], window.utilization));
    sheet.gauge("window_used_ratio", "How full a subscription window is.", windows);
    sheet.gauge("budget_used", "In the unit of its key.", each_budget(|meter| meter.used));
    sheet.gauge("budget_limit", "In the unit of its key.", each_budget(|meter| meter.limit));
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
