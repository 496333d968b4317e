//! The traits that a board implements.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use super::{
    Attachment, Bids, BoardCollection, BoardDocument, BoardError, BoardResult, Body, Card, Comment, Content,
    DocumentList, InlineComments, Listing, Project,
};
use crate::base::clock::Time;
use crate::config::finding::Finding;
use crate::model::{Entry, EntryLink, Note, Proposal};

pub use crate::config::schema::{Fact, Stage};

/// An org's collections. Each part is opened by itself, so the parts need not be on one service.
///
/// Reads retry a temporary fault a few times. A write is tried once, and the outbox decides whether to repeat it.
#[derive(Clone)]
pub struct Board {
    pub tracker: Arc<dyn Tracker>,
    pub journal: Arc<dyn Journal>,
    pub proposals: Arc<dyn Proposals>,
    pub documents: Arc<dyn Documents>,
    pub inspector: Arc<dyn Inspect>,
    /// `None` where comments can overwrite each other.
    pub bids: Option<Arc<dyn Bids>>,
}

impl Board {
    /// For a service that has every part.
    pub fn of<T: Tracker + Journal + Proposals + Documents + Inspect + 'static>(service: Arc<T>) -> Board {
        Board {
            tracker: service.clone(),
            journal: service.clone(),
            proposals: service.clone(),
            documents: service.clone(),
            inspector: service,
            bids: None,
        }
    }
}

/// The collection of tasks.
#[async_trait]
pub trait Tracker: Send + Sync {
    /// How long a query may lag behind a write.
    fn query_lag(&self) -> Duration;

    /// Names the tracker, without any request. With the org and a card's id it keys a task.
    fn key(&self) -> String;

    /// Names the tracker alike on every host, however that host spells or mounts it. May write to the board.
    async fn identity(&self) -> BoardResult<String> {
        Ok(self.key())
    }

    /// The board's own spelling of a stage, if it has that stage.
    async fn stage_name(&self, stage: Stage) -> BoardResult<Option<String>>;

    /// The stages that `create_stages` can add, since the board lacks them.
    async fn missing_stages(&self) -> BoardResult<Vec<Stage>> {
        Ok(Vec::new())
    }

    /// Leaves alone those that it has. Safe to repeat.
    async fn create_stages(&self, _stages: &[Stage]) -> BoardResult<()> {
        Err(BoardError::Refused("this board's stages are added by hand".into()))
    }

    /// May lag behind writes, so it only gives candidates. In no particular order.
    async fn cards_in(&self, stage: Stage) -> BoardResult<Listing>;

    /// The ids of Done cards; those last edited before `since` may be left out. May lag behind writes.
    async fn done_since(&self, _since: Time) -> BoardResult<Vec<String>> {
        Ok(self.cards_in(Stage::Done).await?.cards.into_iter().map(|card| card.id).collect())
    }

    /// The cards among `ids` that are neither Ready nor Done. May be partial, to cost less than reading each.
    /// Only their titles and statuses are sure to be whole. May lag behind writes.
    async fn open_among(&self, _ids: &HashSet<String>) -> BoardResult<Vec<Card>> {
        Ok(Vec::new())
    }

    /// The number of API calls since it was opened.
    fn requests_made(&self) -> u64 {
        0
    }

    /// Whether it is read from disk, with no HTTP request.
    fn is_local(&self) -> bool {
        false
    }

    /// The card as it is now; `None` once it is trashed, archived or deleted.
    async fn card(&self, id: &str) -> BoardResult<Option<Card>>;

    /// Like `Card::unreleased`, for a tracker that needs a request to tell. Asked only of a card that could start.
    async fn why_unreleased(&self, _card: &Card) -> BoardResult<Option<&'static str>> {
        Ok(None)
    }

    /// Follows the workplace path to the repositories, as the board spells them. Never empty.
    async fn repos(&self, card: &Card) -> BoardResult<Vec<String>>;

    async fn body(&self, id: &str) -> BoardResult<Body>;

    /// Oldest first. Empty when the token may not read comments.
    async fn comments(&self, id: &str) -> BoardResult<Vec<Comment>>;

    /// False if comments were last found to be closed to the token.
    fn reads_comments(&self) -> bool {
        true
    }

    /// Comments on passages of the text. They cost a request a block, so they are not for polling.
    async fn inline_comments(&self, _id: &str) -> BoardResult<InlineComments> {
        Ok(InlineComments::default())
    }

    /// What the card, with this text and these comments, holds or points to. A file may come twice.
    async fn attachments(
        &self,
        _id: &str,
        body: &Body,
        comments: &[Comment],
    ) -> BoardResult<Vec<Attachment>> {
        Ok(body.files.iter().chain(comments.iter().flat_map(|comment| &comment.files)).cloned().collect())
    }

    /// At most `limit` bytes, or why there are none, in words for a person.
    async fn fetch(&self, _attachment: &Attachment, _limit: u64) -> Result<Vec<u8>, String> {
        Err("this board keeps no files".into())
    }

    /// Whether the last edit was made with the worker's own token.
    async fn is_own_edit(&self, card: &Card) -> BoardResult<bool>;

    async fn set_stage(&self, id: &str, stage: Stage) -> BoardResult<()>;

    /// For a card that is in this stage already: does what is left of a move that takes several writes.
    async fn finish_move(&self, _id: &str, _stage: Stage) -> BoardResult<()> {
        Ok(())
    }

    /// How a pull request on the same forge names the card, if that is an issue there.
    fn issue_reference(&self, _id: &str) -> Option<String> {
        None
    }

    /// Fills the properties that are bound to these, and changes nothing else. Safe to repeat.
    async fn set_facts(&self, _id: &str, _facts: &[(Fact, String)]) -> BoardResult<()> {
        Err(BoardError::Refused("this board has no such properties".into()))
    }

    /// A comment, or a marked section at the page's end where comments are not allowed.
    async fn add_note(&self, id: &str, note: &Note) -> BoardResult<()>;

    async fn has_note(&self, id: &str, marker: &str) -> BoardResult<bool>;
}

/// The activity log.
#[async_trait]
pub trait Journal: Send + Sync {
    /// The entry that carries exactly this `session:<id>` token. May lag behind writes.
    async fn find(&self, token: &str) -> BoardResult<Option<EntryLink>>;

    async fn create(&self, entry: &Entry) -> BoardResult<EntryLink>;

    /// Replaces title and body, and takes the Draft mark off unless the entry is a draft. Safe to repeat.
    async fn update(&self, id: &str, entry: &Entry) -> BoardResult<EntryLink>;

    /// How long `find` may lag behind a write.
    fn query_lag(&self) -> Duration;
}

/// New cards, which a session proposes or a person adds.
#[async_trait]
pub trait Proposals: Send + Sync {
    /// The cards that were filed under this token, in any stage. May lag behind writes.
    async fn find(&self, token: &str) -> BoardResult<Vec<EntryLink>>;

    /// The cards that a try at adding this task may have made since then. May lag behind writes.
    async fn find_added(&self, proposal: &Proposal, _since: Time) -> BoardResult<Vec<EntryLink>> {
        self.find(&proposal.token).await
    }

    /// A part of the proposal that the board has no place for, with the fix. Writes nothing.
    async fn gap(&self, _proposal: &Proposal) -> BoardResult<Option<String>> {
        Ok(None)
    }

    /// Those that a card can belong to. Empty if the board has no such thing.
    async fn projects(&self) -> BoardResult<Vec<Project>> {
        Ok(Vec::new())
    }

    async fn project_of(&self, _card: &Card) -> BoardResult<Option<Project>> {
        Ok(None)
    }

    /// A new card in the proposal's stage, less what the board has no place for. Its blockers are ids.
    async fn create(&self, proposal: &Proposal) -> BoardResult<EntryLink>;

    /// Replaces title, body and the fields that the proposal fills, but not the status. Safe to repeat.
    async fn update(&self, id: &str, proposal: &Proposal) -> BoardResult<()>;
}

/// What memory reads.
#[async_trait]
pub trait Documents: Send + Sync {
    /// Every row of a collection, without its page. Empty if the bindings name none. May lag behind writes.
    async fn list(&self, collection: BoardCollection) -> BoardResult<DocumentList>;

    /// The row with its page, and a task with its comments. `Gone` and `Refused` concern this row alone.
    async fn read(&self, document: &BoardDocument) -> BoardResult<Content>;
}

#[async_trait]
pub trait Inspect: Send + Sync {
    /// `doctor`'s checks of the token, the collections and their columns. Writes nothing.
    async fn inspect(&self) -> Vec<Finding>;
}
