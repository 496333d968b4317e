//! What follows a task's front matter: the instruction, the worker's notes and people's comments.

use std::collections::HashMap;
use std::ops::Range;

use crate::base::clock::{self, Time};
use crate::base::text::{encoding, fence, words};
use crate::config::front_matter;
use crate::model::Note;
use crate::services::board::Comment;

const OPENING: &str = "### agent-worker ";
const CLOSING: &str = "<!-- /agent-worker -->";

#[derive(Debug, Default)]
pub struct Page {
    pub body: String,
    pub comments: Vec<Comment>,
    has_heading: bool,
}

/// A line that a person wrote, or a worker's note with its marker and line range.
enum Piece<'a> {
    Line(&'a str),
    Note(&'a str, Range<usize>),
}

impl Page {
    pub fn parse(rest: &str) -> Page {
        let rest = encoding::unix_newlines(rest);
        let lines: Vec<_> = rest.lines().collect();
        let pieces = pieces(&lines);
        let in_code = in_code(&pieces);
        let mut page = Page::default();
        let (mut body, mut paragraph) = (Vec::new(), Vec::new());
        let mut seen = HashMap::new();
        for (piece, in_code) in pieces.into_iter().zip(in_code) {
            match piece {
                Piece::Note(_, span) if in_code && !page.has_heading => body.extend(&lines[span]),
                Piece::Note(marker, span) => {
                    page.comments.extend(comment(&mut paragraph, &mut seen));
                    let text = lines[span.start + 1..span.end - 1].join("\n").trim().to_string();
                    page.comments.push(Comment {
                        id: marker.to_string(),
                        text,
                        author: Some("agent-worker".into()),
                        by_worker: true,
                        ..Comment::default()
                    });
                }
                Piece::Line(line) if !in_code && is_heading(line) => page.has_heading = true,
                Piece::Line(line) if !page.has_heading => body.push(line),
                Piece::Line(line) if !in_code && line.trim().is_empty() => {
                    page.comments.extend(comment(&mut paragraph, &mut seen));
                }
                Piece::Line(line) => paragraph.push(line),
            }
        }
        page.comments.extend(comment(&mut paragraph, &mut seen));
        page.body = body.join("\n").trim_start_matches('\n').trim_end().to_string();
        page
    }
}

/// A person's paragraph is known by its text, and by how often that text came before.
fn comment(paragraph: &mut Vec<&str>, seen: &mut HashMap<String, usize>) -> Option<Comment> {
    let text = std::mem::take(paragraph).join("\n").trim_end().to_string();
    if text.is_empty() {
        return None;
    }
    let digest = words::digest(&text.split_whitespace().collect::<Vec<_>>().join(" "), 16);
    let count = seen.entry(digest.clone()).or_default();
    *count += 1;
    Some(Comment { id: format!("{digest}-{count}"), text, ..Comment::default() })
}

/// A note without its closing line counts as a person's text, so that nothing after it is lost.
fn pieces<'a>(lines: &[&'a str]) -> Vec<Piece<'a>> {
    let mut pieces = Vec::new();
    let mut open = None;
    for (index, line) in lines.iter().enumerate() {
        if let Some(marker) = marker_of(line) {
            open = Some((marker, index, pieces.len()));
        }
        match open.take_if(|_| line.trim_start().starts_with(CLOSING)) {
            Some((marker, start, earlier)) => {
                pieces.truncate(earlier);
                pieces.push(Piece::Note(marker, start..index + 1));
                pieces.push(Piece::Line(line.trim_start().trim_start_matches(CLOSING).trim()));
            }
            None => pieces.push(Piece::Line(line)),
        }
    }
    pieces
}

/// Which pieces stand in a fenced block. A fence that is never closed hides nothing.
fn in_code(pieces: &[Piece]) -> Vec<bool> {
    let mut in_code = vec![false; pieces.len()];
    let mut open: Option<(usize, &str)> = None;
    for (index, piece) in pieces.iter().enumerate() {
        let Piece::Line(line) = piece else { continue };
        let line = line.trim();
        let info = line.trim_start_matches(['`', '~']);
        let fence = &line[..line.len() - info.len()];
        match open {
            Some((start, opening)) if info.is_empty() && fence.starts_with(opening) => {
                in_code[start..=index].fill(true);
                open = None;
            }
            None if fence.len() >= 3 && !info.contains('`') => open = Some((index, fence)),
            _ => {}
        }
    }
    in_code
}

pub fn is_markup(line: &str) -> bool {
    is_heading(line) || marker_of(line).is_some() || line.trim() == CLOSING
}

pub fn is_heading(line: &str) -> bool {
    line.trim()
        .strip_prefix("##")
        .is_some_and(|title| words::same(title.trim_end_matches([':', '#']), "comments"))
}

fn marker_of(line: &str) -> Option<&str> {
    let (time, marker) = line.trim().strip_prefix(OPENING)?.split_once(' ')?;
    time.parse::<Time>().is_ok().then_some(marker.trim())
}

fn one_word(marker: &str) -> String {
    marker.replace(|c: char| c.is_whitespace() || c.is_control(), "_")
}

pub fn has_note(text: &str, marker: &str) -> bool {
    let marker = one_word(marker);
    front_matter::lines(text).any(|(_, line)| marker_of(line) == Some(&marker))
}

/// The file's whole text, with the note at its end.
pub fn with_note(text: &str, page: &Page, note: &Note, now: Time) -> String {
    let first_line = front_matter::lines(text).next().map_or("", |(_, line)| line);
    let newline = ["\r\n", "\r"].into_iter().find(|ending| first_line.ends_with(ending)).unwrap_or("\n");
    let endings = encoding::unix_newlines(&text[text.trim_end_matches(['\r', '\n']).len()..]).len();
    let gap = "\n".repeat(2_usize.saturating_sub(endings));
    let heading = if page.has_heading { "" } else { "## Comments\n\n" };
    let (time, marker) = (clock::rfc3339(now), one_word(&note.marker));
    let added =
        format!("{gap}{heading}{OPENING}{time} {marker}\n{}\n{CLOSING}\n", without_markers(&note.text));
    format!("{text}{}", added.replace('\n', newline))
}

fn without_markers(text: &str) -> String {
    let text = fence::printable(&encoding::unix_newlines(text));
    text.trim().replace(CLOSING, "&lt;!-- /agent-worker -->").replace(OPENING, "### agent\\-worker ")
}
