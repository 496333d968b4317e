//! An image before and after its change.

use anyhow::{Context, Result};

use super::index::{FileDiff, Kind};
use super::load::Diff;
use crate::services::workspace::scratch::{Original, Scratch};

/// SVG is not among them: it can hold a script, and its text is shown instead.
const TYPES: [(&str, &str); 8] = [
    ("png", "image/png"),
    ("jpg", "image/jpeg"),
    ("jpeg", "image/jpeg"),
    ("gif", "image/gif"),
    ("webp", "image/webp"),
    ("avif", "image/avif"),
    ("bmp", "image/bmp"),
    ("ico", "image/x-icon"),
];

/// `None` unless the file is an image that a browser shows and cannot run.
pub fn media_type(file: &FileDiff) -> Option<&'static str> {
    let name = file.name();
    let (_, ending) = name.rsplit_once('.').filter(|_| file.is_binary)?;
    TYPES.iter().find(|(known, _)| known.eq_ignore_ascii_case(ending)).map(|(_, media_type)| *media_type)
}

/// The content with `id`, which is a side of one of the diff's files.
pub async fn read(diff: &Diff, id: &str) -> Result<Vec<u8>> {
    let scratch = Scratch::new(diff.workspace.as_ref(), &diff.vars).await?;
    if let Ok(content) = scratch.blob(id).await {
        return Ok(content);
    }
    let holds_it = |file: &&FileDiff| file.new.id == id || (file.kind == Kind::Deleted && file.old.id == id);
    let file = diff.binaries.iter().find(holds_it).context("the repository no longer has this image")?;
    let original = Original { path: &file.path, mode: &file.old.mode, id: &file.old.id };
    let originals = Vec::from_iter((file.kind == Kind::Modified).then_some(original));
    scratch.apply(&originals, file.section.clone(), file.kind == Kind::Deleted).await?;
    scratch.blob(id).await
}
