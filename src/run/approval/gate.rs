//! One run's gate: asks the approver that the policy names, records the decision, and explains it to the model.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use parking_lot::Mutex;

use super::policy::{self, Need};
use super::verdict::{self, ENGINE, Verdict};
use crate::base::process::Vars;
use crate::base::text::cut;
use crate::config::approval::Approval;
use crate::config::paths;
use crate::model::{Decision, DecisionState, Judge, Run};
use crate::run::context::Caller;
use crate::run::{Context, RunHandle};
use crate::services::runner::Launch;
use crate::services::runner::gate::{Call, Gatekeeper, Report, Ruling};
use crate::store::decisions;

const READ_ONLY: &str = "This run only reads, and this call could change something. Do not try another way. \
    Use the tools that read and search, or plain `git log`, `git show`, `git diff`, `git status`, `ls`, `cat` and `grep`.";

pub struct Gate {
    pub(super) context: Context,
    pub(super) run: Run,
    pub(super) settings: Approval,
    pub(super) workspace: PathBuf,
    pub(super) vars: Vars,
    handle: RunHandle,
    read_only: bool,
    verdicts: Mutex<BTreeMap<String, Verdict>>,
}

impl Gate {
    /// `None` when the mode is `off` and the run may write.
    pub fn of(Caller { context, run, handle }: Caller, launch: &Launch) -> Option<Arc<dyn Gatekeeper>> {
        let settings = launch.settings.is_gated().then(|| launch.settings.approval.clone())?;
        Some(Arc::new(Gate {
            context,
            run,
            settings,
            workspace: paths::real(&launch.cwd),
            vars: launch.vars.clone(),
            handle,
            read_only: launch.settings.read_only,
            verdicts: Mutex::default(),
        }))
    }

    async fn decide(&self, call: &Call) -> Result<Ruling> {
        if self.read_only && !policy::only_reads(call) {
            return Ok(Ruling::Deny(READ_ONLY.into()));
        }
        let need = policy::need(
            self.settings.mode,
            call,
            &self.workspace,
            &self.verdicts.lock(),
            self.context.now(),
        );
        match need {
            Need::Nothing => Ok(Ruling::Pass),
            Need::Approval(why) => self.ask(call, why.as_deref()).await,
            // A go is a model's verdict on a host, not on this call, so it grants no extra permission.
            Need::Go(reason) => {
                self.record(call, Judge::Engine, DecisionState::Approved, &reason).map(|_| Ruling::Pass)
            }
            Need::NoGo(reason) => {
                self.record(call, Judge::Engine, DecisionState::Denied, &reason).map(|_| refusal(&reason))
            }
            Need::Verdict(host) => {
                let host = cut::line(&host, 260);
                let reason = format!("{ENGINE} gave no verdict for {host} in the last 15 minutes");
                self.record(call, Judge::Engine, DecisionState::Denied, &reason)?;
                Ok(Ruling::Deny(format!(
                    "The approval gate denied this call: {reason}. Do not retry it before you have one. \
                     Call the Agent tool with subagent_type `{ENGINE}`. Start its prompt with the line `host: {host}`, \
                     name no other host, and give the exact action, who asked for it, the current state, \
                     earlier attempts and the rollback. If it answers go or confirm-first, make this call again in a later message."
                )))
            }
        }
    }

    async fn ask(&self, call: &Call, why: Option<&str>) -> Result<Ruling> {
        let _exemption = self.handle.exempt_from_stall();
        let judge = if self.settings.command.is_some() { Judge::Command } else { Judge::Person };
        let waiting = self.record(call, judge, DecisionState::Waiting, "no answer yet")?;
        let (state, reason) = match &self.settings.command {
            Some(argv) => self.ask_command(argv, call, why).await,
            None => self.ask_person(waiting.id, call, why).await?,
        };
        let reason = why.map(|why| format!("{why}; ")).unwrap_or_default() + &reason;
        let decision = Decision { decision: state, reason, ..waiting };
        self.context.store().write(|db| decisions::save(db, &decision))?;
        tracing::info!("{}: {}", self.run.label(), decision.line());
        Ok(if state == DecisionState::Approved { Ruling::Allow } else { refusal(&decision.reason) })
    }

    fn record(&self, call: &Call, by: Judge, state: DecisionState, reason: &str) -> Result<Decision> {
        let (at, call, reason) = (self.context.now(), call.summary.clone(), reason.to_string());
        let decision = Decision { id: 0, at, call, decision: state, by, reason };
        self.context.store().write(|db| decisions::insert(db, &self.run, decision.clone()))
    }
}

#[async_trait]
impl Gatekeeper for Gate {
    async fn rule(&self, call: Call) -> Ruling {
        self.decide(&call).await.unwrap_or_else(|error| {
            tracing::error!(
                "{}: the approval gate failed, and denies {}: {error:#}",
                self.run.label(),
                call.summary
            );
            refusal(&format!("the gate failed: {error:#}"))
        })
    }

    fn note_report(&self, report: Report) {
        self.verdicts.lock().extend(verdict::read(&report, self.context.now()));
    }
}

fn refusal(reason: &str) -> Ruling {
    Ruling::Deny(format!(
        "The approval gate denied this call: {reason}. Do not retry it, and do not reach the same end another way. \
         Go on with what does not need it, and say in your summary what was left undone."
    ))
}
