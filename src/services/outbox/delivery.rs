//! One try at one write. Whatever an earlier try may have saved is read back first.

use std::future::Future;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use super::Outbox;
use crate::base::clock;
use crate::base::text::secrets;
use crate::config::schema::Stage;
use crate::model::{Entry, EntryLink, Item, Note, Proposal, Write, WriteResult};
#[cfg(test)]
use crate::sabotage::{Safeguard, has_removed};
use crate::services::board::{BoardError, BoardResult, Card};
use crate::services::lease::LeaseState;
use crate::store::{entries, leases, outbox, proposals, tasks};

const REFUSED_BODY: &str = "The board refused this entry's text. The worker's record of the session has it.";

/// `None` leaves the write pending. An error that is not a `BoardError` is the store's.
pub(super) type Delivery = anyhow::Result<Option<WriteResult>>;

impl Outbox<'_> {
    pub(super) async fn deliver(&self, item: &mut Item, just_read: Option<Card>) -> Delivery {
        // The machine may have slept before that request went out, so it can be as recent as the crash.
        if std::mem::take(&mut item.is_unanswered) {
            item.unsure_since = item.unsure_since.map(|_| self.clock.now());
        }
        let is_entry = matches!(item.write, Write::Entry { .. });
        if !is_entry && item.address.board != self.board.tracker.key() {
            return Err(
                BoardError::Refused("it is for a board that `_schema.md` no longer names".into()).into()
            );
        }
        // An entry is the session's own and not on the card, so it outlives the claim.
        let lease_backend = self.lease_backend.filter(|_| !is_entry);
        let lease =
            lease_backend.map(|_| self.store.read(|db| leases::get(db, self.org, &item.address.lane)));
        let Some((lease_backend, lease)) = lease_backend.zip(lease.transpose()?.flatten()) else {
            return self.write(item, just_read).await;
        };
        let asked_at = Instant::now();
        if lease_backend.renew(&lease).await.map_err(|error| BoardError::Unavailable(format!("{error:#}")))?
            == LeaseState::Lost
        {
            return Ok(Some(WriteResult::Dropped));
        }
        let Some(term) = lease_backend.term() else { return self.write(item, just_read).await };
        // A write that was held up, by a rate limit or a frozen process, must not go out on an old renewal.
        tokio::select! {
            biased;
            () = sleep_until(asked_at + term / 2) => {
                Err(BoardError::Unavailable("the board took over half of the lease's term".into()).into())
            }
            delivery = self.write(item, just_read) => delivery,
        }
    }

    async fn write(&self, item: &mut Item, just_read: Option<Card>) -> Delivery {
        match item.write.clone() {
            Write::Move { expect, to } => self.move_card(item, expect, to, just_read).await,
            Write::Note { note, plain, journal } => {
                let text = if item.text_refused { plain } else { note.text };
                self.add_note(item, Note { text, ..note }, journal).await
            }
            Write::Feedback { marker, text, author } => {
                self.add_note(item, Note::feedback(&marker, text, author.as_deref()), None).await
            }
            Write::Entry { mut entry, look_first } => {
                // A `sweep` inside a session queued it without knowing all of the worker's secrets.
                (entry.title, entry.body) = (secrets::mask(&entry.title), secrets::mask(&entry.body));
                if item.text_refused {
                    (entry.title, entry.body) = ("Journal entry".into(), REFUSED_BODY.into());
                }
                self.write_entry(item, &entry, look_first).await
            }
            Write::Proposal(proposal) => self.file(item, proposal).await,
            Write::Facts(facts) => {
                self.board.tracker.set_facts(&item.address.lane, &facts).await?;
                Ok(Some(WriteResult::Landed))
            }
        }
    }

    async fn move_card(
        &self,
        item: &mut Item,
        expect: Stage,
        to: Stage,
        just_read: Option<Card>,
    ) -> Delivery {
        let id = item.address.lane.clone();
        let lacks_blocked = [expect, to].contains(&Stage::Blocked)
            && self.board.tracker.stage_name(Stage::Blocked).await?.is_none();
        let [expect, to] = [expect, to]
            .map(|stage| if lacks_blocked && stage == Stage::Blocked { Stage::Review } else { stage });
        let card = match just_read {
            Some(card) => Some(card),
            None => self.board.tracker.card(&id).await?,
        };
        let Some(card) = card else { return Ok(Some(WriteResult::Dropped)) };
        let card =
            self.store.read(|db| tasks::get(db, &item.address)).map(|task| card.with_claim_of(&task))?;
        if card.stage == Some(to) && (item.unsure_since.is_some() || to == Stage::Done) {
            self.board.tracker.finish_move(&id, to).await?;
            return Ok(Some(WriteResult::Landed));
        }
        if card.stage == Some(to) && to == expect {
            return Ok(Some(WriteResult::Landed));
        }
        #[cfg(test)]
        let expect = card.stage.filter(|_| has_removed(Safeguard::ExpectedStage)).unwrap_or(expect);
        if card.stage != Some(expect) {
            return Ok(Some(WriteResult::Dropped));
        }
        if to == Stage::Ready && card.title.contains(Proposal::IN_TITLE) {
            self.store.write(|db| proposals::mark_released(db, self.org, &card.id))?;
        }
        self.send(item, self.board.tracker.set_stage(&id, to)).await?;
        Ok(Some(WriteResult::Landed))
    }

    async fn add_note(&self, item: &mut Item, mut note: Note, journal: Option<String>) -> Delivery {
        let id = item.address.lane.clone();
        if item.unsure_since.is_some() && self.board.tracker.has_note(&id, &note.marker).await? {
            return Ok(Some(WriteResult::Landed));
        }
        if let Some(link) = journal.map(|token| self.known_entry(&token)).transpose()?.flatten() {
            note.text = format!("{}\nJournal: {}", note.text.trim_end(), link.url);
        }
        self.send(item, self.board.tracker.add_note(&id, &note)).await?;
        Ok(Some(WriteResult::Landed))
    }

    async fn write_entry(&self, item: &mut Item, entry: &Entry, look_first: bool) -> Delivery {
        let inherited = self.store.read(|db| entries::unsure_since(db, self.org, &entry.token))?;
        item.unsure_since = item.unsure_since.max(inherited);
        let is_lagging = self.may_lag_behind(item, self.board.journal.query_lag());
        let mut link = self.known_entry(&entry.token)?;
        if link.is_none() && (look_first || item.unsure_since.is_some()) {
            link = self.board.journal.find(&entry.token).await?;
        }
        if let Some(link) = link {
            // A Draft never replaces what a session or a person wrote.
            let updated =
                if entry.draft { Ok(link) } else { self.board.journal.update(&link.id, entry).await };
            match updated {
                Err(BoardError::Gone(_)) => {}
                updated => return self.page_landed(&entry.token, &updated?),
            }
        } else if is_lagging {
            return Ok(None);
        }
        self.create(item, &entry.token, self.board.journal.create(entry)).await
    }

    /// Only a query can find a new page. If one sent now may not show it yet, the write is put off until it would.
    pub(super) fn may_lag_behind(&self, item: &mut Item, lag: Duration) -> bool {
        let visible_by = item.unsure_since.map(|sent| clock::after(sent, lag));
        visible_by.filter(|time| self.clock.now() < *time).map(|time| item.not_before = time).is_some()
    }

    pub(super) async fn create(
        &self,
        item: &mut Item,
        token: &str,
        request: impl Future<Output = BoardResult<EntryLink>>,
    ) -> Delivery {
        let created = self.send(item, request).await;
        match created.as_ref().map_err(|error| error.downcast_ref()) {
            Err(Some(BoardError::Unsure { created: Some(link), .. })) => self.page_landed(token, link),
            _ => self.page_landed(token, &created?),
        }
    }

    /// Stores `unsure_since` before sending, so that a crash leads to a read-back and not a duplicate.
    async fn send<T>(
        &self,
        item: &mut Item,
        request: impl Future<Output = BoardResult<T>>,
    ) -> anyhow::Result<T> {
        let was_unsure_since = item.unsure_since.replace(self.clock.now());
        #[cfg(test)]
        if has_removed(Safeguard::DoubtBeforeSending) {
            item.unsure_since = was_unsure_since;
        }
        item.is_unanswered = true;
        self.store.write(|db| outbox::save(db, item))?;
        let answer = request.await;
        item.is_unanswered = false;
        match &answer {
            Err(BoardError::Unsure { .. }) => item.unsure_since = Some(self.clock.now()),
            _ => item.unsure_since = was_unsure_since,
        }
        Ok(answer?)
    }

    pub(super) fn known_entry(&self, token: &str) -> anyhow::Result<Option<EntryLink>> {
        self.store.read(|db| entries::get(db, self.org, token))
    }

    pub(super) fn page_landed(&self, token: &str, link: &EntryLink) -> Delivery {
        self.store.write(|db| entries::save(db, self.org, token, link))?;
        Ok(Some(WriteResult::Landed))
    }
}
