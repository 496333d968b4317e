//! `doctor`'s checks of a folder board.

use std::path::Path;

use async_trait::async_trait;

use super::FolderBoard;
use crate::base::text::file;
use crate::config::finding::Finding;
use crate::services::board::Inspect;

#[async_trait]
impl Inspect for FolderBoard {
    async fn inspect(&self) -> Vec<Finding> {
        let schema = &self.schema;
        let folders = schema.place.in_folders();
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
        let mut findings = Vec::from_iter(folders.tracker.map(|folder| {
            let unreadable = Some(readable("tracker", folder)).filter(Finding::is_failure);
            unreadable.unwrap_or_else(|| writable("tracker", folder))
        }));
        findings.extend(folders.activity_log.map(|folder| writable("activity_log", folder)));
        findings.extend(folders.anchor.iter().map(|folder| readable("anchor", folder)));
        findings.extend(folders.knowledge.iter().map(|folder| readable("knowledge", folder)));
        findings
    }
}
