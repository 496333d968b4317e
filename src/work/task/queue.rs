//! Which Ready card goes next, and why the others wait. It only reads, so a dry run shares it.

use std::cmp::Ordering;
use std::collections::{HashMap, HashSet, VecDeque};
use std::fmt;

use anyhow::Result;

use super::chain;
use crate::base::clock::Time;
use crate::base::sort;
use crate::base::text::cut;
use crate::config::card_settings;
use crate::config::schema::Stage;
use crate::config::session_settings::SessionSettings;
use crate::model::{Proposal, Task, Workspace};
use crate::run::Context;
use crate::run::admission::choice::{self, Choice};
use crate::run::admission::conditions::{Conditions, WaitReason};
use crate::run::admission::holds::{self, Hold};
use crate::run::admission::{pause, repo_limits};
use crate::services::board::{BoardError, Card, Listing};
use crate::services::workspace::{self, Workplace};
use crate::store::{outbox, proposals, tasks};

/// Up to this many blockers are read one by one. More are fetched in one query.
const FEW_BLOCKERS: usize = 3;

#[derive(Clone, Debug)]
pub struct Pick {
    pub card: Card,
    pub workplaces: Vec<Workplace>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Wait {
    Claimed,
    UnsentWrites,
    /// A person is at work on it, through `open`.
    Open,
    ClaimRefused(String),
    /// What it waits for.
    Blocked(String),
    NoWorkplace(String),
    /// Why it is no task that a person wrote and released, with the fix.
    NotATask(&'static str),
    /// Why its being Ready releases nothing, with the fix.
    Unreleased(&'static str),
    /// With all of the card's repositories that have a cap.
    RepoBusy(String, Vec<String>),
    RepoKept(String),
    Held(Hold),
    /// Its own model or runner is held, and other cards may go on.
    Limited(String),
}

/// What is known of the blockers of one listing.
#[derive(Default)]
pub struct Blockers {
    /// A description of each blocker that is not Done.
    open: HashMap<String, String>,
    done: HashSet<String>,
    /// Those that the board has not been asked for yet.
    unasked: HashSet<String>,
}

/// What is left to examine of one listing.
#[derive(Default)]
pub struct RemainingCards {
    /// In the order of work.
    pub cards: VecDeque<Card>,
    pub blockers: Blockers,
    /// For each repository, the first card that waits for it together with another repository.
    /// Later cards must not take it, or the two would never be free at once.
    kept: HashMap<String, Card>,
}

impl RemainingCards {
    pub fn of(cards: Vec<Card>) -> RemainingCards {
        RemainingCards { blockers: Blockers::among(&cards), cards: cards.into(), kept: HashMap::new() }
    }

    pub fn is_kept_from(&self, repo: &str, card: &Card) -> bool {
        self.kept.get(repo).is_some_and(|first| order(first, card).is_lt())
    }

    /// Makes the card wait if its repository is kept for an earlier card, and keeps the ones that it waits for.
    pub fn apply_kept(&mut self, card: &Card, examined: Result<Pick, Wait>) -> Result<Pick, Wait> {
        self.kept.retain(|_, first| first.id != card.id);
        if let Err(Wait::RepoBusy(_, capped)) = &examined
            && capped.len() > 1
            && !capped.iter().any(|repo| self.is_kept_from(repo, card))
        {
            self.kept.extend(capped.iter().map(|repo| (repo.clone(), card.clone())));
        }
        let pick = examined?;
        let kept = pick.repos().into_iter().find(|repo| self.is_kept_from(repo, card));
        kept.map_or(Ok(pick), |repo| Err(Wait::RepoKept(repo)))
    }
}

/// The Ready cards in the order of work.
pub async fn candidates(context: &Context) -> Result<Listing> {
    let mut listing = context.tracker()?.cards_in(Stage::Ready).await?;
    sort::by(&mut listing.cards, order);
    Ok(listing)
}

pub fn order(a: &Card, b: &Card) -> Ordering {
    order_of((a.priority, a.created), (b.priority, b.created))
}

/// By a card's priority and the time of its creation.
pub(super) fn order_of(a: (Option<f64>, Time), b: (Option<f64>, Time)) -> Ordering {
    let rank = |priority: Option<f64>| priority.unwrap_or(f64::INFINITY);
    rank(a.0).total_cmp(&rank(b.0)).then(a.1.cmp(&b.1))
}

impl Wait {
    pub fn hold(&self) -> Option<&Hold> {
        let Wait::Held(hold) = self else { return None };
        Some(hold)
    }
}

impl Pick {
    /// The task as it will be under a new claim on this card.
    pub fn task(&self, context: &Context) -> Result<Task> {
        let Pick { card, workplaces } = self;
        let task = context.store().read(|db| tasks::get(db, &context.address(&card.id)?))?;
        let workspace = Workspace::plan(
            &context.config.workspaces_dir,
            context.org(),
            task.workspace_name(),
            &card.title,
            workplaces,
            task.workspace.as_ref(),
        );
        let mut task = Task {
            workspace: Some(workspace),
            card_settings: card.settings.clone(),
            title: card.title.clone(),
            url: card.url.clone(),
            blockers: card.blocked_by.clone(),
            last_notice: None,
            refused: None,
            ..task
        };
        task.adopt_card_base(context.org());
        Ok(task)
    }

    pub fn repos(&self) -> Vec<String> {
        self.workplaces.iter().map(|workplace| workplace.name.clone()).collect()
    }
}

impl Blockers {
    /// A blocker that is itself among the Ready cards needs no API call.
    pub fn among(ready: &[Card]) -> Blockers {
        let unasked = ready.iter().flat_map(|card| &card.blocked_by).cloned().collect();
        let mut blockers = Blockers { unasked, ..Blockers::default() };
        for card in ready.iter().filter(|card| blockers.unasked.remove(&card.id)) {
            blockers.open.insert(card.id.clone(), describe_blocker(card));
        }
        blockers
    }

    /// Called before a later pass over the same listing, since a blocker may have been reopened.
    pub fn forget_done(&mut self) {
        self.done.clear();
    }

    /// Asks the board nothing.
    pub(super) fn known_open(&self, card: &Card) -> Option<String> {
        card.blocked_by.iter().find_map(|id| self.open.get(id)).cloned()
    }

    async fn first_open(&mut self, context: &Context, card: &Card) -> Result<Option<String>> {
        let board = context.tracker()?;
        if !card.blocked_by.is_empty() && board.stage_name(Stage::Done).await?.is_none() {
            return Ok(Some(
                "other tasks, but the board has no Done stage; add one, or name it under `stages.done`"
                    .into(),
            ));
        }
        if !card.blocked_by.is_empty() && self.known_open(card).is_none() && self.unasked.len() > FEW_BLOCKERS
        {
            let found = board.open_among(&std::mem::take(&mut self.unasked)).await?;
            for blocker in found {
                if !chain::can_stack_on(context, &blocker)? {
                    self.open.insert(blocker.id.clone(), describe_blocker(&blocker));
                }
            }
        }
        if let Some(state) = self.known_open(card) {
            return Ok(Some(state));
        }
        for id in &card.blocked_by {
            if self.done.contains(id) {
                continue;
            }
            let state = match board.card(id).await {
                Ok(Some(blocker))
                    if blocker.stage == Some(Stage::Done) || chain::can_stack_on(context, &blocker)? =>
                {
                    self.done.insert(id.clone());
                    continue;
                }
                Ok(Some(blocker)) => describe_blocker(&blocker),
                Ok(None) | Err(BoardError::Gone(_)) => {
                    format!("{id}, which is trashed, missing or not shared")
                }
                Err(error @ (BoardError::Refused(_) | BoardError::Unavailable(_))) => {
                    format!("{id}, which cannot be read: {error}")
                }
                Err(error) => return Err(error.into()),
            };
            self.open.insert(id.clone(), state.clone());
            return Ok(Some(state));
        }
        Ok(None)
    }
}

fn describe_blocker(blocker: &Card) -> String {
    format!(
        "\"{}\", which is {}",
        cut::line(&blocker.title, 80),
        if blocker.status.is_empty() { "not Done" } else { &blocker.status }
    )
}

pub async fn examine(context: &Context, card: &Card, blockers: &mut Blockers) -> Result<Result<Pick, Wait>> {
    let address = context.address(&card.id)?;
    let (task, unsent) = context
        .store()
        .read(|db| Ok((tasks::get(db, &address)?, outbox::next_in_lane(db, &address.org, &card.id)?)))?;
    if task.claim.is_some() {
        return Ok(Err(Wait::Claimed));
    }
    if task.is_open() {
        return Ok(Err(Wait::Open));
    }
    if unsent.is_some() {
        return Ok(Err(Wait::UnsentWrites));
    }
    if let Some(cause) = card.unreleased {
        return Ok(Err(Wait::Unreleased(cause)));
    }
    // A card that was claimed before is a task, and the worker itself may have set it back to Ready.
    if task.claimed_status.is_none()
        && task.workspace.is_none()
        && let Some(cause) = not_a_task(context, card).await?
    {
        return Ok(Err(Wait::NotATask(cause)));
    }
    if let Some((_, cause)) = task.refused.filter(|(until, _)| context.now() < *until) {
        return Ok(Err(Wait::ClaimRefused(cause)));
    }
    if let Some(blocker) = blockers.first_open(context, card).await? {
        return Ok(Err(Wait::Blocked(blocker)));
    }
    let repos = match context.tracker()?.why_unreleased(card).await {
        Ok(Some(cause)) => return Ok(Err(Wait::Unreleased(cause))),
        Ok(None) => context.tracker()?.repos(card).await,
        Err(error) => Err(error),
    };
    let workplaces = match repos {
        Ok(values) => workspace::resolve(context.org(), &values),
        Err(BoardError::Refused(cause) | BoardError::Gone(cause)) => Err(cause),
        Err(error) => return Err(error.into()),
    };
    let repos = || workplaces.iter().flatten().map(|workplace| &workplace.name);
    let names: Vec<_> = repos().cloned().collect();
    if let Some(hold) = context.store().read(|db| holds::in_force(db, &address.org, &names, context.now()))? {
        return Ok(Err(Wait::Held(hold)));
    }
    let operator = context.org().session_in(names.iter().map(String::as_str));
    if let Some(reason) = own_limit(context, &card_settings::applied(&card.settings, operator))?
        && !names.is_empty()
    {
        return Ok(Err(Wait::Limited(reason.to_string())));
    }
    if let Some(repo) = repo_limits::busy_repo(context, repos()) {
        let capped = repos().filter(|repo| repo_limits::cap(context.org(), repo).is_some());
        return Ok(Err(Wait::RepoBusy(repo.clone(), capped.cloned().collect())));
    }
    Ok(workplaces.map(|workplaces| Pick { card: card.clone(), workplaces }).map_err(Wait::NoWorkplace))
}

/// What holds a task with these settings, and not every task of the org.
fn own_limit(context: &Context, settings: &SessionSettings) -> Result<Option<WaitReason>> {
    let now = context.now();
    if let [only] = context.org().runners()[..] {
        let pause = context.store().read(|db| pause::of_model(db, only, &settings.model_on(only), now))?;
        return Ok(pause.map(WaitReason::Paused));
    }
    let (conditions, choices) = (Conditions::in_slot(context)?, Choice::of(settings));
    let has_runner = |choices: &[Choice]| choices.iter().any(|choice| conditions.is_available(choice, now));
    let is_held_alone = !has_runner(&choices) && has_runner(&conditions.choices);
    Ok(choice::choose(&conditions, &choices, now).err().filter(|_| is_held_alone))
}

async fn not_a_task(context: &Context, card: &Card) -> Result<Option<&'static str>> {
    let is_released = || context.store().read(|db| proposals::is_released(db, &context.org().name, &card.id));
    if card.title.contains(Proposal::IN_TITLE)
        && !is_released()?
        && context.tracker()?.is_own_edit(card).await?
    {
        return Ok(Some(
            "it is a proposal that no person has released; edit it, or set it to Ready yourself",
        ));
    }
    Ok(card.not_a_task)
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Wait::Claimed => f.write_str("this worker already has a claim on it"),
            Wait::UnsentWrites => f.write_str("earlier writes to it are still unsent"),
            Wait::Open => f.write_str("a person has it open, with `agent-worker open`"),
            Wait::ClaimRefused(cause) => write!(f, "the board refused the claim: {cause}"),
            Wait::Blocked(by) => write!(f, "blocked by {by}"),
            Wait::RepoBusy(repo, _) => write!(f, "the repository `{repo}` has as many runs as it may have"),
            Wait::RepoKept(repo) => write!(f, "the repository `{repo}` is kept for a card that goes first"),
            Wait::Held(hold) => hold.fmt(f),
            Wait::Limited(reason) => f.write_str(reason),
            Wait::NotATask(cause) | Wait::Unreleased(cause) => f.write_str(cause),
            Wait::NoWorkplace(cause) => write!(f, "no workplace: {cause}"),
        }
    }
}
