//! One try at filing a card.

use super::Outbox;
use super::delivery::Delivery;
use crate::base::text::words;
use crate::config::schema::Stage;
use crate::model::{EntryLink, Item, Note, Proposal};
use crate::services::board::{BoardError, BoardResult};
use crate::store::{entries, outbox};

impl Outbox<'_> {
    pub(super) async fn file(&self, item: &mut Item, mut proposal: Proposal) -> Delivery {
        for blocker in
            proposal.blocked_by.iter_mut().filter(|blocker| blocker.starts_with(Proposal::PROPOSED))
        {
            *blocker = self.card_of(item, blocker).await?;
        }
        let is_lagging = self.may_lag_behind(item, self.board.tracker.query_lag());
        let existing = match proposal.is_added() {
            true => self.saved_unanswered(item, &proposal).await?,
            false => self.update_open(&proposal).await?,
        };
        match existing {
            Some(link) => self.page_landed(&proposal.token, &link),
            None if is_lagging => Ok(None),
            None => self.create(item, &proposal.token, self.board.proposals.create(&proposal)).await,
        }
    }

    /// The id of an earlier proposal's card.
    async fn card_of(&self, item: &Item, token: &str) -> anyhow::Result<String> {
        let unsent = self.store.read(|db| outbox::next_in_lane(db, self.org, token))?;
        if unsent.is_some_and(|earlier| earlier.id < item.id) {
            return Err(
                BoardError::Unavailable("the proposal that it waits for is still unsent".into()).into()
            );
        }
        let link = match self.known_entry(token)? {
            Some(link) => Some(link),
            None => self.board.proposals.find(token).await?.pop(),
        };
        let missing = || BoardError::Refused("the proposal that it waits for is not on the board".into());
        Ok(link.ok_or_else(missing)?.id)
    }

    /// The card of an earlier try whose answer was lost.
    async fn saved_unanswered(&self, item: &Item, proposal: &Proposal) -> anyhow::Result<Option<EntryLink>> {
        let known = self.known_entry(&proposal.token)?;
        if known.is_some() || item.unsure_since.is_none() {
            return Ok(known);
        }
        for link in self.board.proposals.find_added(proposal, item.queued_at).await? {
            // A person may add two tasks with one title.
            if !self.store.read(|db| entries::has_page(db, self.org, &link.id))? {
                return Ok(Some(link));
            }
        }
        Ok(None)
    }

    /// The open card with the same token, if there is one, after it has been given the new text.
    async fn update_open(&self, proposal: &Proposal) -> anyhow::Result<Option<EntryLink>> {
        let mut open = self.first_open(self.known_entry(&proposal.token)?).await?;
        if open.is_none() {
            open = self.first_open(self.board.proposals.find(&proposal.token).await?).await?;
        }
        let Some((link, stage)) = open else { return Ok(None) };
        if proposal.is_ready {
            return Ok(Some(link));
        }
        // What a person has released must not be rewritten by a session, so the new text is added as a comment.
        if stage.is_some_and(|stage| stage != Stage::Unreleased) {
            let text = format!("Proposed again: {}\n\n{}", proposal.title, proposal.body);
            let note = Note { marker: format!("proposal:{}", words::digest(&text, 12)), text };
            if !self.board.tracker.has_note(&link.id, &note.marker).await? {
                self.board.tracker.add_note(&link.id, &note).await?;
            }
        } else {
            self.board.proposals.update(&link.id, proposal).await?;
        }
        Ok(Some(link))
    }

    async fn first_open(
        &self,
        links: impl IntoIterator<Item = EntryLink>,
    ) -> BoardResult<Option<(EntryLink, Option<Stage>)>> {
        for link in links {
            if let Some(card) =
                self.board.tracker.card(&link.id).await?.filter(|card| card.stage != Some(Stage::Done))
            {
                return Ok(Some((link, card.stage)));
            }
        }
        Ok(None)
    }
}
