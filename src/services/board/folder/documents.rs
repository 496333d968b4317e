//! Markdown files as documents: a folder board's collections, and the layer's notes.

use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use chrono::NaiveDate;

use super::header::Header;
use super::{markdown_files, task_file};
use crate::base::clock::Time;
use crate::base::text::{cut, file, words};
use crate::config::schema::Schema;
use crate::config::{Problem, paths};
use crate::services::board::{
    BoardCollection, BoardDocument, BoardError, BoardResult, Content, DocumentList, session_token,
};

const SIZE_LIMIT: u64 = 1 << 20;
const TITLE_LIMIT: usize = 300;
const DEPTH_LIMIT: usize = 32;

/// The layer's Markdown, less what belongs to a folder board.
pub fn notes(layer: &Path, schema: &Schema) -> BoardResult<DocumentList> {
    let mut walk = Walk::new(layer, schema);
    let folders = schema.place.in_folders();
    walk.skip_trees = folders.knowledge.into_iter().chain(folders.anchor).map(paths::real).collect();
    walk.run().map_err(|error| BoardError::Unavailable(format!("cannot read {}: {error}", layer.display())))
}

pub fn collection(collection: BoardCollection, schema: &Schema) -> BoardResult<DocumentList> {
    let Some((key, folder)) = collection.locate(&schema.place.in_folders()) else {
        return Ok(DocumentList::default());
    };
    let mut walk = Walk::new(folder, schema);
    if matches!(collection, BoardCollection::Tasks | BoardCollection::ActivityLog) {
        (walk.skip_files_in, walk.depth_limit) = (Vec::new(), 0);
    }
    let mut listing = match walk.run() {
        // Git keeps no empty folder, so a fresh clone has none.
        Err(error)
            if error.kind() == io::ErrorKind::NotFound
                && matches!(collection, BoardCollection::ActivityLog | BoardCollection::Anchor) =>
        {
            DocumentList::default()
        }
        listed => listed.map_err(|error| {
            let cause = format!("cannot read {}: {error}", folder.display());
            BoardError::Schema(Problem::new(&schema.file, key, cause, "create it, or correct the path"))
        })?,
    };
    if collection == BoardCollection::Tasks {
        for document in &mut listing.rows {
            let path = Path::new(&document.url);
            document.id = path.file_stem().unwrap_or_default().to_string_lossy().into();
            let text = file::read_text(path, SIZE_LIMIT).unwrap_or_default();
            match task_file::parse(schema, &document.id, path, &text, document.known.date) {
                Ok(card) => document.task = card.map(|card| (card.stage, card.route)),
                Err(problem) => listing.skipped.push(problem.finding()),
            }
        }
    }
    Ok(listing)
}

pub fn content(document: &BoardDocument, schema: &Schema) -> BoardResult<Content> {
    let path = Path::new(&document.url);
    let text = file::read_text(path, SIZE_LIMIT).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => BoardError::Gone(error.to_string()),
        _ => BoardError::Refused(error.to_string()),
    })?;
    if text.contains('\0') {
        return Err(BoardError::Refused("it is not text".into()));
    }
    let header = Header::of(path, &text);
    let value = |key: &str| header.as_ref()?.prose(key).ok().flatten();
    let body = header.as_ref().map_or(text.as_str(), |header| header.rest).trim();
    let name = path.file_stem().unwrap_or_default().to_string_lossy();
    let heading = || body.lines().next()?.strip_prefix("# ").map(String::from);
    let title = value("title").or_else(heading).unwrap_or_else(|| name.to_string());

    let names = &schema.properties;
    let own = [
        "title",
        "date",
        "created",
        "updated",
        &names.session,
        &names.status,
        &names.entry_status,
        &names.entry_task,
        &names.priority,
    ];
    let is_content = |key: &str| !own.iter().any(|own| words::same(own, key));
    let fields = header.as_ref().map(|header| header.text_of(is_content)).unwrap_or_default();

    // A clone gives every file the time of the cloning, so what the file says of itself comes first.
    let stated = ["updated", "date", "created"].into_iter().find_map(|key| task_file::time(&value(key)?));
    let named = name.get(..10).and_then(|day| day.parse::<NaiveDate>().ok());
    let named =
        named.filter(|day| *day != document.known.date.date_naive()).and_then(|day| day.and_hms_opt(0, 0, 0));
    Ok(Content {
        token: value(&names.session).and_then(|text| session_token(&text)).or_else(|| session_token(&title)),
        title: cut::line(&title, TITLE_LIMIT),
        date: stated.or(named.map(|time| time.and_utc())).unwrap_or(document.known.date),
        task_id: value(&names.entry_task),
        repo: ["repos", "repo"]
            .into_iter()
            .find_map(|key| header.as_ref()?.names(key).ok()?.into_iter().next()),
        text: format!("{fields}\n{body}").trim().into(),
    })
}

struct Walk {
    root: PathBuf,
    /// Folders whose own files are another collection's.
    skip_files_in: Vec<PathBuf>,
    /// Folders that are another collection's, with all below them.
    skip_trees: Vec<PathBuf>,
    depth_limit: usize,
    listing: DocumentList,
}

impl Walk {
    fn new(root: &Path, schema: &Schema) -> Walk {
        let folders = schema.place.in_folders();
        let skip_files_in =
            folders.tracker.into_iter().chain(folders.activity_log).map(paths::real).collect();
        Walk {
            root: paths::real(root),
            skip_files_in,
            skip_trees: Vec::new(),
            depth_limit: DEPTH_LIMIT,
            listing: DocumentList::default(),
        }
    }

    fn run(mut self) -> io::Result<DocumentList> {
        self.enter(&self.root.clone(), 0)?;
        let mut seen = HashSet::new();
        self.listing.rows.retain(|document| seen.insert(document.id.clone()));
        Ok(self.listing)
    }

    fn enter(&mut self, folder: &Path, depth: usize) -> io::Result<()> {
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            if file::is_clutter(&name) || name == "node_modules" {
                continue;
            }

            if let Err(error) = entry.file_type().and_then(|kind| self.visit(&mut entry.path(), kind, depth))
            {
                self.listing.skipped.push(format!("{}: {error}", entry.path().display()));
            }
        }
        Ok(())
    }

    fn visit(&mut self, path: &mut PathBuf, kind: fs::FileType, depth: usize) -> io::Result<()> {
        if kind.is_dir() {
            return if depth < self.depth_limit { self.enter(path, depth + 1) } else { Ok(()) };
        }
        let is_markdown = file::has_extension(path, &["md", "markdown"]);
        if kind.is_symlink() && (is_markdown || path.is_dir()) {
            *path = fs::canonicalize(&path)?;
            let inside = path
                .strip_prefix(&self.root)
                .map_err(|_| io::Error::other("it is a link that leads outside"))?;
            // A linked folder is reached by its own name, and a hidden file stays hidden.
            if path.is_dir() || inside.iter().any(|part| file::is_clutter(&part.to_string_lossy())) {
                return Ok(());
            }
        }
        let is_foreign = self.skip_trees.iter().any(|folder| path.starts_with(folder))
            || self.skip_files_in.iter().any(|folder| path.parent() == Some(folder));
        if !is_markdown || is_foreign {
            return Ok(());
        }
        let metadata = fs::metadata(&path)?;
        if metadata.len() > SIZE_LIMIT {
            return Err(io::Error::other(format!("it is larger than {}", words::bytes(SIZE_LIMIT))));
        }
        self.listing.rows.push(BoardDocument {
            id: paths::text(path.strip_prefix(&self.root).unwrap_or(path)),
            url: paths::text(path),
            stamp: stamp(&metadata),
            is_just_edited: markdown_files::just_changed(&metadata),
            task: None,
            known: Content {
                date: Time::from_timestamp(metadata.mtime(), 0).unwrap_or_default(),
                ..Content::default()
            },
        });
        Ok(())
    }
}

fn stamp(metadata: &Metadata) -> String {
    format!("{:x}.{:x}.{:x}.{:x}", metadata.len(), metadata.mtime(), metadata.ctime(), metadata.ctime_nsec())
}
