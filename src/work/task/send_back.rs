//! A person's feedback on a task that was handed back: a comment, and then the move to Ready.

use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};

use crate::base::text::cut;
use crate::config::Usage;
use crate::config::schema::Stage;
use crate::model::{Outcome, Phase, Run, Task, Write};
use crate::run::Context;
use crate::run::attention::{alerts, questions};
use crate::services::board::BoardError;
use crate::store::{Db, outbox, runs, tasks};
use crate::work::filing::{self, Delivery};

/// Short enough that neither a prompt nor an answer cuts it.
pub const TEXT_LIMIT: usize = 19_000;
const CARD_TIMEOUT: Duration = Duration::from_secs(20);

pub struct Feedback<'a> {
    /// It may be empty with `fresh`.
    pub text: &'a str,
    pub fresh: bool,
    pub author: Option<&'a str>,
    /// One word, unique on the card.
    pub marker: &'a str,
}

/// What was queued for the card.
pub struct SentBack {
    /// As it was before.
    task: Task,
    from: Stage,
    fresh: bool,
    /// The questions that the comment answers.
    answers: Option<Vec<i64>>,
    comment: Option<i64>,
    release: Option<i64>,
}

impl SentBack {
    pub async fn queue(context: &Context, run: &Run, feedback: Feedback<'_>) -> Result<SentBack> {
        let Feedback { text, fresh, author, marker } = feedback;
        let (store, text, now) = (context.store(), text.trim(), context.now());
        let length = text.chars().count();
        if length > TEXT_LIMIT || (length == 0 && !fresh) {
            bail!(Usage(format!("say what to change in 1 to {TEXT_LIMIT} characters; this has {length}")));
        }
        let known = store.read(|db| tasks::of_run(db, run))?;
        refuse_running(&known)?;
        let on_board = stage_on_board(context, &known).await?;
        store.write(|db| {
            let address = known.address();
            let task = tasks::get(db, &address)?;
            refuse_running(&task)?;
            let last = runs::latest(db, &task.key())?.context("it has no run")?;
            let from = pending_stage(db, &task)?.or(on_board).unwrap_or(match last.outcome {
                Some(Outcome::Done | Outcome::Flagged) if task.is_merged => Stage::Done,
                Some(Outcome::Done | Outcome::Flagged) => Stage::Review,
                _ => Stage::Blocked,
            });
            ensure!(
                from != Stage::InProgress,
                "its card is In progress, and this worker does not hold it; if no other host does, `release` it first"
            );
            let is_parked = matches!(from, Stage::Blocked | Stage::Review);
            let answers = match task.claim.as_ref().map(|claim| &claim.phase) {
                Some(Phase::Waiting { questions }) if !fresh && is_parked => Some(questions.clone()),
                _ => None,
            };
            let push = |write| outbox::push(db, &address, write, now);
            let comment = Write::Feedback { marker: marker.into(), text: text.into(), author: author.map(String::from) };
            let comment = (length > 0).then(|| push(comment)).transpose()?;
            let release = (answers.is_none() && from != Stage::Ready)
                .then(|| push(Write::Move { expect: from, to: Stage::Ready }))
                .transpose()?;
            // More feedback for a card that is Ready already does not take a fresh start back.
            let fresh = fresh || (task.wants_fresh_start && from == Stage::Ready);
            tasks::save(db, &Task { wants_fresh_start: fresh, ..task.clone() })?;
            alerts::clear_of_run(db, &last, now)?;
            Ok(SentBack { task, from, fresh, answers, comment, release })
        })
    }

    /// For a comment that is on the card and did not count as an answer, as when the question has just expired.
    /// Says whether it queued the move to Ready.
    pub fn release_unless_answered(&mut self, context: &Context) -> Result<bool> {
        let Some(asked) = &self.answers else { return Ok(false) };
        self.release = context.store().write(|db| {
            if questions::any_answered(db, asked)? || refusal(db, self.comment)?.is_some() {
                return Ok(None);
            }
            let release = Write::Move { expect: self.from, to: Stage::Ready };
            outbox::push(db, &self.task.address(), release, context.now()).map(Some)
        })?;
        self.answers.take_if(|_| self.release.is_some());
        Ok(self.release.is_some())
    }

    /// `unsent` is why the writes are not on the board yet.
    pub fn describe(&self, context: &Context, unsent: Option<anyhow::Error>) -> Result<String> {
        let store = context.store();
        if let Some(cause) = store.read(|db| Ok(refusal(db, self.comment)?.or(refusal(db, self.release)?)))? {
            bail!(
                "the board refused it: {cause}\nNothing is lost; `agent-worker outbox` lists what to retry"
            );
        }
        let release = self.release.map(|id| store.read(|db| filing::delivery(db, id))).transpose()?;
        if matches!(release, Some(Delivery::Dropped)) {
            store
                .write(|db| tasks::update(db, &self.task.address(), |task| task.wants_fresh_start = false))?;
            bail!("its card was moved meanwhile, and keeps that status; your comment is on it");
        }
        let title = cut::line(&self.task.title, 60);
        let mut said = vec![match (&unsent, &self.answers) {
            (Some(cause), _) => format!("Your feedback on \"{title}\" is kept in the outbox ({cause:#})."),
            (None, Some(_)) => format!("Answered the question of \"{title}\". Its session goes on."),
            (None, None) => format!("Sent back \"{title}\". The card is Ready."),
        }];
        if self.from == Stage::Done {
            said.push("It was Done, so this reopens it.".into());
        }
        if self.task.is_merged {
            said.push("What was merged stays in its base.".into());
        }
        if self.fresh {
            said.push("It starts afresh with a new session.".into());
            said.extend(store.read(|db| super::fresh_start::what_stays(db, &self.task))?);
        }
        if self.task.is_open() {
            said.push("It waits until you leave `open`.".into());
        }
        Ok(said.join(" "))
    }
}

fn refuse_running(task: &Task) -> Result<()> {
    match task.claim.as_ref().map(|claim| &claim.phase) {
        None | Some(Phase::Waiting { .. }) => Ok(()),
        Some(Phase::Due { .. }) => bail!(
            "its session is about to resume; once it runs, `agent-worker send {} TEXT` reaches it, or `cancel` it first",
            task.id
        ),
        Some(_) => {
            bail!("it is running; `agent-worker send {} TEXT` reaches it now, or `cancel` it first", task.id)
        }
    }
}

/// `None` if the board does not answer.
async fn stage_on_board(context: &Context, task: &Task) -> Result<Option<Stage>> {
    let tracker = context.tracker()?;
    ensure!(tracker.key() == task.board, "its card is on a board that `_schema.md` no longer names");
    match tokio::time::timeout(CARD_TIMEOUT, tracker.card(&task.id)).await {
        Ok(Ok(Some(card))) => card.stage.map(Some).with_context(|| {
            format!(
                "its card is `{}`, which is none of the stages in `_schema.md`; move it on the board",
                card.status
            )
        }),
        Ok(Ok(None) | Err(BoardError::Gone(_))) => bail!("its card is no longer on the board"),
        Ok(Err(_)) | Err(_) => Ok(None),
    }
}

/// Where the card will be once its unsent writes have landed.
fn pending_stage(db: &Db, task: &Task) -> Result<Option<Stage>> {
    Ok(outbox::pending(db, &task.org)?.iter().rev().find_map(|item| match item.write {
        Write::Move { to, .. } if item.address.lane == task.id => Some(to),
        _ => None,
    }))
}

fn refusal(db: &Db, write: Option<i64>) -> Result<Option<String>> {
    Ok(match write.map(|id| filing::delivery(db, id)).transpose()? {
        Some(Delivery::Refused(cause)) => Some(cause),
        _ => None,
    })
}
