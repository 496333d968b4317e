//! One session of an agent, as `Work`: a turn, a subagent, or a summary of its history.

use anyhow::Result;

use super::history::{self, Line};
use super::{Agent, pace};
use crate::base::clock::awake::Instant;
use crate::base::text::file;
use crate::model::{Ending, Fault, InboxMessage, Outcome, Provider, Run};
use crate::run::admission::choice::Choice;
use crate::run::conversation::{Brief, Conversation};
use crate::run::{Context, Decide, RunHandle, Work, decide_by_ending};
use crate::services::memory::Query;
use crate::services::runner::Image;
use crate::store::{Db, inbox, sessions};

pub(super) struct AgentSession<'a> {
    pub context: &'a Context,
    pub agent: &'a Agent,
    /// The run's first record.
    pub run: Run,
    pub system_prompt: String,
    pub body: String,
    pub turn: Option<TurnInput>,
}

/// What a turn has, and a subagent has not.
pub(super) struct TurnInput {
    pub message: Option<String>,
    pub images: Vec<Image>,
    /// The mail in the prompt.
    pub mail: Vec<InboxMessage>,
    /// The ids of that mail, and later of all mail that reached the session.
    pub delivered: Vec<String>,
    /// Newest first.
    pub earlier_turns: Vec<Run>,
}

impl Work for AgentSession<'_> {
    fn choices(&self) -> Result<Vec<Choice>> {
        Ok(Choice::of(&self.agent.settings))
    }

    fn begin(&mut self, _: &Db, _: Provider) -> Result<Run> {
        Ok(Run {
            session_id: Some(sessions::new_id()),
            workspace: Some(self.agent.cwd.clone()),
            ..self.run.clone()
        })
    }

    async fn perform(&mut self, run: &mut Run, handle: &RunHandle) -> Result<Option<Ending>, Ending> {
        let (context, agent) = (self.context, self.agent);
        tracing::info!("{} starts", run.label());
        file::create_private_dir(&context.folder_of(run).0)
            .map_err(|error| Ending::fault(Fault::Worker, error))?;
        let topic = self
            .turn
            .as_ref()
            .and_then(|turn| turn.message.as_ref().or(turn.mail.last().map(|mail| &mail.text)));
        let brief = Brief {
            cwd: agent.cwd.clone(),
            vars: context.vars_for(run).map_err(|problem| Ending::fault(Fault::Worker, problem))?,
            settings: agent.settings.clone(),
            query: Query::of_text(topic.unwrap_or(&self.body), None),
            system_prompt: self.system_prompt.clone(),
            body: self.body.clone(),
            deadline: Instant::now() + agent.settings.timeout,
        };
        let mut conversation = Conversation::start(context, handle, run, brief).await?;
        if let Some(turn) = &self.turn {
            conversation.for_agent(inbox::mailbox(&agent.name), turn.delivered.clone(), turn.images.clone());
        }
        let ending = conversation.listen(run).await;
        self.turn.iter_mut().for_each(|turn| turn.delivered = conversation.delivered());
        conversation.close(run, &ending).await?;
        Ok(Some(ending))
    }

    /// Waits for a subagent that is still closing.
    async fn collect(&mut self, _: &mut Run, handle: &RunHandle) {
        drop(handle.lock_subagents().await);
    }
}

impl Decide for AgentSession<'_> {
    type Evidence = ();

    /// A turn that has finished, or has used up its tries, goes into the history, and its mail counts as read.
    fn decide(&self, db: &Db, run: &mut Run, (): (), _: bool) -> Result<()> {
        let (name, now) = (&self.agent.name, self.context.now());
        decide_by_ending(db, run, now)?;
        let Some(turn) = &self.turn else { return Ok(()) };
        let answer = match run.ending {
            Some(Ending::Finished) => run.summary.clone(),
            _ if pace::is_given_up(run, &turn.earlier_turns) => {
                run.outcome = Some(Outcome::Failed);
                format!("(This turn failed. {})", run.reason.as_deref().unwrap_or_default())
            }
            _ => return Ok(()),
        };
        let delivered = inbox::unread(db, &inbox::mailbox(name))?
            .into_iter()
            .filter(|mail| turn.delivered.contains(&mail.id));
        let (in_prompt, later): (Vec<_>, Vec<_>) = delivered.partition(|mail| turn.mail.contains(mail));
        let received = |text: &str| Line::new("user", text, run.started_at);
        let speaker =
            run.listener.as_ref().filter(|person| !person.is_reminded).map(|person| person.name.clone());
        let mut lines: Vec<_> = in_prompt.iter().map(|mail| received(&mail.text)).collect();
        lines.extend(turn.message.as_ref().map(|text| Line { speaker, ..received(text) }));
        lines.extend(later.iter().map(|mail| received(&mail.text)));
        lines.push(Line::new("assistant", &answer, now));
        inbox::mark_read(db, &turn.delivered)?;
        history::queue(db, &history::path(&self.context.config.state_dir, name), name, &lines)
    }
}
