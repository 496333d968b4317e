//! `doctor`'s checks of a Notion board. Every request here is a read.

use async_trait::async_trait;
use serde::de::IgnoredAny;
use serde_json::json;

use super::client::Call;
use super::collection::{Binding, read_source};
use super::failure::{Failure, HOW_TO_SHARE, Outcome};
use super::journal::ActivityLog;
use super::replies::{DataSource, List, Page};
use super::tracker::TrackerColumns;
use super::{NotionBoard, bids};
use crate::base::text::words;
use crate::config::finding::Finding;
use crate::config::schema::{ClaimMode, Stage};
use crate::services::board::{BoardCollection, Inspect};

const SHARED: &str = "shared with the integration";

#[async_trait]
impl Inspect for NotionBoard {
    async fn inspect(&self) -> Vec<Finding> {
        let ids = self.schema.place.in_notion();
        if let Err(failure) = self.client.send::<IgnoredAny>(&Call::get("users/me".into())).await {
            return vec![failure.finding("token")];
        }
        let mut findings = vec![Finding::ok("token", "Notion accepts it")];
        if let Some(id) = ids.tracker
            && let Some(tracker) = self.open("tracker", id, &mut findings).await
        {
            findings.extend(self.stages(&tracker));
            findings.extend(self.properties(&tracker));
            findings.extend(super::facts::bind(&tracker, &self.schema).into_iter().map(|(fact, column)| {
                match column {
                    Ok(column) => {
                        Finding::ok("properties", format!("`{}` gets the {}", column.name, fact.key()))
                    }
                    Err(problem) => Finding::warn("properties", problem.finding(), problem.fix),
                }
            }));
            findings.extend(self.schema.properties.settings.iter().map(|(key, name)| {
                match tracker.column(name) {
                    Some(column) => Finding::ok("properties", format!("`{}` sets `{key}`", column.name)),
                    None => Finding::warn(
                        "properties",
                        format!("the tracker has no property `{name}`, so no card can set `{key}`"),
                        format!("add it in Notion, or correct `properties.{key}`"),
                    ),
                }
            }));
            findings.push(
                self.comment_rights(&tracker).await.unwrap_or_else(|failure| failure.finding("comments")),
            );
            if self.schema.claim == ClaimMode::Comments && !findings.contains(&bids::without_rights()) {
                findings.push(
                    bids::inspect_inserting(&self.client)
                        .await
                        .unwrap_or_else(|failure| failure.finding("claim")),
                );
            }
            let last = self.follow_workplace_path(tracker, &mut findings).await;
            findings.extend(last);
        }
        if let Some(id) = ids.activity_log
            && let Some(log) = self.open("activity_log", id, &mut findings).await
        {
            findings.extend(self.entry_columns(&log));
        }
        for (key, id) in
            [BoardCollection::Anchor, BoardCollection::Knowledge].iter().filter_map(|it| it.locate(&ids))
        {
            self.open(key, id, &mut findings).await;
        }
        findings
    }
}

impl NotionBoard {
    async fn open(&self, key: &str, id: &str, findings: &mut Vec<Finding>) -> Option<DataSource> {
        let source = read_source(&self.client, &self.schema, key, id, None).await;
        findings.push(match &source {
            Ok(_) => Finding::ok(key, SHARED),
            Err(failure) => failure.clone().finding(key),
        });
        source.ok()
    }

    fn stages(&self, source: &DataSource) -> Vec<Finding> {
        let tracker = match TrackerColumns::bind(source, &self.schema) {
            Ok(tracker) => tracker,
            Err(problem) => return vec![Finding::of_problem("stages", &problem)],
        };
        let present = Stage::ALL.into_iter().filter_map(|stage| tracker.option(stage, &self.schema).ok());
        let present: Vec<_> = present.map(|option| option.name.as_str()).collect();
        let mut findings = vec![Finding::ok("stages", present.join(", "))];
        let has_blockers = source.column(&self.schema.properties.blocked_by).is_some();
        for (stage, matters, loss) in [
            (Stage::Blocked, true, "a failed task goes to review"),
            (Stage::Done, has_blockers, "a task with a blocker waits for ever"),
        ] {
            if let (true, Err(problem)) = (matters, tracker.option(stage, &self.schema)) {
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
        match ActivityLog::bind(source, &self.schema) {
            Ok(log) => log.gaps(&self.schema).into_iter().map(warn).collect(),
            Err(problem) => vec![Finding::of_problem("activity_log", &problem)],
        }
    }

    async fn comment_rights(&self, tracker: &DataSource) -> Outcome<Finding> {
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

    /// Adds a finding for each database on the path, and returns the one for the property that ends it.
    /// Notion leaves out a relation whose database is not shared, so such a link looks like a missing column.
    async fn follow_workplace_path(
        &self,
        mut source: DataSource,
        findings: &mut Vec<Finding>,
    ) -> Option<Finding> {
        const CHECK: &str = "workplace_path";
        let (mut rest, mut holder) = (&self.schema.workplace_path[..], "the tracker".to_string());
        while !rest.is_empty() {
            let found = rest.iter().enumerate().find_map(|(at, name)| Some((at, source.column(name)?)));
            let Some((at, column)) = found else {
                let names: Vec<_> = rest.iter().map(|name| format!("`{name}`")).collect();
                let cause = format!("{holder} shows no property {}", names.join(" or "));
                let fix = format!(
                    "add one, or correct `{CHECK}`. If it is there, find the database that it links to and {HOW_TO_SHARE}"
                );
                return Some(Finding::fail(CHECK, cause, fix));
            };
            let name = &column.name;
            rest = &rest[at + 1..];
            let Some(target) = column.related_source() else {
                if rest.is_empty() || ["rollup", "formula"].contains(&column.kind.as_str()) {
                    return Some(Finding::ok(
                        CHECK,
                        format!("`{name}` in {holder} leads to the repositories"),
                    ));
                }
                let fix = format!("make it one, or correct `{CHECK}`");
                return Some(Finding::fail(CHECK, format!("`{name}` in {holder} is not a relation"), fix));
            };
            holder = format!("the database behind `{name}`");
            source = match self.client.send(&Call::get(format!("data_sources/{target}"))).await {
                Ok(target) => target,
                Err(Failure::NotFound(_)) => {
                    return Some(Finding::fail(CHECK, format!("{holder} is not shared"), HOW_TO_SHARE));
                }
                Err(failure) => return Some(failure.finding(CHECK)),
            };
            findings.push(Finding::ok(CHECK, format!("{holder} is {SHARED}")));
        }
        None
    }
}
