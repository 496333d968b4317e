//! One try at one write. Whatever an earlier try may have saved is read back first.

use std::future::Future;

use super::{Fate, Item, Outbox, Write, queue};
use crate::board::{BoardError, BoardResult, Card, Entry, EntryLink, Note, Stage};
use crate::clock;

const REFUSED_BODY: &str = "The board refused this entry's text. The worker's record of the session has it.";

pub(super) enum Trouble {
    Board(BoardError),
    Store(anyhow::Error),
}

/// `None` leaves the write pending.
type Delivery = Result<Option<Fate>, Trouble>;

impl From<BoardError> for Trouble {
    fn from(error: BoardError) -> Self {
        Trouble::Board(error)
    }
}

impl From<anyhow::Error> for Trouble {
    fn from(error: anyhow::Error) -> Self {
        Trouble::Store(error)
    }
}

impl Outbox<'_> {
    pub(super) async fn deliver(&self, item: &mut Item, just_read: Option<Card>) -> Delivery {
        if item.address.board != self.board.key() {
            return Err(
                BoardError::Refused("it is for a board that `_schema.md` no longer names".into()).into()
            );
        }
        match item.write.clone() {
            Write::Move { expect, to } => self.move_card(item, expect, to, just_read).await,
            Write::Note { note, plain, journal } => {
                let text = if item.text_refused { plain } else { note.text };
                self.add_note(item, Note { text, ..note }, journal).await
            }
            Write::Entry { mut entry, look_first } => {
                if item.text_refused {
                    (entry.title, entry.body) = ("Journal entry".into(), REFUSED_BODY.into());
                }
                self.write_entry(item, &entry, look_first).await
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
        let to = if to == Stage::Blocked && self.board.stage_name(to).await?.is_none() {
            Stage::Review
        } else {
            to
        };
        let card = match just_read {
            Some(card) => Some(card),
            None => self.board.card(&id).await?,
        };
        let Some(card) = card else { return Ok(Some(Fate::Dropped)) };
        if card.stage == Some(to) && (item.unsure_since.is_some() || to == expect) {
            return Ok(Some(Fate::Landed));
        }
        if card.stage != Some(expect) {
            return Ok(Some(Fate::Dropped));
        }
        self.send(item, self.board.set_stage(&id, to)).await?;
        Ok(Some(Fate::Landed))
    }

    async fn add_note(&self, item: &mut Item, mut note: Note, journal: Option<String>) -> Delivery {
        let id = item.address.lane.clone();
        if item.unsure_since.is_some() && self.board.has_note(&id, &note.marker).await? {
            return Ok(Some(Fate::Landed));
        }
        if let Some(link) = journal.map(|token| self.known_entry(&token)).transpose()?.flatten() {
            note.text = format!("{}\nJournal: {}", note.text.trim_end(), link.url);
        }
        self.send(item, self.board.add_note(&id, &note)).await?;
        Ok(Some(Fate::Landed))
    }

    async fn write_entry(&self, item: &mut Item, entry: &Entry, look_first: bool) -> Delivery {
        let mut link = self.known_entry(&entry.token)?;
        if link.is_none() && (look_first || item.unsure_since.is_some()) {
            link = self.board.find_entry(&entry.token).await?;
        }
        if let Some(link) = link {
            // A Draft never replaces what a session or a person wrote.
            let updated = if entry.draft { Ok(link) } else { self.board.update_entry(&link.id, entry).await };
            match updated {
                Err(BoardError::Gone(_)) => {}
                updated => return self.entry_landed(entry, &updated?),
            }
        } else if let Some(sent) = item.unsure_since {
            // Only a query can find a new page, and it may not show it yet.
            item.not_before = clock::after(sent, self.board.settle());
            if self.clock.now() < item.not_before {
                return Ok(None);
            }
            if let Some(link) = self.board.find_entry(&entry.token).await? {
                return self.entry_landed(entry, &link);
            }
        }
        match self.send(item, self.board.create_entry(entry)).await {
            Err(Trouble::Board(BoardError::Unsure { created: Some(link), .. })) => {
                self.entry_landed(entry, &link)
            }
            created => self.entry_landed(entry, &created?),
        }
    }

    /// Writes the doubt down before sending, so that a crash in between leads to a read-back and not a twin.
    async fn send<T>(
        &self,
        item: &mut Item,
        request: impl Future<Output = BoardResult<T>>,
    ) -> Result<T, Trouble> {
        let earlier_doubt = item.unsure_since.replace(self.clock.now());
        self.store.write(|db| queue::save(db, item))?;
        let answer = request.await;
        match &answer {
            Err(BoardError::Unsure { .. }) => item.unsure_since = Some(self.clock.now()),
            _ => item.unsure_since = earlier_doubt,
        }
        Ok(answer?)
    }

    fn known_entry(&self, token: &str) -> anyhow::Result<Option<EntryLink>> {
        self.store.read(|db| queue::entry_link(db, self.org, token))
    }

    fn entry_landed(&self, entry: &Entry, link: &EntryLink) -> Delivery {
        self.store.write(|db| queue::remember_entry(db, self.org, &entry.token, link))?;
        Ok(Some(Fate::Landed))
    }
}
