//! The board traits, implemented on a folder of Markdown files.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;

use super::header::Header;
use super::journal::ActivityLog;
use super::markdown_files::{self, FileCache, IdLookup};
use super::notes::{self, Page};
use super::{files, proposals, route, task_file};
use crate::base::blocking;
use crate::base::clock::Clock;
use crate::base::sort;
use crate::base::text::encoding::{self, Encoding};
use crate::base::text::{cut, file, words};
use crate::config::schema::{Fact, Schema, Stage};
use crate::config::table::Read;
use crate::config::{Problem, paths};
use crate::model::{Entry, EntryLink, Note, Proposal};
use crate::services::board::{
    Attachment, BoardCollection, BoardDocument, BoardError, BoardResult, Body, Card, Comment, Content,
    DocumentList, Documents, Journal, Listing, Project, Proposals, Tracker,
};

/// Some editors save by moving the file away and writing a new one.
const SAVE_TIME: Duration = Duration::from_millis(50);

pub struct FolderBoard {
    pub(super) schema: Schema,
    anchor: Option<PathBuf>,
    tasks: FileCache<Read<Option<Box<Card>>>>,
    id_lookup: IdLookup,
    journal: ActivityLog,
    clock: Clock,
}

struct Task {
    path: PathBuf,
    text: String,
    encoding: Encoding,
    card: Card,
}

impl Task {
    fn page(&self) -> Page {
        Header::of(&self.path, &self.text).map(|header| Page::parse(header.rest)).unwrap_or_default()
    }

    async fn into_page(self) -> Page {
        blocking::if_large(self.text.len(), move || self.page()).await
    }

    fn save(&self, text: &str) -> BoardResult<()> {
        let (bytes, path) = (encoding::encode(text, self.encoding), self.path.display());
        if bytes.len() as u64 > markdown_files::FILE_LIMIT {
            let limit = words::bytes(markdown_files::FILE_LIMIT);
            return Err(BoardError::TextRefused(format!("{path} would pass {limit}; remove old comments")));
        }
        markdown_files::rewrite(&self.path, &bytes).map_err(|error| {
            let cause =
                format!("cannot write {path}: {error}; check the folder's permissions and the free space");
            match file::read_bytes(&self.path, markdown_files::FILE_LIMIT) {
                Ok(found) if found != bytes => BoardError::Unavailable(cause),
                _ => BoardError::Unsure { cause, created: None },
            }
        })
    }
}

impl FolderBoard {
    /// Nothing may be asked about a collection that is not in a folder.
    pub fn new(schema: &Schema) -> FolderBoard {
        let folders = schema.place.in_folders();
        FolderBoard {
            schema: schema.clone(),
            anchor: folders.anchor.map(PathBuf::from),
            tasks: FileCache::new(folders.tracker.unwrap_or(Path::new(""))),
            id_lookup: IdLookup::default(),
            journal: ActivityLog::new(folders.activity_log.unwrap_or(Path::new("")), &schema.properties),
            clock: Clock::default(),
        }
    }

    fn read(&self, id: &str, path: &Path) -> Read<Option<Task>> {
        let bytes = match file::read_bytes(path, markdown_files::FILE_LIMIT) {
            Ok(bytes) => bytes,
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            Err(error) => return Err(Problem::unreadable(path, &error, "")),
        };
        let (text, encoding) = encoding::decode(&bytes);
        let Some(mut card) = task_file::parse(&self.schema, id, path, &text, markdown_files::age(path))?
        else {
            return Ok(None);
        };
        if encoding::encode(&text, encoding) != bytes {
            return Err(Problem::new(path, "", "some of its bytes are not text", "save it again as UTF-8"));
        }
        if markdown_files::find(&self.tasks.folder, id)
            .is_none_or(|found| found != path && !is_same_file(&found, path))
        {
            return Err(Problem::new(
                path,
                "",
                "its name is not a usable id, or another file has that id",
                "rename it",
            ));
        }
        for blocker in &mut card.blocked_by {
            *blocker = self.id_lookup.resolve(&self.tasks.folder, blocker);
        }
        Ok(Some(Task { path: path.to_path_buf(), text, encoding, card }))
    }

    async fn scan(&self, visit: impl FnMut(&Read<Option<Box<Card>>>)) -> BoardResult<()> {
        let read = |id: &str, path: &Path| Ok(self.read(id, path)?.map(|task| Box::new(task.card)));
        self.tasks.scan(read, visit).await.map_err(|error| self.no_tracker(&error))
    }

    async fn open(&self, id: &str) -> BoardResult<Task> {
        let opened = self.open_now(id);
        if opened.is_ok()
            || !self.tasks.folder.metadata().is_ok_and(|folder| markdown_files::just_changed(&folder))
        {
            return opened;
        }
        tokio::time::sleep(SAVE_TIME).await;
        self.open_now(id)
    }

    fn open_now(&self, id: &str) -> BoardResult<Task> {
        let folder = &self.tasks.folder;
        let Some(path) = markdown_files::find(folder, id) else {
            std::fs::read_dir(folder).map_err(|error| self.no_tracker(&error))?;
            return Err(BoardError::Gone(format!(
                "there is no task `{}` in {}",
                cut::line(id, 100),
                folder.display()
            )));
        };
        let no_task =
            || Problem::new(&path, "", "it has no status", "put its front matter back, or delete the file");
        let task = self.read(id, &path).and_then(|task| task.ok_or_else(no_task));
        task.map_err(|problem| BoardError::Unavailable(problem.to_string()))
    }

    fn no_tracker(&self, error: &io::Error) -> BoardError {
        let folder = self.tasks.folder.display();
        let (cause, fix) = match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => {
                (format!("there is no folder {folder}"), "create it, or correct the path")
            }
            io::ErrorKind::PermissionDenied => {
                (format!("cannot read {folder}: {error}"), "check its permissions")
            }
            _ => return BoardError::Unavailable(format!("cannot read {folder}: {error}")),
        };
        BoardError::Schema(Problem::new(&self.schema.file, "tracker", cause, fix))
    }

    /// Reports a status that is one letter away from Ready, since that card would never be taken.
    fn misspelt(&self, card: &Card) -> Option<Problem> {
        let ready = self.schema.stages.name(Stage::Ready);
        let is_near = card.stage.is_none()
            && strsim::osa_distance(&words::fold(&card.status), &words::fold(ready)) == 1;
        is_near.then(|| {
            let (key, cause) =
                (words::fold(&self.schema.properties.status), format!("`{}` is no stage", card.status));
            Problem::new(Path::new(&card.url), key, cause, format!("did you mean `{ready}`?"))
        })
    }
}

/// On a file system that ignores case, two names lead to one file.
fn is_same_file(a: &Path, b: &Path) -> bool {
    paths::real(a) == paths::real(b)
}

#[async_trait]
impl Tracker for FolderBoard {
    fn query_lag(&self) -> Duration {
        Duration::ZERO
    }

    fn key(&self) -> String {
        format!("folder:{}", self.tasks.folder.display())
    }

    async fn identity(&self) -> BoardResult<String> {
        super::identity::of(&self.tasks.folder)
    }

    async fn stage_name(&self, stage: Stage) -> BoardResult<Option<String>> {
        Ok(Some(self.schema.stages.name(stage).to_string()))
    }

    async fn cards_in(&self, stage: Stage) -> BoardResult<Listing> {
        let mut listing = Listing::default();
        let scan = self.scan(|read| match read {
            Ok(Some(card)) if card.stage == Some(stage) => listing.cards.push(Card::clone(card)),
            Ok(Some(card)) if stage == Stage::Ready => listing.broken.extend(self.misspelt(card)),
            Ok(_) => {}
            Err(problem) => listing.broken.push(problem.clone()),
        });
        scan.await?;
        sort::by(&mut listing.cards, |a, b| a.id.cmp(&b.id));
        sort::by(&mut listing.broken, |a, b| a.file.cmp(&b.file));
        Ok(listing)
    }

    async fn open_among(&self, ids: &HashSet<String>) -> BoardResult<Vec<Card>> {
        let is_wanted =
            |card: &&Card| ids.contains(&card.id) && !matches!(card.stage, Some(Stage::Ready | Stage::Done));
        let mut cards = Vec::new();
        self.scan(|read| cards.extend(read.iter().flat_map(Option::as_deref).filter(is_wanted).cloned()))
            .await?;
        Ok(cards)
    }

    async fn card(&self, id: &str) -> BoardResult<Option<Card>> {
        match self.open(id).await {
            Err(BoardError::Gone(_)) => Ok(None),
            // Its status may be a stage of the new bindings, so it must not count as moved.
            Ok(task)
                if task.card.stage.is_none()
                    && Schema::load(&self.schema.file).is_ok_and(|now| now.stages != self.schema.stages) =>
            {
                Err(BoardError::Unavailable(
                    "the stages in `_schema.md` have changed, and are read at the next poll".into(),
                ))
            }
            task => Ok(Some(task?.card)),
        }
    }

    async fn repos(&self, card: &Card) -> BoardResult<Vec<String>> {
        route::follow(
            &self.schema,
            &self.id_lookup,
            self.anchor.as_deref(),
            Path::new(&card.url),
            &card.route,
            0,
        )
        .map_err(|problem| BoardError::Refused(problem.to_string()))
    }

    async fn body(&self, id: &str) -> BoardResult<Body> {
        let task = self.open(id).await?;
        let properties =
            Header::of(&task.path, &task.text).map(|header| task_file::other_keys(&self.schema, &header));
        let page = task.into_page().await;
        let missing = page
            .has_lost_comments
            .then(|| format!("Only the newest {} comments were read.", notes::MOST_COMMENTS));
        Ok(Body {
            text: page.body,
            properties: properties.unwrap_or_default(),
            missing: missing.into_iter().collect(),
            files: Vec::new(),
        })
    }

    async fn comments(&self, id: &str) -> BoardResult<Vec<Comment>> {
        Ok(self.open(id).await?.into_page().await.comments)
    }

    async fn attachments(&self, id: &str, body: &Body, comments: &[Comment]) -> BoardResult<Vec<Attachment>> {
        let texts =
            [&body.text, &body.properties].into_iter().chain(comments.iter().map(|comment| &comment.text));
        let texts: Vec<String> = texts.cloned().collect();
        let (folder, id) = (self.tasks.folder.clone(), id.to_string());
        Ok(blocking::if_large(texts.iter().map(String::len).sum(), move || {
            files::linked(&folder, &id, &texts)
        })
        .await)
    }

    async fn fetch(&self, attachment: &Attachment, limit: u64) -> Result<Vec<u8>, String> {
        let (folder, path) = (self.tasks.folder.clone(), attachment.key.clone());
        let read = blocking::try_run(move || files::read(&folder, &path, limit));
        read.await.map_err(|error| error.to_string())?
    }

    /// A file does not say who edited it, so every move counts as a person's.
    async fn is_own_edit(&self, _card: &Card) -> BoardResult<bool> {
        Ok(false)
    }

    async fn set_stage(&self, id: &str, stage: Stage) -> BoardResult<()> {
        let task = self.open(id).await?;
        if task.card.stage == Some(stage) {
            return Ok(());
        }
        let status = self.schema.stages.name(stage);
        let survives = |text: &String| encoding::decode(&encoding::encode(text, task.encoding)).0 == *text;
        let text = task_file::with_status(&task.path, &task.text, &self.schema.properties.status, status);
        task.save(&text.filter(survives).ok_or_else(|| {
            let fix = "save it as UTF-8, with the status on one plain line";
            BoardError::Unavailable(format!("cannot write `{status}` into {}; {fix}", task.path.display()))
        })?)
    }

    async fn set_facts(&self, id: &str, facts: &[(Fact, String)]) -> BoardResult<()> {
        let task = self.open(id).await?;
        let mut text = task.text.clone();
        for (fact, key) in &self.schema.properties.facts {
            let Some((_, value)) = facts.iter().find(|(given, _)| given == fact) else { continue };
            text = task_file::with_value(&task.path, &text, key, value).ok_or_else(|| {
                let path = task.path.display();
                BoardError::Refused(format!(
                    "cannot write `{key}` into {path}; keep that key once, on one plain line"
                ))
            })?;
        }
        task.save(&text)
    }

    async fn add_note(&self, id: &str, note: &Note) -> BoardResult<()> {
        let task = self.open(id).await?;
        task.save(&notes::with_note(&task.text, &task.page(), note, self.clock.now()))
    }

    async fn has_note(&self, id: &str, marker: &str) -> BoardResult<bool> {
        Ok(notes::has_note(&self.open(id).await?.text, marker))
    }

    fn is_local(&self) -> bool {
        true
    }
}

#[async_trait]
impl Journal for FolderBoard {
    async fn find(&self, token: &str) -> BoardResult<Option<EntryLink>> {
        self.journal.find(token).await
    }

    async fn create(&self, entry: &Entry) -> BoardResult<EntryLink> {
        self.journal.create(entry, self.clock.now())
    }

    async fn update(&self, id: &str, entry: &Entry) -> BoardResult<EntryLink> {
        self.journal.update(id, entry)
    }

    fn query_lag(&self) -> Duration {
        Duration::ZERO
    }
}

#[async_trait]
impl Proposals for FolderBoard {
    async fn find(&self, token: &str) -> BoardResult<Vec<EntryLink>> {
        proposals::find(&self.tasks.folder, token).map_err(|error| self.no_tracker(&error))
    }

    async fn projects(&self) -> BoardResult<Vec<Project>> {
        let anchor =
            self.anchor.as_ref().filter(|anchor| anchor.is_dir() && self.schema.workplace_path.len() > 1);
        let Some(anchor) = anchor else { return Ok(Vec::new()) };
        proposals::projects(anchor, &self.schema)
            .map_err(|error| BoardError::Unavailable(format!("cannot read {}: {error}", anchor.display())))
    }

    async fn project_of(&self, card: &Card) -> BoardResult<Option<Project>> {
        Ok(Project::on(card, 0).filter(|_| self.schema.workplace_path.len() > 1))
    }

    async fn create(&self, proposal: &Proposal) -> BoardResult<EntryLink> {
        proposals::create(&self.tasks.folder, &self.schema, proposal).map_err(|error| self.no_tracker(&error))
    }

    async fn update(&self, id: &str, proposal: &Proposal) -> BoardResult<()> {
        let task = self.open(id).await?;
        let text = proposals::updated(&task.path, &task.text, &self.schema, proposal);
        task.save(
            &text
                .ok_or_else(|| BoardError::Refused(format!("{} has no front matter", task.path.display())))?,
        )
    }
}

#[async_trait]
impl Documents for FolderBoard {
    async fn list(&self, collection: BoardCollection) -> BoardResult<DocumentList> {
        super::documents::collection(collection, &self.schema)
    }

    async fn read(&self, document: &BoardDocument) -> BoardResult<Content> {
        super::documents::content(document, &self.schema)
    }
}
