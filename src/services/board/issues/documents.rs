//! Issues for memory, which gets only what a session could get.

use async_trait::async_trait;

use super::board::IssueBoard;
use super::ids::Key;
use super::{cards, stage};
use crate::config::schema::Stage;
use crate::services::board::{BoardCollection, BoardDocument, BoardResult, Content, DocumentList, Documents};
use crate::services::forge::{Filter, Issue, State};

impl IssueBoard {
    /// It has none of the issue's words, since who wrote them is not known yet.
    fn row(&self, project: &str, issue: &Issue) -> BoardDocument {
        let (key, held) = (Key::new(project, issue.number), stage::labels(&self.stages, issue));
        let stage = match held[..] {
            _ if !issue.is_open() => Some(Stage::Done),
            [] => Some(Stage::Unreleased),
            [(only, _)] => Some(only),
            _ => None,
        };
        BoardDocument {
            id: self.ids.id(&key),
            url: issue.url.clone(),
            stamp: format!("{} {}", issue.updated_at.timestamp(), issue.comment_count),
            is_just_edited: cards::is_just_edited(issue),
            task: Some((stage, self.route(&key, issue))),
            known: Content { date: issue.updated_at, ..Content::default() },
        }
    }
}

#[async_trait]
impl Documents for IssueBoard {
    async fn list(&self, collection: BoardCollection) -> BoardResult<DocumentList> {
        let mut list = DocumentList::default();
        for project in self.projects.iter().filter(|_| collection == BoardCollection::Tasks) {
            let listed = self.forge.list(project, Filter { state: State::All, ..Filter::default() });
            let (issues, is_all) = listed.await.map_err(|failure| self.unreadable(project, failure))?;
            list.rows.extend(issues.iter().map(|issue| self.row(project, issue)));
            if !is_all {
                list.skipped.push(format!("the oldest issues of {project}: it has too many to list"));
            }
        }
        Ok(list)
    }

    /// An outsider's issue that was never worked is empty.
    async fn read(&self, document: &BoardDocument) -> BoardResult<Content> {
        let (_, issue) = self.issue(&document.id).await?;
        let Some(text) = self.trusted_text(&issue).await? else { return Ok(document.known.clone()) };
        let comments = self.trusted_comments(&issue).await?.into_iter().map(|comment| comment.text);
        let comments = comments.filter(|text| !super::release::is_copy(text));
        let parts: Vec<_> = [text.body].into_iter().chain(comments).collect();
        Ok(Content { title: text.title, text: parts.join("\n\n"), ..document.known.clone() })
    }
}
