//! One turn of a standing agent. Each is a fresh session, so Claude's own transcripts are never needed.

use std::sync::Arc;

use anyhow::{Context as _, Result};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::history::{self, Line};
use super::{Agent, pace, prompt, summarize};
use crate::base::clock::Time;
use crate::base::text::file;
use crate::model::{Ending, Fault, Kind, Outcome, Role, Run, Stop};
use crate::run::admission::breaker;
use crate::run::attention::{alerts, questions};
use crate::run::conversation::{Brief, Conversation};
use crate::run::{Context, Control, recover};
use crate::services::memory::Query;
use crate::services::runner::claude::Image;
use crate::store::{Db, inbox, runs, sessions};

/// What a person or a schedule says to an agent.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Spoken {
    pub text: String,
    pub images: Vec<Image>,
    /// Chosen by a caller that wants to follow the run's stream.
    pub run_id: Option<String>,
}

/// What only a turn has, beside what any of an agent's sessions has.
pub(super) struct Hearing<'a> {
    images: Vec<Image>,
    query: Query,
    /// The ids of the mail in the prompt, and afterwards of all mail that was heard.
    heard: &'a mut Vec<String>,
}

/// Without a message, it only reads its mail, and does nothing if there is none. One turn runs at a time.
pub async fn run(
    context: &Context,
    control: &Arc<Control>,
    agent: &Agent,
    spoken: Option<Spoken>,
) -> Result<Option<Run>> {
    let (store, mailbox) = (context.store(), inbox::mailbox(&agent.name));
    let _hold = context.hold(&mailbox).context("the agent is in another turn")?;
    if spoken.is_none() && store.read(|db| inbox::unread(db, &mailbox))?.is_empty() {
        return Ok(None);
    }
    let path = history::path(&context.config.state_dir, &agent.name);
    history::mend(store, &path, &agent.name)?;
    let history = summarize::if_outgrown(context, control, agent, &path).await?;
    let mail = store.read(|db| inbox::unread(db, &mailbox))?;
    let earlier = store.read(|db| runs::latest_turns(db, &agent.name, pace::TURNS_PER_HOUR))?;
    let Spoken { text, images, run_id } = spoken.clone().unwrap_or_default();
    // The history keeps no image, so the message says that there was one.
    let text = match images.len() {
        0 => text,
        count => format!("{text}\n\n({} attached)", crate::base::text::words::count(count, "image")),
    };
    let message = spoken.is_some().then_some(text.as_str());

    let mut run = new_run(agent, run_id, context.now());
    store.write(|db| runs::save(db, &run))?;
    tracing::info!("{} starts", run.label());
    let mut heard: Vec<_> = mail.iter().map(|message| message.id.clone()).collect();
    let query =
        Query::of_text(message.or(mail.last().map(|last| last.text.as_str())).unwrap_or_default(), None);
    let (body, hearing) =
        (prompt::body(agent, &history, &mail, message), Hearing { images, query, heard: &mut heard });
    converse(context, control, agent, &mut run, prompt::system(agent), body, Some(hearing)).await;

    store.write(|db| {
        conclude(db, &mut run, context.now())?;
        let answer = match run.ending {
            Some(Ending::Finished) => run.summary.clone(),
            _ if pace::is_given_up(&run, &earlier) => {
                run.outcome = Some(Outcome::Failed);
                runs::save(db, &run)?;
                format!("(This turn failed. {})", run.reason.as_deref().unwrap_or_default())
            }
            _ => return Ok(()),
        };
        alerts::of_run(db, &run, context.now())?;
        let (at_start, later): (Vec<_>, Vec<_>) = inbox::unread(db, &mailbox)?
            .into_iter()
            .filter(|message| heard.contains(&message.id))
            .partition(|message| mail.contains(message));
        let said = at_start
            .iter()
            .map(|message| message.text.as_str())
            .chain(message)
            .chain(later.iter().map(|message| message.text.as_str()));
        let lines: Vec<_> = said
            .map(|text| Line::new("user", text, run.started_at))
            .chain([Line::new("assistant", &answer, context.now())])
            .collect();
        inbox::mark_read(db, &heard)?;
        history::owe(db, &path, &agent.name, &lines)
    })?;
    history::mend(store, &path, &agent.name)?;
    Ok(Some(run))
}

fn new_run(agent: &Agent, wanted_id: Option<String>, now: Time) -> Run {
    let role = match agent.parent {
        _ if agent.is_home => Role::Home,
        None => Role::Root,
        Some(_) => Role::Child,
    };
    let run = Run::new(Kind::Agent, &agent.org, &agent.name, &agent.name, now);
    let is_like_ours = |id: &String| id.len() == run.id.len() && id.chars().all(|c| c.is_ascii_hexdigit());
    Run {
        id: wanted_id.filter(is_like_ours).unwrap_or(run.id),
        role: Some(role),
        session_id: Some(sessions::new_id()),
        workspace: Some(agent.cwd.clone()),
        ..run
    }
}

/// Gives the run its ending. Neither a process nor a subagent of it is left.
pub(super) async fn converse(
    context: &Context,
    control: &Arc<Control>,
    agent: &Agent,
    run: &mut Run,
    system_prompt: String,
    body: String,
    hearing: Option<Hearing<'_>>,
) {
    let folder = context.folder_of(run);
    let attempt = async {
        file::create_private_dir(&folder.0).map_err(|error| Ending::fault(Fault::Worker, error))?;
        let brief = Brief {
            cwd: agent.cwd.clone(),
            vars: context.vars_for(run).map_err(|problem| Ending::fault(Fault::Worker, problem))?,
            settings: agent.settings.clone(),
            query: hearing
                .as_ref()
                .map_or_else(|| Query::of_text(&body, None), |hearing| hearing.query.clone()),
            system_prompt,
            body,
            deadline: Instant::now() + agent.settings.timeout,
        };
        let mut conversation = Conversation::start(context, control, run, brief).await?;
        if let Some(hearing) = &hearing {
            conversation.for_agent(
                inbox::mailbox(&agent.name),
                hearing.heard.clone(),
                hearing.images.clone(),
            );
        }
        let ending = conversation.listen(run).await;
        hearing.into_iter().for_each(|hearing| *hearing.heard = conversation.heard());
        conversation.close(run, &ending).await?;
        Ok(ending)
    };
    let ending = attempt.await.unwrap_or_else(|ending| ending);
    recover::clean_up(run, &folder).await;
    drop(control.children.lock().await);
    run.end(ending, context.now());
}

pub fn conclude(db: &Db, run: &mut Run, now: Time) -> Result<()> {
    let ending = run.ending.clone().unwrap_or(Ending::Stopped(Stop::Shutdown));
    let open = questions::open_for(db, run)?;
    match ending {
        Ending::Finished if open.iter().any(|question| question.run_id.as_ref() == Some(&run.id)) => {
            run.decide(Outcome::Waiting, &questions::reason(&open), now)
        }
        _ => run.decide(Outcome::of(&ending), &ending.reason(), now),
    }
    runs::save(db, run)?;
    run.log_outcome();
    breaker::follow(db, run, now).map(drop)
}
