//! The files that a task file links to. Only those in the tracker's folder are read.

use std::io;
use std::path::Path;

use super::markdown_files;
use crate::base::text::file;
use crate::base::text::links::{self, Link};
use crate::config::paths;
use crate::services::board::{Attachment, Origin};

pub fn linked(folder: &Path, id: &str, texts: &[String]) -> Vec<Attachment> {
    let own = markdown_files::find(folder, id);
    let attachment = |Link { target, is_embed }| {
        if url::Url::parse(&target).is_ok() {
            return (is_embed && !target.starts_with("data:")).then(|| Attachment::elsewhere(&target));
        }
        let decoded = links::decoded(target.split(['#', '?']).next().unwrap_or_default());
        let path = if folder.join(&target).exists() { &target } else { &decoded }.trim_start_matches("./");
        // An anchor, a `[[note]]`, or this very task, whose file changes with every report.
        let is_no_file = Path::new(path).extension().is_none() && !is_embed && !folder.join(path).is_file();
        let is_itself = own.as_ref().is_some_and(|own| *own == folder.join(path));
        (!is_no_file && !is_itself).then(|| Attachment {
            name: path.into(),
            key: path.into(),
            origin: Origin::Local,
        })
    };
    texts.iter().flat_map(|text| links::find(text)).take(links::MOST).filter_map(attachment).collect()
}

pub fn read(folder: &Path, path: &str, limit: u64) -> Result<Vec<u8>, String> {
    let folder = paths::real(folder);
    let real = paths::real(&folder.join(path));
    let inside = real.strip_prefix(&folder).map_err(|_| "it is outside the board's folder")?;
    if inside.iter().any(|part| part.as_encoded_bytes().starts_with(b".")) {
        return Err("hidden files are not attached".into());
    }
    file::read_bytes(&real, limit).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => "there is no such file in the board's folder".into(),
        _ => error.to_string(),
    })
}
