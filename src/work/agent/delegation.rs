//! One-off child sessions. A child works in its parent's slot, with its parent's settings.

use std::sync::Arc;

use anyhow::{Result, bail};

use super::{Agent, turn};
use crate::base::text::fence;
use crate::model::{Kind, Outcome, Role, Run, Stop};
use crate::run::admission::conditions::{self, Conditions};
use crate::run::{Context, Control};
use crate::store::{runs, sessions};

pub const DEEPEST: u32 = 2;

/// Stops the child if its parent stops waiting for it.
struct Leash(Arc<Control>);

impl Drop for Leash {
    fn drop(&mut self) {
        self.0.stop(Stop::Cancelled);
    }
}

/// Returns the child's last words.
pub async fn spawn(
    context: &Context,
    parent: &Control,
    agent: &Agent,
    depth: u32,
    prompt: &str,
) -> Result<String> {
    let _excuse = parent.excuse_silence();
    // One child at a time, since they all share one slot.
    let turn = parent.children.clone().lock_owned().await;
    if let Err(held) = conditions::admit(&Conditions::gather(context, 1)?, context.now()) {
        bail!("no subagent can start: {held}");
    }
    let leash = Leash(Arc::default());
    let (context, control, agent, prompt) =
        (context.clone(), leash.0.clone(), agent.clone(), fence::inert(prompt));
    // Its own task, so that it is closed and booked even when this call is dropped.
    let child = tokio::spawn(async move {
        let _turn = turn;
        one_off(&context, &control, &agent, Role::Subagent(depth), &prompt).await
    });
    let run = child.await??;
    match run.outcome {
        Some(Outcome::Done) => Ok(fence::untrusted("subagent", &run.summary)),
        _ => bail!("the subagent did not finish: {}", run.reason.unwrap_or_default()),
    }
}

pub(super) async fn one_off(
    context: &Context,
    control: &Arc<Control>,
    agent: &Agent,
    role: Role,
    prompt: &str,
) -> Result<Run> {
    let title = format!(
        "{} ({})",
        agent.name,
        if role == Role::Scribe { "distilling its history" } else { "subagent" }
    );
    let mut run = Run {
        role: Some(role),
        session_id: Some(sessions::new_id()),
        workspace: Some(agent.cwd.clone()),
        ..Run::new(Kind::Subagent, &agent.org, &agent.name, &title, context.now())
    };
    context.store().write(|db| runs::save(db, &run))?;
    let system_prompt = format!(
        "You do one piece of work for the agent `{}`. Your final answer is all that it gets, so put any question there too.",
        agent.name
    );
    turn::converse(context, control, agent, &mut run, system_prompt, prompt.to_string(), None).await;
    context.store().write(|db| turn::conclude(db, &mut run, context.now()))?;
    Ok(run)
}
