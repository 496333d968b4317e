//! Proposed tasks. The token goes into the file's name.

use std::io;
use std::path::Path;

use super::header::Header;
use crate::base::text::{encoding, file, words};
use crate::config::schema::{Schema, Stage};
use crate::config::{front_matter, paths, yaml};
use crate::model::{EntryLink, Proposal};

fn tag(token: &str) -> String {
    token.replace(':', "-")
}

pub fn find(folder: &Path, token: &str) -> io::Result<Vec<EntryLink>> {
    let carrying = |path: &std::path::PathBuf| {
        let id = path.file_stem()?.to_str().filter(|id| id.contains(&tag(token)))?;
        Some(EntryLink { id: id.to_string(), url: paths::text(path) })
    };
    Ok(file::list(folder, &["md"])?.iter().filter_map(carrying).collect())
}

pub fn create(folder: &Path, schema: &Schema, proposal: &Proposal) -> io::Result<EntryLink> {
    let stem = format!("{}-{}", words::slug(&proposal.title, 40), tag(&proposal.token));
    let (id, path) = super::markdown_files::unused_id(folder, stem.trim_start_matches('-'));
    let (key, status) =
        (words::fold(&schema.properties.status), yaml::quote(schema.stages.name(Stage::Unreleased)));
    file::write_atomic(&path, text(proposal, &format!("{key}: {status}\n"), "").as_bytes())?;
    Ok(EntryLink { url: paths::text(&path), id })
}

/// The file with a new title and body. Its other keys and its comments stay.
pub fn updated(path: &Path, old: &str, proposal: &Proposal) -> Option<String> {
    let header = Header::of(path, old)?;
    let keys = header.text_of(|key| !words::same(key, "title"));
    let comments = front_matter::lines(header.rest).find(|(_, line)| super::notes::is_heading(line));
    Some(text(
        proposal,
        &keys,
        &comments.map_or(String::new(), |(at, _)| format!("\n{}", &header.rest[at..])),
    ))
}

fn text(proposal: &Proposal, keys: &str, comments: &str) -> String {
    // A heading or a marker of the worker's in the body would turn the rest into a person's comments.
    let escaped = |line: &str| match super::notes::is_markup(line) {
        true => format!("\\{}\n", line.trim_start()),
        false => format!("{line}\n"),
    };
    let body: String = encoding::unix_newlines(&proposal.body).lines().map(escaped).collect();
    format!("---\ntitle: {}\n{keys}---\n{body}{comments}", yaml::quote(&proposal.title))
}
