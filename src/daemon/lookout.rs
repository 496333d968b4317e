//! What the loop knows of one org's board, and the look that renews it. A look takes no slot.

use std::time::Duration;

use anyhow::Result;
use tokio::time::Instant;

use crate::board::Card;
use crate::clock::{self, Time};
use crate::config::Problem;
use crate::run::Context;
use crate::task::Task;
use crate::task::backlog::{self, Backlog};
use crate::task::queue::{self, Pick, Wait};
use crate::task::settle::{self, Unfinished};

/// One query returns this many cards. A longer backlog is worked through before it is asked for again.
const ONE_PAGE: usize = 100;
/// While nothing could start, only every so many polls ask for the Ready gate.
const POLLS_WHILE_BUSY: u32 = 10;
/// So many cards behind the next one are examined for `status`, where that costs no request.
const EXAMINED_AHEAD: usize = 20;

pub struct Lookout {
    pub looking_since: Option<Instant>,
    /// The next look asks the board, whatever else holds.
    pub must_query: bool,
    query_at: Instant,
    settle_at: Instant,
    /// Candidates that have not been examined, in order.
    pub rest: Vec<Card>,
    pub next: Option<Pick>,
    pub resumes: Vec<Task>,
    /// Cards were passed over until a run in their repository ends.
    waits_for_a_repo: bool,
}

pub enum Sight {
    Query,
    Rest(Vec<Card>),
    UnfinishedOnly,
}

#[derive(Default)]
pub struct Found {
    pub unfinished: Unfinished,
    /// `Some` after a query.
    pub broken: Option<Vec<Problem>>,
    /// `Some` when cards were examined: the one to claim, and those behind it.
    pub queue: Option<(Option<Pick>, Vec<Card>)>,
    pub waits: Vec<(Card, Wait)>,
}

impl Lookout {
    pub fn new() -> Lookout {
        let now = Instant::now();
        Lookout {
            looking_since: None,
            must_query: true,
            query_at: now,
            settle_at: now,
            rest: Vec::new(),
            next: None,
            resumes: Vec::new(),
            waits_for_a_repo: false,
        }
    }

    /// The look that is due, if one is. `polls` is false for a worker that only does what it is asked.
    pub fn start_look(&mut self, poll: Duration, polls: bool, has_slot: bool) -> Option<Sight> {
        let now = Instant::now();
        let sight = if self.looking_since.is_some() {
            return None;
        } else if self.must_query || (polls && now >= self.query_deadline(poll, has_slot)) {
            let pages = u32::try_from(self.rest.len() / ONE_PAGE + 1).unwrap_or(u32::MAX);
            (self.must_query, self.next, self.query_at) = (false, None, now + poll.saturating_mul(pages));
            self.rest = Vec::new();
            Sight::Query
        } else if has_slot && self.next.is_none() && !self.rest.is_empty() {
            Sight::Rest(std::mem::take(&mut self.rest))
        } else if polls && now >= self.settle_at {
            Sight::UnfinishedOnly
        } else {
            return None;
        };
        (self.looking_since, self.settle_at) = (Some(now), now + poll);
        Some(sight)
    }

    pub fn take_in(&mut self, found: &mut Found, now: Time) {
        self.resumes = std::mem::take(&mut found.unfinished.due);
        self.waits_for_a_repo |= found.waits.iter().any(|(_, wait)| matches!(wait, Wait::RepoBusy(_)));
        if let Some((next, rest)) = found.queue.take() {
            (self.next, self.rest) = (next, rest);
        }
        if let Some(at) = found.unfinished.wake_at {
            self.settle_at =
                self.settle_at.min(Instant::now() + clock::between(now, at).min(Duration::from_secs(86_400)));
        }
    }

    /// After a run there may be more to do at once: the next card, a retry, a write that is still unsent.
    pub fn run_ended(&mut self) {
        self.settle_at = Instant::now();
        if std::mem::take(&mut self.waits_for_a_repo) || self.rest.len() < ONE_PAGE {
            self.query_at = self.settle_at;
        }
    }

    pub fn hurry(&mut self) {
        self.settle_at = Instant::now();
    }

    pub fn is_exhausted(&self) -> bool {
        !self.must_query && self.looking_since.is_none() && self.next.is_none() && self.rest.is_empty()
    }

    pub fn deadline(&self, poll: Duration, has_slot: bool) -> Option<Instant> {
        self.looking_since.is_none().then(|| self.query_deadline(poll, has_slot).min(self.settle_at))
    }

    fn query_deadline(&self, poll: Duration, has_slot: bool) -> Instant {
        if has_slot { self.query_at } else { self.query_at + poll * (POLLS_WHILE_BUSY - 1) }
    }
}

/// What was found before an error is kept: a broken query must not hold back a due resume.
pub async fn look(context: &Context, sight: Sight) -> (Found, Result<()>) {
    let mut found = Found::default();
    let result = async {
        found.unfinished = settle::unfinished(context).await?;
        let mut cards = match sight {
            Sight::UnfinishedOnly => return Ok(()),
            Sight::Rest(cards) => cards,
            Sight::Query => {
                let listing = queue::candidates(context).await?;
                found.broken = Some(listing.broken);
                listing.cards
            }
        };
        let pick = settle::next_pick(context, &mut cards, &mut found.waits).await?;
        found.queue = Some((pick, cards));
        if let Err(error) = keep_backlog(context, &found).await {
            tracing::debug!("the queue is not stored: {error:#}");
        }
        Ok(())
    };
    let result = result.await;
    (found, result)
}

async fn keep_backlog(context: &Context, found: &Found) -> Result<()> {
    let (org, Some((pick, rest))) = (&context.org().name, &found.queue) else { return Ok(()) };
    let mut backlog = Backlog::default();
    if found.broken.is_none() {
        // This look went on where another had stopped, and the cards that that one passed over still wait.
        let seen =
            found.waits.iter().map(|(card, _)| card).chain(pick.iter().map(|pick| &pick.card)).chain(rest);
        let seen: std::collections::HashSet<_> = seen.map(|card| &card.id).collect();
        backlog.cards = context.store().read(|db| backlog::get(db, org))?.cards;
        backlog.cards.retain(|card| card.wait.is_some() && !seen.contains(&card.id));
    }
    found.waits.iter().for_each(|(card, wait)| backlog.add(card, Some(Err(wait))));
    pick.iter().for_each(|pick| backlog.add(&pick.card, Some(Ok(()))));
    backlog.survey(context, rest, if context.board()?.is_local() { EXAMINED_AHEAD } else { 0 }).await;
    backlog::keep(context.store(), org, backlog, context.now())
}
