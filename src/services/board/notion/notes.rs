//! A card's text and comments, and the worker's notes among them.

use std::collections::{HashSet, VecDeque};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::de::IgnoredAny;

use super::client::{Call, Client, checked_id};
use super::failure::{Failure, Outcome};
use super::parts::{self, Part};
use super::replies::{self, Markdown, User};
use super::{files, markup, requests};
use crate::base::blocking;
use crate::model::Note;
use crate::services::board::{Body, Comment};

/// How long a capability is assumed to be missing before it is tried again.
const RECHECK: Duration = Duration::from_secs(300);
/// Sub-pages and separate parts that are read for one card.
const PART_LIMIT: usize = 10;

#[derive(Default)]
pub struct MissingCapability(Mutex<Option<Instant>>);

impl MissingCapability {
    pub fn holds(&self) -> bool {
        self.0.lock().is_some_and(|since| since.elapsed() < RECHECK)
    }

    pub fn record(&self, consequence: &str) {
        if self.0.lock().replace(Instant::now()).is_none() {
            tracing::warn!("the Notion integration may not {consequence}; allow it under its capabilities");
        }
    }
}

pub const BID_MARKER: &str = "claim:";

/// The claim that a comment bids for. A person's comment is never a bid.
pub fn claim_id_in(comment: &replies::Comment) -> Option<String> {
    let marker = markup::marker_of(&comment.text()).filter(|_| comment.author_kind() != Some("user"))?;
    marker.strip_prefix(BID_MARKER).map(String::from)
}

/// Each host may have an integration of its own.
fn is_of_another_host(comment: &replies::Comment) -> bool {
    comment.author_kind() == Some("integration") && markup::marker_of(&comment.text()).is_some()
}

/// Turns a comment that the worker posted for a person into that person's.
fn as_feedback(comment: Comment) -> Comment {
    match markup::marker_of(&comment.text).filter(|marker| comment.by_worker && Note::is_feedback(marker)) {
        Some(marker) => Comment { text: markup::without_signature(&comment.text).into(), ..comment }
            .into_feedback(&marker),
        None => comment,
    }
}

pub struct Notes {
    client: Arc<Client>,
    own_user: OnceLock<String>,
    reading: MissingCapability,
    inserting: MissingCapability,
}

impl Notes {
    pub fn new(client: &Arc<Client>) -> Self {
        Notes {
            client: client.clone(),
            own_user: OnceLock::new(),
            reading: MissingCapability::default(),
            inserting: MissingCapability::default(),
        }
    }

    pub async fn own_user(&self) -> Outcome<&str> {
        if let Some(id) = self.own_user.get() {
            return Ok(id);
        }
        let user: User = self.client.send(&Call::get("users/me".into())).await?;
        Ok(self.own_user.get_or_init(|| user.id))
    }

    /// The author of something that this token has just created, which saves asking.
    pub fn learn_own_user(&self, author: Option<&User>) {
        if let Some(author) = author {
            self.own_user.get_or_init(|| author.id.clone());
        }
    }

    /// The page's text, and after it the text of its sub-pages and of the parts that Notion sent separately.
    pub async fn body(&self, id: &str) -> Outcome<Body> {
        let (mut body, parts) = self.page(id).await?;
        let (mut parts, mut seen) = (VecDeque::from(parts), HashSet::from([checked_id(id)?]));
        while let Some(Part { id, name }) = parts.pop_front() {
            if !seen.insert(id.clone()) {
                continue;
            }
            if seen.len() > PART_LIMIT + 1 {
                body.missing.push(format!("{name} was not read: the limit is {PART_LIMIT} for a card."));
                continue;
            }
            match self.page(&id).await {
                Ok((part, inner)) => {
                    body.text += &format!("\n\n---\n\n{name}:\n\n{}", part.text);
                    body.files.extend(part.files);
                    body.missing.extend(part.missing);
                    parts.extend(inner);
                }
                Err(Failure::NotFound(_) | Failure::Invalid(_) | Failure::Forbidden { .. }) => {
                    body.missing.push(format!("{name} could not be read; it may not be shared."));
                }
                Err(failure) => return Err(failure),
            }
        }
        Ok(body)
    }

    async fn page(&self, id: &str) -> Outcome<(Body, Vec<Part>)> {
        let (page, client) = (self.markdown(id).await?, self.client.clone());
        let read = blocking::if_large(page.markdown.len(), move || {
            let text = markup::without_sections(&page.markdown);
            let (files, text) = (files::in_markdown(&client, &text), files::unsigned(&client, &text));
            let (parts, missing) = parts::outside(&text, &page);
            (Body { text, files, missing, ..Body::default() }, parts)
        });
        Ok(read.await)
    }

    /// With the worker's own sections.
    pub async fn whole_text(&self, id: &str) -> Outcome<String> {
        let (client, text) = (self.client.clone(), self.markdown(id).await?.markdown);
        Ok(blocking::if_large(text.len(), move || files::unsigned(&client, &text)).await)
    }

    pub fn may_read_comments(&self) -> bool {
        !self.reading.holds()
    }

    pub async fn comments(&self, id: &str) -> Outcome<Vec<Comment>> {
        let mut listed = if self.reading.holds() { Vec::new() } else { self.list(id).await? };
        listed.retain(|found| claim_id_in(found).is_none());
        if listed.is_empty() {
            return Ok(Vec::new());
        }
        let own_user = self.own_user().await?;
        let comment = |found: replies::Comment| Comment {
            text: found.text_with_links(),
            by_worker: is_of_another_host(&found)
                || found.created_by.as_ref().is_some_and(|author| author.id == own_user),
            author: found.created_by.map(|author| author.id),
            signed_by: None,
            id: found.id,
            passage: None,
            files: files::in_list(&self.client, &found.attachments.unwrap_or_default()),
        };
        Ok(listed.into_iter().map(comment).map(as_feedback).collect())
    }

    pub async fn add(&self, id: &str, note: &Note) -> Outcome<()> {
        let (id, text, signature) =
            (checked_id(id)?, markup::note_text(&note.text), markup::signature(&note.marker));
        // Feedback must be read back, so it goes into the page if comments are closed to the token.
        let is_unreadable =
            Note::is_feedback(&note.marker) && self.list(&id).await?.is_empty() && self.reading.holds();
        if !self.inserting.holds() && !is_unreadable {
            let call = Call::post("comments", requests::comment(&id, &format!("{text}\n\n{signature}")));
            match self.client.send::<replies::Comment>(&call).await {
                Err(Failure::Forbidden { .. }) => {
                    self.inserting.record("insert comments, so reports go to the end of the page")
                }
                outcome => return outcome.map(|comment| self.learn_own_user(comment.created_by.as_ref())),
            }
        }
        let call = Call::patch(
            &format!("blocks/{id}/children"),
            requests::section(markup::HEADING, &text, &signature),
        );
        self.client.send::<IgnoredAny>(&call).await.map(drop)
    }

    /// Looks in both places, since the capabilities may have changed since the note was written.
    pub async fn has(&self, id: &str, marker: &str) -> Outcome<bool> {
        let is_comment =
            self.list(id).await?.iter().any(|comment| markup::is_signed(&comment.text(), marker));
        Ok(is_comment || markup::is_signed(&self.markdown(id).await?.markdown, marker))
    }

    async fn list(&self, id: &str) -> Outcome<Vec<replies::Comment>> {
        match self.client.list(Call::get("comments".into()).with("block_id", &checked_id(id)?), Some).await {
            Err(Failure::Forbidden { .. }) => {
                self.reading.record("read comments, so sessions do not see them");
                Ok(Vec::new())
            }
            outcome => outcome,
        }
    }

    async fn markdown(&self, id: &str) -> Outcome<Markdown> {
        let call = Call::get(format!("pages/{}/markdown", checked_id(id)?));
        match self.client.send(&call.clone().with("markdown_version", requests::MARKDOWN_VERSION)).await {
            // The older dialect serves as well, should Notion not know this parameter.
            Err(Failure::Invalid(_)) => self.client.send(&call).await,
            outcome => outcome,
        }
    }
}
