//! Issues for memory, without outsiders' words.

use async_trait::async_trait;
use serde_json::json;

use super::board::LinearBoard;
use super::issue::Issue;
use super::release::Release;
use crate::services::board::{
    BoardCollection, BoardDocument, BoardResult, Content, DocumentList, Documents, Tracker, issue_text,
};

#[async_trait]
impl Documents for LinearBoard {
    async fn list(&self, collection: BoardCollection) -> BoardResult<DocumentList> {
        if collection != BoardCollection::Tasks {
            return Ok(DocumentList::default());
        }
        let team = self.team().await?;
        let row = |issue: Issue| BoardDocument {
            task: Some((team.stage_of(&issue.state), issue.route())),
            stamp: issue.updated_at.to_rfc3339(),
            is_just_edited: false,
            // Only the history tells whose words the title is.
            known: Content { title: issue.identifier, date: issue.updated_at, ..Content::default() },
            id: issue.id,
            url: issue.url,
        };
        let rows = self.index(self.in_team(json!({}))).await?.into_iter().map(row).collect();
        Ok(DocumentList { rows, ..DocumentList::default() })
    }

    async fn read(&self, document: &BoardDocument) -> BoardResult<Content> {
        let (team, issue) = (self.team().await?, self.existing(&document.id).await?);
        let (release, mut content) = (Release::of(&issue, &team), document.known.clone());
        if !release.is_unvetted() {
            content.title = issue_text::visible_title(release.title());
        }
        let mut parts = vec![issue.identifier.clone()];
        parts.extend((!release.has_outsiders_description()).then(|| issue.text()));
        parts.extend(self.comments(&issue.id).await?.into_iter().map(|comment| comment.text));
        Ok(Content { text: parts.join("\n\n"), ..content })
    }
}
