//! New tasks. The token goes into the file's name.

use std::io;
use std::path::{Path, PathBuf};

use super::header::Header;
use super::{markdown_files, route};
use crate::base::text::{encoding, file, words};
use crate::config::schema::Schema;
use crate::config::{front_matter, paths, yaml};
use crate::model::{EntryLink, Proposal};
use crate::services::board::{Project, Route};

/// An added task's id is typed often, so it gets only this much of its token.
const ADDED_DIGITS: usize = 6;

fn tag(token: &str) -> String {
    match token.strip_prefix(Proposal::ADDED) {
        Some(digits) => digits.chars().take(ADDED_DIGITS).collect(),
        None => token.replace(':', "-"),
    }
}

pub fn find(folder: &Path, token: &str) -> io::Result<Vec<EntryLink>> {
    let carrying = |path: &PathBuf| {
        let id = path.file_stem()?.to_str()?;
        // What stands before a proposal's own token is a title that a session chose.
        let (_, after) = id.rsplit_once(&tag(token))?;
        (!after.contains(&tag(Proposal::PROPOSED)))
            .then(|| EntryLink { id: id.into(), url: paths::text(path) })
    };
    Ok(file::list(folder, &["md"])?.iter().filter_map(carrying).collect())
}

pub fn create(folder: &Path, schema: &Schema, proposal: &Proposal) -> io::Result<EntryLink> {
    let stem = format!("{}-{}", words::slug(&proposal.title, 40), tag(&proposal.token));
    let (id, path) = markdown_files::unused_id(folder, stem.trim_start_matches('-'));
    let status = (words::fold(&schema.properties.status), yaml::quote(schema.stages.name(proposal.stage())));
    let keys = [vec![status], fields(schema, proposal)].concat();
    file::write_atomic(&path, text(proposal, &lines(&keys), "").as_bytes())?;
    Ok(EntryLink { url: paths::text(&path), id })
}

/// The file with a new title and body, and the fields that the proposal fills. Its other keys and its comments stay.
pub fn updated(path: &Path, old: &str, schema: &Schema, proposal: &Proposal) -> Option<String> {
    let (header, fields) = (Header::of(path, old)?, fields(schema, proposal));
    let has_route = proposal.project.is_some() || !proposal.repos.is_empty();
    let is_replaced = |key: &str| {
        let route = schema.workplace_path.iter().filter(|_| has_route).map(String::as_str);
        let mut replaced = fields.iter().map(|(name, _)| name.as_str()).chain(route).chain(["title"]);
        replaced.any(|name| words::same(key, name))
    };
    let keys = header.text_of(|key| !is_replaced(key)) + &lines(&fields);
    let comments = front_matter::lines(header.rest).find(|(_, line)| super::notes::is_heading(line));
    Some(text(
        proposal,
        &keys,
        &comments.map_or(String::new(), |(at, _)| format!("\n{}", &header.rest[at..])),
    ))
}

/// Keys with their values in YAML.
fn fields(schema: &Schema, proposal: &Proposal) -> Vec<(String, String)> {
    let list = |names: &[String]| {
        let quoted: Vec<_> = names.iter().map(|name| yaml::quote(name)).collect();
        (!names.is_empty()).then(|| format!("[{}]", quoted.join(", ")))
    };
    let (path, names) = (&schema.workplace_path, &schema.properties);
    let fields = [
        (path.first().map(String::as_str), proposal.project.as_deref().map(yaml::quote)),
        (path.last().map(String::as_str), list(&proposal.repos)),
        (Some(&names.priority), proposal.priority.map(|priority| priority.to_string())),
        (Some(&names.blocked_by), list(&proposal.blocked_by)),
        (Some("parent"), proposal.parent.as_deref().map(yaml::quote)),
    ];
    fields.into_iter().filter_map(|(key, value)| Some((words::fold(key?), value?))).collect()
}

fn lines(fields: &[(String, String)]) -> String {
    fields.iter().map(|(key, value)| format!("{key}: {value}\n")).collect()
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

fn project(id: &str) -> Project {
    Project { id: id.into(), title: id.into(), route: Route { filled: vec![(0, vec![id.into()])] } }
}

/// The anchor's files, less those that another of them leads to, such as solutions.
pub fn projects(anchor: &Path, schema: &Schema) -> io::Result<Vec<Project>> {
    let (mut projects, mut later_hops) = (Vec::new(), Vec::new());
    for path in file::list(anchor, &["md"])? {
        let Some(mut project) = path.file_stem().and_then(|id| id.to_str()).map(project) else { continue };
        let text = file::read_text(&path, markdown_files::FILE_LIMIT).unwrap_or_default();
        if let Some(header) = Header::of(&path, &text) {
            project.title = header.prose("title").ok().flatten().unwrap_or(project.title);
            let filled = route::read(&header, &schema.workplace_path).unwrap_or_default().filled.into_iter();
            let hops = filled.filter(|(hop, _)| *hop > 0 && hop + 1 < schema.workplace_path.len());
            later_hops
                .extend(hops.flat_map(|(_, names)| names).filter(|name| !words::same(name, &project.id)));
        }
        projects.push(project);
    }
    projects.retain(|project| !later_hops.iter().any(|name| words::same(name, &project.id)));
    Ok(projects)
}
