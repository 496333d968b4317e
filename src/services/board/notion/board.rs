//! [`Board`] on Notion.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde::de::IgnoredAny;

use super::bids::NotionBids;
use super::client::{Call, Client, PAGE_LIMIT, RATE_LIMIT_TRIES, checked_id};
use super::collection::Collection;
use super::failure::{Failure, Outcome};
use super::journal::{self, ActivityLog};
use super::notes::Notes;
use super::replies::{List, Page};
use super::tracker::TrackerColumns;
use super::workplace::Workplaces;
use super::{facts, files, inline, requests};
use crate::config::schema::{Fact, Schema, Stage};
use crate::config::{NotionSettings, link};
use crate::model::{Entry, EntryLink, Note};
use crate::services::board::{
    Attachment, Board, BoardCollection, BoardDocument, BoardError, BoardResult, Body, Card, Comment, Content,
    DocumentList, Documents, InlineComments, Journal, Listing, Origin, Tracker,
};

/// A new column or option causes no error, so the columns are read again now and then, while there is work.
const COLUMNS_AGE: Duration = Duration::from_secs(300);
const CARDS_KEPT: usize = 64;

pub struct NotionBoard {
    pub(super) client: Arc<Client>,
    pub(super) schema: Arc<Schema>,
    query_lag: Duration,
    pub(super) tracker: Collection<TrackerColumns>,
    activity_log: Collection<ActivityLog>,
    workplaces: Workplaces,
    pub(super) notes: Notes,
    /// Ids and statuses of the cards that were read last, newest first.
    last_read: Mutex<VecDeque<(String, String)>>,
    /// The same for their other properties, which saves reading a card again for them.
    last_details: Mutex<VecDeque<(String, Details)>>,
}

#[derive(Clone, Default)]
struct Details {
    files: Vec<Attachment>,
    /// As in `Body`.
    properties: String,
}

impl NotionBoard {
    /// Makes no request. Nothing may be asked about a collection that is not in Notion.
    pub fn new(settings: &NotionSettings, token: &str, schema: &Schema) -> NotionBoard {
        let ids = schema.place.in_notion();
        let (client, schema) = (Arc::new(Client::new(settings, token)), Arc::new(schema.clone()));
        NotionBoard {
            query_lag: settings.settle,
            tracker: Collection::new(ids.tracker.unwrap_or_default(), &schema, &client),
            activity_log: Collection::new(ids.activity_log.unwrap_or_default(), &schema, &client),
            workplaces: Workplaces::new(&schema.workplace_path, &client),
            notes: Notes::new(&client),
            last_read: Mutex::default(),
            last_details: Mutex::default(),
            client,
            schema,
        }
    }

    async fn query(&self, tracker: Arc<TrackerColumns>, stage: Stage) -> Outcome<Vec<Card>> {
        let Ok(option) = tracker.option(stage, &self.schema) else { return Ok(Vec::new()) };
        // A status filter can match a whole group, so each row's own status decides.
        let row = |page: Page| {
            Some(tracker.row(&page, &self.schema)).filter(|row| !page.is_gone() && row.stage() == Some(stage))
        };
        let mut cards = Vec::new();
        for row in self.client.list(tracker.query(option), row).await? {
            match row.into_card(&self.client).await {
                Err(Failure::NotFound(_)) => {}
                card => cards.push(card?),
            }
        }
        Ok(cards)
    }

    /// Reads at most one result page for every two ids, so it never costs much more than reading each card.
    async fn find_open(&self, tracker: Arc<TrackerColumns>, ids: &HashSet<String>) -> Outcome<Vec<Card>> {
        let (first, mut cards) = (tracker.query_open(&self.schema), Vec::new());
        let mut call = first.clone();
        for _ in 0..(ids.len() / 2).min(PAGE_LIMIT) {
            let list: List<Page> = self.client.send(&call).await?;
            let wanted = list.results.iter().filter(|page| ids.contains(&page.id) && !page.is_gone());
            let rows = wanted.map(|page| tracker.row(page, &self.schema).into_partial_card());
            cards.extend(rows.filter(|card| !matches!(card.stage, Some(Stage::Ready | Stage::Done))));
            match list.next_cursor.filter(|_| list.has_more && cards.len() < ids.len()) {
                Some(cursor) => call = first.clone().starting_at(&cursor),
                None => break,
            }
        }
        Ok(cards)
    }

    async fn read_card(&self, id: &str) -> Outcome<Option<Card>> {
        let mut tracker = self.tracker.get().await?;
        let page: Page = match self.client.send(&Call::get(format!("pages/{id}"))).await {
            // The card is only gone if the tracker itself is still shared.
            Err(Failure::NotFound(_)) => return self.tracker.reload().await.map(|_| None),
            page => page?,
        };
        if page.created_time.is_none() {
            return Err(BoardError::Unavailable(format!("Notion sent only a part of page {id}")).into());
        }
        if page.is_gone() || !tracker.knows(&page) {
            return Ok(None);
        }

        // A renamed column or option must not look like a card that a person has moved.
        if page.cell(&tracker.status.name).is_none() {
            tracker = self.tracker.reload().await?;
        }
        self.keep_details(id, &page, &tracker);
        let card = tracker.row(&page, &self.schema).into_card(&self.client).await?;
        if !card.status.is_empty() && tracker.status.options().iter().all(|option| option.name != card.status)
        {
            self.tracker.reload().await?;
        }
        Ok(Some(card))
    }

    /// A card is only gone if the tracker itself is still shared.
    async fn unless_unshared<T>(&self, outcome: Outcome<T>) -> BoardResult<T> {
        if let Err(Failure::NotFound(_)) = outcome {
            self.tracker.reload().await?;
        }
        Ok(outcome?)
    }

    fn keep_details(&self, id: &str, page: &Page, tracker: &TrackerColumns) {
        let others = page.cells().filter(|(_, cell)| !tracker.uses(cell.id()));
        let filled =
            others.map(|(name, cell)| (name, cell.as_entered())).filter(|(_, text)| !text.trim().is_empty());
        let properties: String = filled.map(|(name, text)| format!("{name}: {text}\n")).collect();
        let properties = files::unsigned(&self.client, &properties);
        let mut kept = self.last_details.lock();
        kept.retain(|(read, _)| read != id);
        kept.push_front((
            id.into(),
            Details { files: files::in_list(&self.client, &page.files()), properties },
        ));
        kept.truncate(CARDS_KEPT);
    }

    async fn details(&self, id: &str) -> Outcome<Details> {
        let id = checked_id(id)?;
        let kept =
            || self.last_details.lock().iter().find(|(read, _)| *read == id).map(|(_, kept)| kept.clone());
        if kept().is_none() {
            self.read_card(&id).await?;
        }
        Ok(kept().unwrap_or_default())
    }

    async fn write_stage(&self, tracker: Arc<TrackerColumns>, id: &str, stage: Stage) -> Outcome<()> {
        let option = tracker.option(stage, &self.schema).map_err(BoardError::Schema)?;
        let body = requests::update(vec![(&tracker.status, requests::choice(&tracker.status, option))]);
        let call = Call::patch(&format!("pages/{id}"), body).only(["title"]).without_waiting();
        let expected =
            self.last_read.lock().iter().find(|(read, _)| read == id).map(|(_, status)| status.clone());
        for _ in 1..RATE_LIMIT_TRIES {
            match self.client.send::<IgnoredAny>(&call).await {
                Err(Failure::Board(BoardError::RetryAfter(_))) => {}
                outcome => return outcome.map(drop),
            }
            // This read waits out the pause, during which a person may have moved the card.
            let status = self.read_card(id).await?.map(|card| card.status);
            if status.is_some() && expected.is_some() && status != expected {
                return Err(
                    BoardError::Unavailable("the card was moved while Notion asked to wait".into()).into()
                );
            }
        }
        self.client.send::<IgnoredAny>(&call).await.map(drop)
    }
}

impl From<NotionBoard> for Board {
    fn from(notion: NotionBoard) -> Board {
        Board { bids: Some(Arc::new(NotionBids::new(&notion.client))), ..Board::of(Arc::new(notion)) }
    }
}

#[async_trait]
impl Tracker for NotionBoard {
    fn query_lag(&self) -> Duration {
        self.query_lag
    }

    fn key(&self) -> String {
        format!("notion:{}", self.tracker.id())
    }

    async fn identity(&self) -> BoardResult<String> {
        Ok(format!("notion:{}", self.tracker.get().await?.source))
    }

    async fn stage_name(&self, stage: Stage) -> BoardResult<Option<String>> {
        Ok(self.tracker.get().await?.option(stage, &self.schema).ok().map(|option| option.name.clone()))
    }

    async fn cards_in(&self, stage: Stage) -> BoardResult<Listing> {
        let mut cards = self.tracker.with(|tracker| self.query(tracker, stage)).await?;
        if !cards.is_empty() {
            let (used, fresh) = (self.tracker.get().await?, self.tracker.no_older_than(COLUMNS_AGE).await?);
            if used != fresh {
                cards = self.query(fresh, stage).await?;
            }
        }
        Ok(Listing { cards, broken: Vec::new() })
    }

    async fn done_since(&self, since: crate::base::clock::Time) -> BoardResult<Vec<String>> {
        let list = |tracker: Arc<TrackerColumns>| async move {
            let Ok(done) = tracker.option(Stage::Done, &self.schema) else { return Ok(Vec::new()) };
            self.client.list(tracker.query_since(done, since), |page: Page| Some(page.id)).await
        };
        Ok(self.tracker.with(list).await?)
    }

    async fn open_among(&self, ids: &HashSet<String>) -> BoardResult<Vec<Card>> {
        Ok(self.tracker.with(|tracker| self.find_open(tracker, ids)).await?)
    }

    fn requests_made(&self) -> u64 {
        self.client.sent()
    }

    async fn card(&self, id: &str) -> BoardResult<Option<Card>> {
        let Some(id) = link::dashed(id) else { return Ok(None) };
        let card = self.read_card(&id).await?;
        if let Some(card) = &card {
            let mut last_read = self.last_read.lock();
            last_read.push_front((id, card.status.clone()));
            last_read.truncate(CARDS_KEPT);
        }
        Ok(card)
    }

    async fn repos(&self, card: &Card) -> BoardResult<Vec<String>> {
        self.workplaces.repos(card).await
    }

    async fn body(&self, id: &str) -> BoardResult<Body> {
        let body = self.notes.body(id).await?;
        Ok(Body { properties: self.details(id).await?.properties, ..body })
    }

    fn reads_comments(&self) -> bool {
        self.notes.may_read_comments()
    }

    async fn comments(&self, id: &str) -> BoardResult<Vec<Comment>> {
        Ok(self.notes.comments(id).await?)
    }

    async fn inline_comments(&self, id: &str) -> BoardResult<InlineComments> {
        if !self.notes.may_read_comments() {
            return Ok(InlineComments::default());
        }
        Ok(inline::comments(&self.client, &self.notes, id).await?)
    }

    async fn attachments(&self, id: &str, body: &Body, comments: &[Comment]) -> BoardResult<Vec<Attachment>> {
        let in_comments = comments.iter().flat_map(|comment| comment.files.clone()).collect();
        Ok([body.files.clone(), self.details(id).await?.files, in_comments].concat())
    }

    async fn fetch(&self, attachment: &Attachment, limit: u64) -> Result<Vec<u8>, String> {
        let Origin::Upload(address) = &attachment.origin else {
            return Err("Notion does not host it".into());
        };
        files::fetch(&self.client, address, limit).await
    }

    async fn is_own_edit(&self, card: &Card) -> BoardResult<bool> {
        let Some(editor) = &card.last_editor else { return Ok(false) };
        Ok(editor == self.notes.own_user().await?)
    }

    async fn set_stage(&self, id: &str, stage: Stage) -> BoardResult<()> {
        let id = checked_id(id)?;
        let outcome = self.tracker.with(|tracker| self.write_stage(tracker, &id, stage)).await;
        if outcome.is_ok() {
            self.last_read.lock().retain(|(read, _)| *read != id);
        }
        outcome.map_err(|failure| match failure.into() {
            // There is no other text to try.
            BoardError::TextRefused(message) => BoardError::Unavailable(message),
            error => error,
        })
    }

    async fn set_facts(&self, id: &str, values: &[(Fact, String)]) -> BoardResult<()> {
        let id = &checked_id(id)?;
        let write = |tracker: Arc<TrackerColumns>| async move {
            facts::write(&self.client, &tracker.facts, id, values).await
        };
        Ok(self.tracker.with(write).await?)
    }

    async fn add_note(&self, id: &str, note: &Note) -> BoardResult<()> {
        self.unless_unshared(self.notes.add(id, note).await.map_err(Failure::blaming_text)).await
    }

    async fn has_note(&self, id: &str, marker: &str) -> BoardResult<bool> {
        self.unless_unshared(self.notes.has(id, marker).await).await
    }
}

#[async_trait]
impl Journal for NotionBoard {
    async fn find(&self, token: &str) -> BoardResult<Option<EntryLink>> {
        Ok(self.activity_log.with(|log| async move { log.find(&self.client, token).await }).await?)
    }

    async fn create(&self, entry: &Entry) -> BoardResult<EntryLink> {
        let create = |link_task| {
            self.activity_log.with(move |log| async move { log.create(&self.client, entry, link_task).await })
        };
        let page = match create(true).await {
            // If the task was deleted meanwhile, the entry is created without the link.
            Err(Failure::Invalid(_) | Failure::NotFound(_) | Failure::Board(BoardError::Gone(_)))
                if entry.task_id.is_some() =>
            {
                create(false).await
            }
            outcome => outcome,
        };
        let page = page.map_err(Failure::blaming_text)?;
        self.notes.learn_own_user(page.created_by.as_ref());
        Ok(journal::link_to(&page))
    }

    async fn update(&self, id: &str, entry: &Entry) -> BoardResult<EntryLink> {
        let page =
            self.activity_log.with(|log| async move { log.update(&self.client, id, entry).await }).await;
        Ok(journal::link_to(&page.map_err(Failure::blaming_text)?))
    }

    fn query_lag(&self) -> Duration {
        self.query_lag
    }
}

#[async_trait]
impl Documents for NotionBoard {
    async fn list(&self, collection: BoardCollection) -> BoardResult<DocumentList> {
        Ok(super::documents::list(collection, &self.schema, &self.client).await?)
    }

    async fn read(&self, document: &BoardDocument) -> BoardResult<Content> {
        let mut parts = vec![document.known.text.clone(), self.notes.whole_text(&document.id).await?];
        if document.task.is_some() {
            parts.extend(self.notes.comments(&document.id).await?.into_iter().map(|comment| comment.text));
        }
        Ok(Content { text: parts.join("\n\n").trim().into(), ..document.known.clone() })
    }
}
