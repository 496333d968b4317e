//! What `doctor` says of a Notion board. Every request here is a read.

use std::sync::Arc;

use serde::de::IgnoredAny;
use serde_json::json;

use super::bids;
use super::client::{Call, Client};
use super::collection::{Binding, Collection};
use super::failure::{Failure, HOW_TO_SHARE, Outcome};
use super::journal::ActivityLog;
use super::replies::{DataSource, List, Page};
use super::tracker::TrackerColumns;
use crate::base::text::words;
use crate::config::Problem;
use crate::config::finding::Finding;
use crate::config::schema::{ClaimMode, Place, Schema, Stage};
use crate::services::board::BoardError;

const SHARED: &str = "shared with the integration";

/// The anchor or the knowledge base, which need no particular column.
#[derive(PartialEq)]
struct Optional<const IS_ANCHOR: bool>;

impl<const IS_ANCHOR: bool> Binding for Optional<IS_ANCHOR> {
    const KEY: &'static str = if IS_ANCHOR { "anchor" } else { "knowledge" };

    fn bind(_: &DataSource, _: &Schema) -> Result<Self, Problem> {
        Ok(Optional)
    }
}

pub struct Inspection<'a> {
    pub client: &'a Arc<Client>,
    pub schema: &'a Arc<Schema>,
}

fn failed(check: &str, failure: Failure) -> Finding {
    BoardError::from(failure).finding(check)
}

impl Inspection<'_> {
    pub async fn findings(&self) -> Vec<Finding> {
        let Place::Notion(ids) = &self.schema.place else { return Vec::new() };
        if let Err(failure) = self.client.send::<IgnoredAny>(&Call::get("users/me".into())).await {
            return vec![failed("token", failure)];
        }
        let mut findings = vec![Finding::ok("token", "Notion accepts it")];
        if let Some(tracker) = self.open::<TrackerColumns>(&ids.tracker, &mut findings).await {
            findings.extend(self.stages(&tracker));
            findings.extend(self.properties(&tracker));
            findings.extend(super::facts::bind(&tracker, self.schema).into_iter().map(|(fact, column)| {
                match column {
                    Ok(column) => {
                        Finding::ok("properties", format!("`{}` gets the {}", column.name, fact.key()))
                    }
                    Err(problem) => Finding::warn("properties", problem.finding(), problem.fix),
                }
            }));
            findings
                .push(self.comments(&tracker).await.unwrap_or_else(|failure| failed("comments", failure)));
            if self.schema.claim == ClaimMode::Comments && !findings.contains(&bids::without_rights()) {
                findings.push(
                    bids::inspect_inserting(self.client)
                        .await
                        .unwrap_or_else(|failure| failed("claim", failure)),
                );
            }
            findings.extend(self.chain(tracker).await);
        }
        if let Some(log) = self.open::<ActivityLog>(&ids.activity_log, &mut findings).await {
            findings.extend(self.entry_columns(&log));
        }
        if let Some(id) = &ids.anchor {
            self.open::<Optional<true>>(id, &mut findings).await;
        }
        if let Some(id) = &ids.knowledge {
            self.open::<Optional<false>>(id, &mut findings).await;
        }
        findings
    }

    async fn open<T: Binding>(&self, id: &str, findings: &mut Vec<Finding>) -> Option<DataSource> {
        let source = Collection::<T>::new(id, self.schema, self.client).source(None).await;
        findings.push(match &source {
            Ok(_) => Finding::ok(T::KEY, SHARED),
            Err(failure) => failed(T::KEY, failure.clone()),
        });
        source.ok()
    }

    fn stages(&self, source: &DataSource) -> Vec<Finding> {
        let tracker = match TrackerColumns::bind(source, self.schema) {
            Ok(tracker) => tracker,
            Err(problem) => return vec![Finding::of_problem("stages", &problem)],
        };
        let present = Stage::ALL.into_iter().filter_map(|stage| tracker.option(stage, self.schema).ok());
        let present: Vec<_> = present.map(|option| option.name.as_str()).collect();
        let mut findings = vec![Finding::ok("stages", present.join(", "))];
        let has_blockers = source.column(&self.schema.properties.blocked_by).is_some();
        for (stage, matters, loss) in [
            (Stage::Blocked, true, "a failed task goes to review"),
            (Stage::Done, has_blockers, "a task with a blocker waits for ever"),
        ] {
            if let (true, Err(problem)) = (matters, tracker.option(stage, self.schema)) {
                findings.push(Finding::warn(
                    "stages",
                    format!("{}, so {loss}", problem.finding()),
                    problem.fix,
                ));
            }
        }
        findings
    }

    /// Both are optional, but one that is there and ignored would mislead.
    fn properties(&self, tracker: &DataSource) -> [Finding; 2] {
        let judge = |key: &str, name: &str, kinds: &[&str], loss: &str| match tracker.column(name) {
            None => Finding::ok("properties", format!("the tracker has no `{name}`, so {loss}")),
            Some(column) if kinds.contains(&column.kind.as_str()) => {
                Finding::ok("properties", format!("`{}` is a {}", column.name, column.kind))
            }
            Some(column) => Finding::warn(
                "properties",
                format!("`{}` is {} property, so {loss}", column.name, words::a(&column.kind)),
                format!("make it a {}, or name another in `properties.{key}`", kinds[0]),
            ),
        };
        let (names, ranks) =
            (&self.schema.properties, ["number", "select", "status", "formula", "rollup", "rich_text"]);
        [
            judge("priority", &names.priority, &ranks, "tasks go oldest first"),
            judge("blocked_by", &names.blocked_by, &["relation"], "no task waits for another"),
        ]
    }

    fn entry_columns(&self, source: &DataSource) -> Vec<Finding> {
        let warn =
            |(loss, column)| Finding::warn("activity_log", loss, format!("add {column} to the activity log"));
        match ActivityLog::bind(source, self.schema) {
            Ok(log) => log.gaps(&self.schema.properties).into_iter().map(warn).collect(),
            Err(problem) => vec![Finding::of_problem("activity_log", &problem)],
        }
    }

    async fn comments(&self, tracker: &DataSource) -> Outcome<Finding> {
        let rows: List<Page> = self.client.send(&Call::query(&tracker.id, json!({"page_size": 1}))).await?;
        let card = rows.results.first();
        let call = Call::get("comments".into()).with("block_id", card.map_or(&tracker.id, |card| &card.id));
        Ok(match self.client.send::<IgnoredAny>(&call).await {
            Ok(_) => Finding::ok(
                "comments",
                "may be read; the right to insert them shows only at the first report",
            ),
            Err(Failure::Forbidden { .. }) if self.schema.claim == ClaimMode::Comments => {
                bids::without_rights()
            }
            Err(Failure::Forbidden { .. }) => Finding::warn(
                "comments",
                "the integration may not read comments, so sessions do not see them",
                bids::HOW_TO_ALLOW,
            ),
            Err(Failure::NotFound(_) | Failure::Invalid(_)) if card.is_none() => {
                Finding::ok("comments", "not tried, since the tracker has no card yet")
            }
            Err(failure) => return Err(failure),
        })
    }

    /// Notion leaves out a relation whose database is not shared, so such a link looks like a missing column.
    async fn chain(&self, mut source: DataSource) -> Vec<Finding> {
        const CHECK: &str = "workplace_path";
        let path = &self.schema.workplace_path;
        let (mut findings, mut holder, mut next) = (Vec::new(), "the tracker".to_string(), 0);
        while next < path.len() {
            let found =
                path.iter().enumerate().skip(next).find_map(|(at, name)| Some((at, source.column(name)?)));
            let Some((at, column)) = found else {
                let names: Vec<_> = path[next..].iter().map(|name| format!("`{name}`")).collect();
                let fix = format!(
                    "add one, or correct `{CHECK}`. If it is there, find the database that it links to and {HOW_TO_SHARE}"
                );
                findings.push(Finding::fail(
                    CHECK,
                    format!("{holder} shows no property {}", names.join(" or ")),
                    fix,
                ));
                break;
            };
            let name = column.name.clone();
            next = at + 1;
            let Some(target) = column.related_source() else {
                findings.push(
                    if next == path.len() || ["rollup", "formula"].contains(&column.kind.as_str()) {
                        Finding::ok(CHECK, format!("`{name}` in {holder} leads to the repositories"))
                    } else {
                        let fix = format!("make it one, or correct `{CHECK}`");
                        Finding::fail(CHECK, format!("`{name}` in {holder} is not a relation"), fix)
                    },
                );
                break;
            };
            holder = format!("the database behind `{name}`");
            match self.client.send(&Call::get(format!("data_sources/{target}"))).await {
                Ok(target) => source = target,
                Err(failure) => {
                    findings.push(match failure {
                        Failure::NotFound(_) => {
                            Finding::fail(CHECK, format!("{holder} is not shared"), HOW_TO_SHARE)
                        }
                        other => failed(CHECK, other),
                    });
                    break;
                }
            }
            findings.push(Finding::ok(CHECK, format!("{holder} is {SHARED}")));
        }
        findings
    }
}
