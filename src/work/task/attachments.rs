//! Saves a card's files where its session can read them. A file that cannot be fetched never stops the task.

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use crate::base::blocking;
use crate::base::text::{cut, file, words};
use crate::services::board::{Attachment, Origin, Tracker};

const FILE_LIMIT: u64 = 20 << 20;
const TOTAL_LIMIT: u64 = 100 << 20;
const COUNT_LIMIT: usize = 20;
const NAMED_LIMIT: usize = 100;
const FILE_TIME: Duration = Duration::from_secs(60);
const TOTAL_TIME: Duration = Duration::from_secs(180);
const UPLOADED: &str = "uploaded";

/// What became of one attachment.
pub struct Attached {
    name: String,
    /// Changes when the file's content or availability does. Before a fetch only its prefix is known.
    pub version: String,
    result: FetchResult,
}

enum FetchResult {
    Saved(PathBuf),
    Missing(String),
    Link,
    NotYetFetched,
}

impl Attached {
    fn new(attachment: &Attachment, state: &str, result: FetchResult) -> Attached {
        let version = format!("{}:{state}", words::digest(&attachment.key, 16));
        Attached { name: cut::line(&attachment.name, 500), version, result }
    }

    /// As a dry run shows it.
    pub fn unfetched(attachment: &Attachment) -> Attached {
        let result = if attachment.origin == Origin::Elsewhere {
            FetchResult::Link
        } else {
            FetchResult::NotYetFetched
        };
        Attached::new(attachment, "", result)
    }

    pub fn is_saved(&self) -> bool {
        matches!(self.result, FetchResult::Saved(_))
    }

    /// For the prompt.
    pub fn line(&self) -> String {
        let result = match &self.result {
            FetchResult::Saved(path) => format!("saved as {}", path.display()),
            FetchResult::Missing(why) => format!("missing, because {why}"),
            FetchResult::Link => "a link to another site, not fetched".into(),
            FetchResult::NotYetFetched => "fetched when the task starts".into(),
        };
        format!("- {}: {result}", self.name)
    }

    /// For the report.
    pub fn complaint(&self) -> Option<String> {
        let FetchResult::Missing(why) = &self.result else { return None };
        Some(format!("The attachment {} is missing: {why}.", self.name))
    }
}

/// Each file once, and no more than a prompt should name. Also says if there were more.
pub fn distinct(mut attachments: Vec<Attachment>) -> (Vec<Attachment>, Option<String>) {
    let mut keys = HashSet::new();
    attachments.retain(|attachment| keys.insert(attachment.key.clone()));
    let excess = attachments.len().saturating_sub(NAMED_LIMIT);
    attachments.truncate(NAMED_LIMIT);
    (
        attachments,
        (excess > 0).then(|| format!("Attachments after the first {NAMED_LIMIT} are left out: {excess}.")),
    )
}

pub async fn save_all(board: &dyn Tracker, attachments: &[Attachment], folder: &Path) -> Vec<Attached> {
    let mut saver = Saver { board, folder, files: 0, bytes: 0, deadline: Instant::now() + TOTAL_TIME };
    let mut all = Vec::new();
    for attachment in attachments {
        all.push(match attachment.origin {
            Origin::Elsewhere => Attached::unfetched(attachment),
            _ => match saver.save(attachment).await {
                Ok((path, content)) => Attached::new(attachment, &content, FetchResult::Saved(path)),
                Err(why) => Attached::new(attachment, "missing", FetchResult::Missing(why)),
            },
        });
    }
    all
}

struct Saver<'a> {
    board: &'a dyn Tracker,
    folder: &'a Path,
    files: usize,
    bytes: u64,
    deadline: Instant,
}

impl Saver<'_> {
    /// Returns the path and a version of the content.
    async fn save(&mut self, attachment: &Attachment) -> Result<(PathBuf, String), String> {
        if self.files == COUNT_LIMIT {
            return Err(format!("only {COUNT_LIMIT} files of a card are saved"));
        }
        let (path, can_change) =
            (self.folder.join(file_name(attachment)), attachment.origin == Origin::Local);
        if let Some(earlier) = path.symlink_metadata().ok().filter(|found| found.is_file() && !can_change) {
            self.count(earlier.len())?;
            return Ok((path, UPLOADED.into()));
        }
        let fetch = timeout_at(
            self.deadline.min(Instant::now() + FILE_TIME),
            self.board.fetch(attachment, FILE_LIMIT),
        );
        let bytes = fetch.await.map_err(|_| "fetching it took too long")??;
        self.count(bytes.len() as u64)?;
        let store = move || {
            write(&path, &bytes).map_err(|error| format!("it could not be saved: {error}"))?;
            Ok((path, if can_change { words::digest(&bytes, 16) } else { UPLOADED.into() }))
        };
        blocking::try_run(store).await.map_err(|error| error.to_string())?
    }

    fn count(&mut self, bytes: u64) -> Result<(), String> {
        if self.bytes + bytes > TOTAL_LIMIT {
            return Err(format!("the card's files pass the limit of {} in all", words::bytes(TOTAL_LIMIT)));
        }
        (self.files, self.bytes) = (self.files + 1, self.bytes + bytes);
        Ok(())
    }
}

/// Keeps the extension, by which Read detects an image. The hash separates equal names and renames `CLAUDE.md`.
fn file_name(attachment: &Attachment) -> String {
    let name = Path::new(&attachment.name);
    let slug = |part: Option<&std::ffi::OsStr>, limit| {
        words::slug(&part.unwrap_or_default().to_string_lossy(), limit)
    };
    let (stem, extension) = (slug(name.file_stem(), 60), slug(name.extension(), 10));
    format!("{stem}-{}.{extension}", words::digest(&attachment.key, 8)).trim_matches(['-', '.']).into()
}

/// The session can write in this folder, so a symlink in it is replaced and never followed.
fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    if folder.ancestors().take(2).any(Path::is_symlink) {
        return Err(io::Error::other(format!("{} is behind a symlink", folder.display())));
    }
    file::create_private_dir(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(bytes)?;
    draft.as_file().sync_all()?;
    draft.persist(path).map(drop).map_err(|error| error.error)
}
