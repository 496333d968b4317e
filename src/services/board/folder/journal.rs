//! The activity log: one Markdown file per entry.

use std::io;
use std::path::Path;

use super::header::Header;
use super::markdown_files::{self, FileCache};
use crate::base::clock::Time;
use crate::base::text::{cut, encoding, file, words};
use crate::config::schema::Properties;
use crate::config::{paths, yaml};
use crate::model::{Entry, EntryLink};
use crate::services::board::documents::session_tokens;
use crate::services::board::{BoardError, BoardResult};

pub struct ActivityLog {
    /// Each entry with the session tokens that it carries.
    entries: FileCache<io::Result<(Vec<String>, EntryLink)>>,
    names: Properties,
}

impl ActivityLog {
    pub fn new(folder: &Path, names: &Properties) -> ActivityLog {
        ActivityLog { entries: FileCache::new(folder), names: names.clone() }
    }

    pub async fn find(&self, token: &str) -> BoardResult<Option<EntryLink>> {
        let mut found = Vec::new();
        let scan = self.entries.scan(
            |id, path| {
                Ok((self.tokens(path, &file::read_text(path, markdown_files::FILE_LIMIT)?), link(id, path)))
            },
            |entry| {
                let carrying = entry.iter().filter(|(tokens, _)| tokens.iter().any(|other| other == token));
                found.extend(carrying.map(|(_, link)| link.clone()));
            },
        );
        match scan.await {
            // Git keeps no empty folder, so a fresh clone has none.
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(self.unavailable(&error)),
            _ => Ok(found.into_iter().min_by(|a, b| a.id.cmp(&b.id))),
        }
    }

    pub fn create(&self, entry: &Entry, now: Time) -> BoardResult<EntryLink> {
        let folder = &self.entries.folder;
        std::fs::create_dir_all(folder).map_err(|error| self.unavailable(&error))?;
        let parts = [
            now.format("%Y-%m-%d").to_string(),
            words::slug(&entry.title, 48),
            words::digest(&entry.token, 8),
        ];
        let stem = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("-");
        let (id, path) = markdown_files::unused_id(folder, &stem);
        self.write(&id, &path, entry, "")
    }

    pub fn update(&self, id: &str, entry: &Entry) -> BoardResult<EntryLink> {
        let folder = &self.entries.folder;
        let path = markdown_files::find(folder, id)
            .ok_or_else(|| BoardError::Gone(format!("there is no entry `{id}` in {}", folder.display())))?;
        let old =
            file::read_text(&path, markdown_files::FILE_LIMIT).map_err(|error| self.unavailable(&error))?;
        self.write(id, &path, entry, &old)
    }

    /// Keeps the keys of `old` that are not the worker's.
    fn write(&self, id: &str, path: &Path, entry: &Entry, old: &str) -> BoardResult<EntryLink> {
        let names = &self.names;
        let title = cut::line(&entry.title, 2000);
        let mut own = vec![("title", title.as_str()), (&names.session, &entry.token)];
        own.extend(entry.task_id.as_deref().map(|task| (names.entry_task.as_str(), task)));
        own.extend(entry.draft.then_some((names.entry_status.as_str(), "Draft")));
        let mut text = String::from("---\n");
        text.extend(own.iter().map(|(key, value)| format!("{}: {}\n", words::fold(key), yaml::quote(value))));
        if let Some(header) = Header::of(path, old) {
            let was_draft =
                matches!(header.one(&names.entry_status), Ok(Some(status)) if words::same(&status, "Draft"));
            let is_replaced = |key: &str| {
                own.iter().any(|(own, _)| words::same(own, key))
                    || (was_draft && words::same(key, &names.entry_status))
            };
            text += &header.text_of(|key| !is_replaced(key));
        }
        text += &format!("---\n{}\n", encoding::unix_newlines(&entry.body).trim_end());
        if text.len() as u64 > markdown_files::FILE_LIMIT {
            return Err(BoardError::TextRefused(format!(
                "the entry is larger than {}",
                words::bytes(markdown_files::FILE_LIMIT)
            )));
        }
        match file::write_atomic(path, text.as_bytes()) {
            Ok(()) => Ok(link(id, path)),
            Err(error) if old.is_empty() && path.exists() => Err(BoardError::Unsure {
                cause: self.unavailable(&error).to_string(),
                created: Some(link(id, path)),
            }),
            Err(error) => Err(self.unavailable(&error)),
        }
    }

    /// From the session key, or from the title of an entry that has none.
    fn tokens(&self, path: &Path, text: &str) -> Vec<String> {
        let Some(header) = Header::of(path, text) else { return Vec::new() };
        let token_text =
            [&self.names.session, "title"].into_iter().find_map(|key| header.prose(key).ok().flatten());
        session_tokens(&token_text.unwrap_or_default()).collect()
    }

    fn unavailable(&self, error: &io::Error) -> BoardError {
        let folder = self.entries.folder.display();
        BoardError::Unavailable(format!(
            "cannot use the activity log {folder}: {error}; check its permissions and the free space"
        ))
    }
}

fn link(id: &str, path: &Path) -> EntryLink {
    EntryLink { id: id.to_string(), url: paths::text(path) }
}
