//! Which Ready card goes next, and why the others wait. It only reads, so a dry run shares it.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::fmt;

use anyhow::Result;

use super::tasks;
use crate::board::{BoardError, Card, Listing, Stage};
use crate::outbox::queue as outbox;
use crate::run::{Context, admission};
use crate::text::cut;
use crate::workspace::{self, Workplace};

#[derive(Clone, Debug)]
pub struct Pick {
    pub card: Card,
    pub workplaces: Vec<Workplace>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Wait {
    Claimed,
    UnsentWrites,
    ClaimRefused(String),
    /// What it waits for.
    Blocked(String),
    NoWorkplace(String),
    RepoBusy(String),
}

/// What was learnt of each blocker during one pass: `None` if it is Done, else how it stands.
#[derive(Default)]
pub struct Blockers(HashMap<String, Option<String>>);

/// The Ready gate in the order of work.
pub async fn candidates(context: &Context) -> Result<Listing> {
    let mut listing = context.board()?.cards_in(Stage::Ready).await?;
    listing.cards.sort_by(order);
    Ok(listing)
}

fn order(a: &Card, b: &Card) -> Ordering {
    let rank = |card: &Card| card.priority.unwrap_or(f64::INFINITY);
    rank(a).total_cmp(&rank(b)).then(a.created.cmp(&b.created))
}

impl Pick {
    pub fn repos(&self) -> Vec<String> {
        self.workplaces.iter().map(|workplace| workplace.name.clone()).collect()
    }
}

impl Blockers {
    /// A blocker that is itself in the Ready gate needs no request.
    pub fn among(ready: &[Card]) -> Blockers {
        let wanted: std::collections::HashSet<_> = ready.iter().flat_map(|card| &card.blocked_by).collect();
        Blockers(
            ready
                .iter()
                .filter(|card| wanted.contains(&card.id))
                .map(|card| (card.id.clone(), Some(standing(card))))
                .collect(),
        )
    }

    async fn first_open(&mut self, context: &Context, card: &Card) -> Result<Option<String>> {
        let board = context.board()?;
        if !card.blocked_by.is_empty() && board.stage_name(Stage::Done).await?.is_none() {
            return Ok(Some(
                "other tasks, but the board has no Done stage; add one, or name it under `stages.done`"
                    .into(),
            ));
        }
        for id in &card.blocked_by {
            if !self.0.contains_key(id) {
                let state = match board.card(id).await {
                    Ok(Some(blocker)) => (blocker.stage != Some(Stage::Done)).then(|| standing(&blocker)),
                    Ok(None) | Err(BoardError::Gone(_)) => {
                        Some(format!("{id}, which is trashed, missing or not shared"))
                    }
                    Err(error @ (BoardError::Refused(_) | BoardError::Unavailable(_))) => {
                        Some(format!("{id}, which cannot be read: {error}"))
                    }
                    Err(error) => return Err(error.into()),
                };
                self.0.insert(id.clone(), state);
            }
            if let Some(Some(state)) = self.0.get(id) {
                return Ok(Some(state.clone()));
            }
        }
        Ok(None)
    }
}

fn standing(blocker: &Card) -> String {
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
    if unsent.is_some() {
        return Ok(Err(Wait::UnsentWrites));
    }
    if let Some((_, cause)) = task.refused.filter(|(until, _)| context.now() < *until) {
        return Ok(Err(Wait::ClaimRefused(cause)));
    }
    if let Some(blocker) = blockers.first_open(context, card).await? {
        return Ok(Err(Wait::Blocked(blocker)));
    }
    let workplaces = match context.board()?.repos(card).await {
        Ok(values) => workspace::resolve(context.org(), &values),
        Err(BoardError::Refused(cause) | BoardError::Gone(cause)) => Err(cause),
        Err(error) => return Err(error.into()),
    };
    if let Some(repo) =
        admission::busy_repo(context, workplaces.iter().flatten().map(|workplace| &workplace.name))
    {
        return Ok(Err(Wait::RepoBusy(repo.clone())));
    }
    Ok(workplaces.map(|workplaces| Pick { card: card.clone(), workplaces }).map_err(Wait::NoWorkplace))
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Wait::Claimed => f.write_str("this worker already has a claim on it"),
            Wait::UnsentWrites => f.write_str("earlier writes to it are still unsent"),
            Wait::ClaimRefused(cause) => write!(f, "the board refused the claim: {cause}"),
            Wait::Blocked(by) => write!(f, "blocked by {by}"),
            Wait::RepoBusy(repo) => write!(f, "the repository `{repo}` has as many runs as it may have"),
            Wait::NoWorkplace(cause) => write!(f, "no workplace: {cause}"),
        }
    }
}
