//! One turn of a standing agent. Each is a fresh session, so Claude's own transcripts are never needed.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::session::{AgentSession, TurnInput};
use super::{Agent, history, pace, prompt, summarize};
use crate::base::clock::Time;
use crate::base::text::words;
use crate::model::{Kind, Listener, Role, Run, StepOf};
use crate::run::{Context, RunHandle, execute};
use crate::services::runner::Image;
use crate::store::{inbox, runs};

/// What a person or a schedule says to an agent.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ChatMessage {
    pub text: String,
    pub images: Vec<Image>,
    /// Chosen by a caller that wants to follow the run's stream.
    pub run_id: Option<String>,
    #[serde(default)]
    pub listener: Option<Listener>,
    /// Set if the turn is a step of a flow.
    #[serde(skip)]
    pub step: Option<Box<StepTurn>>,
}

#[derive(Clone, Debug)]
pub struct StepTurn {
    pub of: StepOf,
    /// The output of the step before, already fenced. It follows the message, and stays out of the history.
    pub input: String,
}

/// Without a message, it only reads its mail, and does nothing if there is none. One turn runs at a time.
pub async fn run(
    context: &Context,
    handle: &RunHandle,
    agent: &Agent,
    chat: Option<ChatMessage>,
) -> Result<Option<Run>> {
    let (store, mailbox) = (context.store(), inbox::mailbox(&agent.name));
    if chat.is_none() && store.read(|db| inbox::unread(db, &mailbox))?.is_empty() {
        return Ok(None);
    }
    let path = history::path(&context.config.state_dir, &agent.name);
    history::flush(store, &path, &agent.name)?;
    let history = summarize::if_outgrown(context, handle, agent, &path).await?;
    let mail = store.read(|db| inbox::unread(db, &mailbox))?;
    let earlier_turns = store.read(|db| runs::latest_turns(db, &agent.name, pace::TURNS_PER_HOUR))?;

    // The history keeps no image, so the message says that there was one.
    let message = chat.as_ref().map(|chat| match chat.images.len() {
        0 => chat.text.clone(),
        count => format!("{}\n\n({} attached)", chat.text, words::count(count, "image")),
    });
    let ChatMessage { images, run_id, listener, step, .. } = chat.unwrap_or_default();
    let (step, input) = step.map(|step| (step.of, step.input)).unzip();
    let delivered = mail.iter().map(|mail| mail.id.clone()).collect();
    let mut session = AgentSession {
        context,
        agent,
        system_prompt: prompt::system(agent, listener.as_ref()),
        run: Run { listener, step, ..new_run(agent, run_id, context.now()) },
        body: prompt::body(agent, &history, &mail, message.as_deref()) + &input.unwrap_or_default(),
        turn: Some(TurnInput { message, images, mail, delivered, earlier_turns }),
    };
    let run = execute(context, handle, &mut session).await?;
    history::flush(store, &path, &agent.name).map(|()| run)
}

fn new_run(agent: &Agent, wanted_id: Option<String>, now: Time) -> Run {
    let role = match agent.parent {
        _ if agent.is_home => Role::Home,
        None => Role::Root,
        Some(_) => Role::Child,
    };
    let run = Run::new(Kind::Agent, &agent.org, &agent.name, &agent.name, now);
    let is_like_ours = |id: &String| id.len() == run.id.len() && id.chars().all(|c| c.is_ascii_hexdigit());
    Run { id: wanted_id.filter(is_like_ours).unwrap_or(run.id), role: Some(role), ..run }
}
