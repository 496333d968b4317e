//! What the event loop knows of one org's board, and the poll that updates it. A poll takes no slot.

use std::collections::{HashMap, HashSet, VecDeque};
use std::time::Duration;

use anyhow::Result;
use tokio::time::Instant;

use crate::base::clock::{self, Time};
use crate::config::Problem;
use crate::model::Task;
use crate::run::Context;
use crate::services::board::Card;
use crate::work::recover;
use crate::work::task::audit;
use crate::work::task::backlog::{self, Backlog};
use crate::work::task::poll::{self, Unfinished};
use crate::work::task::queue::{self, Pick, RemainingCards, Wait};

/// One query returns this many cards. A longer backlog is worked through before it is asked for again.
const ONE_PAGE: usize = 100;
/// A query that took more requests than this is repeated only every so many polls.
const REQUESTS_PER_POLL: u64 = 20;
const MOST_POLLS_FOR_COST: u64 = 30;
/// While every slot is busy, the Ready cards are queried only once in this many polls.
const POLLS_WHILE_BUSY: u32 = 10;
/// So many cards behind the next one are examined for `status`, where that costs no request.
const EXAMINED_AHEAD: usize = 20;

pub struct BoardPoller {
    pub polling_since: Option<Instant>,
    /// Forces the next poll to query the board.
    pub must_query: bool,
    queried_at: Instant,
    /// How many requests the last query took, with the examination of its cards.
    query_cost: u64,
    /// The cards of the last query that have not been taken.
    left: usize,
    /// A run has ended, no Ready card is left, and another query is cheap.
    is_outdated: bool,
    maintain_at: Instant,
    /// When the cards that wait for an answer are read next.
    answers_at: Instant,
    rest: RemainingCards,
    pub next: Option<Pick>,
    pub resumes: Vec<Task>,
    /// When the last poll of the org's pull requests began, and the tasks for which it found a round due.
    pub forge_polled_at: Option<Instant>,
    pub rounds: Vec<Task>,
    /// Cards that are skipped until a run in this repository ends, in the order of work.
    behind_repo: HashMap<String, VecDeque<Card>>,
}

pub struct Poll {
    kind: PollKind,
    reads_answers: bool,
}

enum PollKind {
    Query,
    RemainingCards(Box<RemainingCards>),
    UnfinishedOnly,
}

#[derive(Default)]
pub struct PollResult {
    pub unfinished: Unfinished,
    /// `Some` after a query.
    pub broken: Option<Vec<Problem>>,
    /// `Some` when cards were examined: the one to claim, and those behind it.
    queue: Option<(Option<Pick>, RemainingCards)>,
    pub waits: Vec<(Card, Wait)>,
    requests: u64,
}

impl BoardPoller {
    pub fn new() -> BoardPoller {
        let now = Instant::now();
        BoardPoller {
            polling_since: None,
            must_query: true,
            queried_at: now,
            query_cost: 0,
            left: 0,
            is_outdated: false,
            maintain_at: now,
            answers_at: now,
            rest: RemainingCards::default(),
            next: None,
            resumes: Vec::new(),
            forge_polled_at: None,
            rounds: Vec::new(),
            behind_repo: HashMap::new(),
        }
    }

    /// Returns the poll that is due, if one is. Only a daemon polls on a timer.
    pub fn start_poll(&mut self, interval: Duration, is_daemon: bool, has_slot: bool) -> Option<Poll> {
        let now = Instant::now();
        let reads_answers = self.must_query || now >= self.answers_at;
        let kind = if self.polling_since.is_some() {
            return None;
        } else if self.must_query || (is_daemon && now >= self.query_deadline(interval, has_slot)) {
            (self.must_query, self.is_outdated, self.queried_at, self.query_cost) = (false, false, now, 0);
            self.drop_cards();
            PollKind::Query
        } else if has_slot && self.next.is_none() && !self.rest.cards.is_empty() {
            PollKind::RemainingCards(std::mem::take(&mut self.rest).into())
        } else if is_daemon && now >= self.maintain_at {
            PollKind::UnfinishedOnly
        } else {
            return None;
        };
        (self.polling_since, self.maintain_at) = (Some(now), now + interval);
        if reads_answers {
            self.answers_at = now + interval;
        }
        Some(Poll { kind, reads_answers })
    }

    pub fn apply(&mut self, found: &mut PollResult, now: Time) {
        self.resumes = std::mem::take(&mut found.unfinished.due);
        for (card, wait) in &found.waits {
            if let Wait::RepoBusy(repo, _) | Wait::RepoKept(repo) = wait {
                let line = self.behind_repo.entry(repo.clone()).or_default();
                line.insert(line.partition_point(|other| queue::order(other, card).is_le()), card.clone());
            }
        }
        if let Some((next, rest)) = found.queue.take() {
            if found.broken.is_some() {
                (self.left, self.query_cost) = (found.waits.len() + rest.cards.len(), found.requests);
            } else if next.is_some() {
                self.left = self.left.saturating_sub(1);
            }
            (self.next, self.rest) = (next, rest);
        }
        if let Some(at) = found.unfinished.wake_at {
            self.maintain_at = self
                .maintain_at
                .min(Instant::now() + clock::between(now, at).min(Duration::from_secs(86_400)));
        }
    }

    /// Requeues the first skipped card of each repository that has room again.
    pub fn requeue_skipped(&mut self, is_busy: impl Fn(&String) -> bool) {
        if self.polling_since.is_some() || self.next.is_some() {
            return;
        }
        let free = self.behind_repo.iter_mut().filter(|(repo, _)| !is_busy(repo));
        let firsts: Vec<_> = free
            .filter_map(|(repo, line)| line.pop_front_if(|card| !self.rest.is_kept_from(repo, card)))
            .collect();
        firsts.into_iter().for_each(|card| self.put_back(card));
    }

    pub fn put_back(&mut self, card: Card) {
        let cards = &mut self.rest.cards;
        cards.insert(cards.partition_point(|other| queue::order(other, &card).is_lt()), card);
    }

    /// Forgets the Ready cards until the next query.
    pub fn drop_cards(&mut self) {
        (self.next, self.rest, self.behind_repo) = Default::default();
    }

    /// After a run there may be more to do at once: the next card, a retry, a write that is still unsent.
    pub fn run_ended(&mut self) {
        self.maintain_at = Instant::now();
        // Known cards stay valid until the next poll, so a backlog of short runs needs no query for each.
        let has_cards = self.next.is_some() || !self.rest.cards.is_empty();
        self.is_outdated |= !has_cards && self.left < ONE_PAGE && self.query_cost <= REQUESTS_PER_POLL;
    }

    /// The tasks whose session is to go on.
    pub fn due(&self) -> impl Iterator<Item = &Task> {
        self.resumes.iter().chain(&self.rounds)
    }

    pub fn hurry(&mut self) {
        self.maintain_at = Instant::now();
    }

    pub fn is_exhausted(&self) -> bool {
        !self.must_query && self.polling_since.is_none() && self.next.is_none() && self.rest.cards.is_empty()
    }

    pub fn deadline(&self, interval: Duration, has_slot: bool) -> Option<Instant> {
        self.polling_since.is_none().then(|| self.query_deadline(interval, has_slot).min(self.maintain_at))
    }

    fn query_deadline(&self, interval: Duration, has_slot: bool) -> Instant {
        let in_hand = self.rest.cards.len() + self.behind_repo.values().map(VecDeque::len).sum::<usize>();
        let for_work = u32::try_from(in_hand / ONE_PAGE + 1).unwrap_or(u32::MAX);
        let for_cost = self.query_cost.div_ceil(REQUESTS_PER_POLL).min(MOST_POLLS_FOR_COST) as u32;
        let polls = if self.is_outdated { 0 } else { for_work.max(for_cost) };
        self.queried_at + interval * polls.saturating_add(if has_slot { 0 } else { POLLS_WHILE_BUSY - 1 })
    }
}

/// What was found before an error is kept: a broken query must not hold back a due resume.
pub async fn run(context: &Context, Poll { kind, reads_answers }: Poll) -> (PollResult, Result<()>) {
    let mut found = PollResult::default();
    let result = async {
        recover::unowned_runs(&context.shared, &context.config.state_dir, Some(&context.org().name)).await?;
        found.unfinished = poll::unfinished(context, reads_answers).await?;
        let requests_before = context.tracker()?.requests_made();
        let mut rest = match kind {
            PollKind::UnfinishedOnly => return Ok(()),
            PollKind::RemainingCards(rest) => *rest,
            PollKind::Query => {
                let listing = queue::candidates(context).await?;
                found.broken = Some(listing.broken);
                RemainingCards::of(listing.cards)
            }
        };
        let pick = poll::next_pick(context, &mut rest, &mut found.waits).await?;
        found.requests = context.tracker()?.requests_made() - requests_before;
        if let Err(error) = keep_backlog(context, &found, pick.as_ref(), &mut rest).await {
            tracing::debug!("the queue is not stored: {error:#}");
        }
        found.queue = Some((pick, rest));
        Ok(())
    };
    let result = result.await.and(audit::of_org(context).await);
    (found, result)
}

async fn keep_backlog(
    context: &Context,
    found: &PollResult,
    pick: Option<&Pick>,
    rest: &mut RemainingCards,
) -> Result<()> {
    let (org, mut backlog) = (&context.org().name, Backlog::default());
    if found.broken.is_none() {
        // This poll continues an earlier query, and the cards that were skipped then still wait.
        let seen = found.waits.iter().map(|(card, _)| card).chain(pick.map(|pick| &pick.card));
        let shown = rest.cards.iter().take(backlog::MOST_CARDS);
        let seen: HashSet<_> = seen.chain(shown).map(|card| &card.id).collect();
        backlog.cards = context.store().read(|db| backlog::get(db, org))?.cards;
        backlog.cards.retain(|card| card.wait.is_some() && !seen.contains(&card.id));
    }
    found.waits.iter().for_each(|(card, wait)| backlog.add(card, Some(Err(wait))));
    pick.iter().for_each(|pick| backlog.add(&pick.card, Some(Ok(()))));
    backlog.survey(context, rest, if context.tracker()?.is_local() { EXAMINED_AHEAD } else { 0 }).await;
    backlog.sort();
    backlog::keep(context.store(), org, backlog, context.now())
}
