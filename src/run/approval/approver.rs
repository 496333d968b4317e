//! Asks the operator's approval command, or a person. Anything but a yes is a denial.

use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::json;

use super::{Gate, closing};
use crate::base::process::{Exit, Spawn};
use crate::base::text::{cut, secrets, words};
use crate::model::DecisionState::{self, Approved, Denied};
use crate::model::{AskedCall, Request, RequestKind, Resolution};
use crate::run::attention::questions;
use crate::services::runner::gate::Call;
use crate::store::requests;

const OUTPUT_LIMIT: usize = 64 << 10;
/// A person cannot approve what they are not shown.
const SHOWN_LIMIT: usize = 100_000;
/// The answer comes from another process, by way of the store.
const CHECK_INTERVAL: Duration = Duration::from_millis(200);

impl Gate {
    pub(super) async fn ask_command(
        &self,
        argv: &[String],
        call: &Call,
        why: Option<&str>,
    ) -> (DecisionState, String) {
        let run = &self.run;
        let input = json!({
            "tool_name": call.tool,
            "tool_input": call.input,
            "subagent": call.subagent,
            "engine": why,
            "run_id": run.id,
            "kind": run.kind.name(),
            "org": run.org,
            "subject": run.subject,
            "title": run.title,
            "workspace": self.workspace.to_string_lossy(),
        });
        let (spawn, input) = (Spawn::new(argv, &self.settings.folder, &self.vars), format!("{input}\n"));
        let (state, what) =
            match spawn.output_with_input(input.as_bytes(), self.settings.timeout, 2 * OUTPUT_LIMIT).await {
                Err(error) => (Denied, format!("failed: {error}")),
                Ok(output) if output.both.len() > OUTPUT_LIMIT => (
                    Denied,
                    format!("printed more than {}, and {}", words::bytes(OUTPUT_LIMIT as u64), output.exit),
                ),
                Ok(output) if output.exit == Exit::Code(0) => (Approved, output.failure()),
                Ok(output) => (Denied, output.failure()),
            };
        (state, format!("the approval command {what}"))
    }

    pub(super) async fn ask_person(
        &self,
        key: i64,
        call: &Call,
        why: Option<&str>,
    ) -> Result<(DecisionState, String)> {
        let (store, now, timeout) = (self.context.store(), self.context.now(), self.settings.timeout);
        let shown = secrets::mask(&format!("{:#}", call.input));
        if shown.chars().count() > SHOWN_LIMIT {
            return Ok((Denied, format!("a person is shown at most {SHOWN_LIMIT} characters of a call")));
        }
        let mut input = call.input.clone();
        secrets::mask_strings(&mut input);
        let asked = AskedCall {
            tool: call.tool.clone(),
            input,
            subagent: call.subagent.clone(),
            why: why.map(secrets::mask),
        };
        let request = Request {
            call: Some(asked),
            scope: closing::scope(&self.run),
            key: key.to_string(),
            title: cut::line(&call.summary, 120),
            body: [Some(self.run.label().as_str()), why, Some(&shown)]
                .into_iter()
                .flatten()
                .collect::<Vec<_>>()
                .join("\n"),
            ..Request::of_run(RequestKind::Approval, &self.run, now, timeout)
        };
        let id = store.write(|db| requests::insert(db, request.clone()))?.id;
        tracing::warn!(
            "{} waits for `agent-worker attention answer {id} approve` or `deny`: {}",
            self.run.label(),
            call.summary
        );
        let get = |db: &_| requests::get(db, id)?.context("its request is gone");
        loop {
            tokio::time::sleep(CHECK_INTERVAL).await;
            let (request, now) = (store.read(get)?, self.context.now());
            match request.answer() {
                Some(questions::APPROVE) => {
                    return Ok((Approved, format!("{} approved request {id}", request.answerer())));
                }
                Some(_) => return Ok((Denied, format!("{} denied request {id}", request.answerer()))),
                None if request.closed_at.is_some() => {
                    return Ok((Denied, format!("request {id} is {}, with no answer", request.state())));
                }
                None if request.has_expired(now) => store.write(|db| match get(db)? {
                    open if open.closed_at.is_none() => requests::close(db, &open, Resolution::Expired, now),
                    _ => Ok(()),
                })?,
                None => {}
            }
        }
    }
}
