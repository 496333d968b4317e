//! Notices what a session writes among the card's attachments, which is then no longer a copy of the board's.

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, bail};

use super::files;
use crate::base::text::file;
use crate::model::Workspace;

impl Workspace {
    /// Call it just before a session starts.
    pub(super) fn watch_attachments(&self) -> Result<()> {
        if self.attachments().is_dir() {
            file::write_atomic(
                &self.attachments_note("before"),
                self.attachment_stamps()?.join("\n").as_bytes(),
            )?;
        }
        Ok(())
    }

    /// Call it when the session has ended.
    pub(super) fn compare_attachments(&self) -> Result<()> {
        let Ok(before) = fs::read_to_string(self.attachments_note("before")) else { return Ok(()) };
        if self.attachment_stamps()?.iter().any(|stamp| !before.lines().any(|line| line == stamp)) {
            file::write_atomic(&self.attachments_note("changed"), b"")?;
        }
        Ok(fs::remove_file(self.attachments_note("before"))?)
    }

    pub(super) fn check_attachments(&self) -> Result<()> {
        self.compare_attachments()?;
        if self.attachments_note("changed").exists() && self.attachments().exists() {
            bail!("a session wrote in {}", self.attachments().display());
        }
        Ok(())
    }

    fn attachment_stamps(&self) -> Result<Vec<String>> {
        Ok(files::list(&self.attachments())?.iter().map(|file| format!("{file:?}")).collect())
    }

    fn attachments_note(&self, kind: &str) -> PathBuf {
        self.attachments().with_extension(kind)
    }
}
