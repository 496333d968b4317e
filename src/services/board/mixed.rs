//! Makes one board of collections that are on different services.

use std::sync::Arc;

use async_trait::async_trait;

use super::{
    Bids, Board, BoardCollection, BoardDocument, BoardResult, Content, DocumentList, Documents, Inspect,
    Journal, Proposals, Tracker,
};
use crate::config::finding::Finding;
use crate::config::schema::{Place, TrackerLocation};

/// The parts of a board that the tracker's service gives.
pub struct Tasks {
    tracker: Arc<dyn Tracker>,
    proposals: Arc<dyn Proposals>,
    documents: Arc<dyn Documents>,
    inspector: Arc<dyn Inspect>,
    bids: Option<Arc<dyn Bids>>,
}

impl Tasks {
    pub fn on(board: &Board) -> Tasks {
        let Board { tracker, proposals, documents, inspector, bids, .. } = board.clone();
        Tasks { tracker, proposals, documents, inspector, bids }
    }
}

/// For a service that holds only tasks.
impl<T: Tracker + Proposals + Documents + Inspect + 'static> From<Arc<T>> for Tasks {
    fn from(service: Arc<T>) -> Tasks {
        Tasks {
            tracker: service.clone(),
            proposals: service.clone(),
            documents: service.clone(),
            inspector: service,
            bids: None,
        }
    }
}

/// `folders` and `notion` each answer for the collections that they hold.
pub fn board(
    place: &Place,
    tasks: Tasks,
    journal: Arc<dyn Journal>,
    folders: Board,
    notion: Option<Board>,
) -> Board {
    let mut inspectors = vec![tasks.inspector];
    if !matches!(place.tracker, TrackerLocation::Notion(_)) {
        inspectors.extend(notion.as_ref().map(|notion| notion.inspector.clone()));
    }
    if !matches!(place.tracker, TrackerLocation::Folder(_)) {
        inspectors.push(folders.inspector);
    }
    let documents = MixedDocuments {
        place: place.clone(),
        tasks: tasks.documents,
        folders: folders.documents,
        notion: notion.map(|notion| notion.documents),
    };
    Board {
        tracker: tasks.tracker,
        journal,
        proposals: tasks.proposals,
        documents: Arc::new(documents),
        inspector: Arc::new(Inspectors(inspectors)),
        bids: tasks.bids,
    }
}

struct MixedDocuments {
    place: Place,
    tasks: Arc<dyn Documents>,
    folders: Arc<dyn Documents>,
    notion: Option<Arc<dyn Documents>>,
}

#[async_trait]
impl Documents for MixedDocuments {
    async fn list(&self, collection: BoardCollection) -> BoardResult<DocumentList> {
        let service = match &self.notion {
            _ if collection == BoardCollection::Tasks => &self.tasks,
            Some(notion) if collection.locate(&self.place.in_notion()).is_some() => notion,
            _ => &self.folders,
        };
        service.list(collection).await
    }

    async fn read(&self, document: &BoardDocument) -> BoardResult<Content> {
        let service = match &self.notion {
            _ if document.task.is_some() => &self.tasks,
            Some(notion) if document.url.contains("://") => notion,
            _ => &self.folders,
        };
        service.read(document).await
    }
}

struct Inspectors(Vec<Arc<dyn Inspect>>);

#[async_trait]
impl Inspect for Inspectors {
    async fn inspect(&self) -> Vec<Finding> {
        futures_util::future::join_all(self.0.iter().map(|one| one.inspect())).await.concat()
    }
}
