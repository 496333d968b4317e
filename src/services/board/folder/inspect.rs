//! `doctor`'s checks of a folder board.

use std::path::Path;

use async_trait::async_trait;

use super::FolderBoard;
use crate::base::text::file;
use crate::config::finding::Finding;
use crate::config::schema::Place;
use crate::services::board::Inspect;

#[async_trait]
impl Inspect for FolderBoard {
    async fn inspect(&self) -> Vec<Finding> {
        let schema = &self.schema;
        let Place::Folder(folders) = &schema.place else { return Vec::new() };
        let readable = |key: &str, folder: &Path| match folder.read_dir() {
            Ok(_) => Finding::ok(key, folder.display().to_string()),
            Err(error) => Finding::fail(
                key,
                format!("cannot read the folder {}: {error}", folder.display()),
                format!("create it, or correct `{key}` in {}", schema.file.display()),
            ),
        };
        let writable = |key: &str, folder: &Path| match file::can_write_in(folder) {
            Ok(()) if folder.exists() => readable(key, folder),
            Ok(()) => Finding::ok(key, format!("{} will be created", folder.display())),
            Err(cause) => {
                Finding::fail(key, cause, format!("make it a folder that you own, or change `{key}`"))
            }
        };
        let tracker = Some(readable("tracker", &folders.tracker)).filter(Finding::is_failure);
        let mut findings = vec![
            tracker.unwrap_or_else(|| writable("tracker", &folders.tracker)),
            writable("activity_log", &folders.activity_log),
        ];
        findings.extend(folders.anchor.iter().map(|folder| readable("anchor", folder)));
        findings.extend(folders.knowledge.iter().map(|folder| readable("knowledge", folder)));
        findings
    }
}
