//! One-off child sessions. A child works in its parent's slot, with its parent's settings.

use anyhow::{Context as _, Result, bail};

use super::Agent;
use super::session::AgentSession;
use crate::base::text::fence;
use crate::model::{Kind, Outcome, Role, Run, Stop};
use crate::run::admission::choice::Choice;
use crate::run::admission::conditions::{self, WaitReason};
use crate::run::{Context, RunHandle, execute};

/// Stops the child if its parent stops waiting for it.
struct CancelOnDrop(RunHandle);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.stop(Stop::Cancelled);
    }
}

/// Returns the child's final answer.
pub async fn spawn(
    context: &Context,
    parent: &RunHandle,
    agent: &Agent,
    depth: u32,
    prompt: &str,
) -> Result<String> {
    let _exemption = parent.exempt_from_stall();
    // One child at a time, since they all share one slot.
    let lock = parent.lock_subagents().await;
    let waits = conditions::wait_reason(context, &Choice::of(&agent.settings))?;
    if let Some(reason) = waits.filter(|reason| *reason != WaitReason::NoSlot) {
        bail!("no subagent can start: {reason}");
    }
    if parent.subagent_budget().is_some_and(|left| left <= 0.0) {
        bail!("no subagent can start: earlier ones have spent this turn's share of the budget");
    }
    let child_handle = CancelOnDrop(parent.child());
    let (context, handle, agent, prompt) =
        (context.clone(), child_handle.0.clone(), agent.clone(), fence::inert(prompt));
    // Its own task, so that it is closed and booked even when this call is dropped.
    let child = tokio::spawn(async move {
        let _lock = lock;
        one_off(&context, &handle, &agent, Role::Subagent(depth), &prompt).await
    });
    let run = child.await??;
    match run.outcome {
        Some(Outcome::Done) => Ok(fence::untrusted("subagent", &run.summary)),
        _ => bail!("the subagent did not finish: {}", run.reason.unwrap_or_default()),
    }
}

pub(super) async fn one_off(
    context: &Context,
    handle: &RunHandle,
    agent: &Agent,
    role: Role,
    prompt: &str,
) -> Result<Run> {
    let title = format!(
        "{} ({})",
        agent.name,
        if role == Role::Summarizer { "summarizing its history" } else { "subagent" }
    );
    let run =
        Run { role: Some(role), ..Run::new(Kind::Subagent, &agent.org, &agent.name, &title, context.now()) };
    let system_prompt = format!(
        "You do one piece of work for the agent `{}`. Your final answer is all that it gets, so put any question there too.",
        agent.name
    );
    let mut session = AgentSession { context, agent, run, system_prompt, body: prompt.into(), turn: None };
    execute(context, handle, &mut session).await?.context("the subagent left no record")
}
