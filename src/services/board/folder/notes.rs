//! What follows a task's front matter: the instruction, the worker's notes and people's comments.

use std::collections::{HashMap, VecDeque};

use crate::base::clock::{self, Time};
use crate::base::text::{encoding, fence, words};
use crate::config::front_matter;
use crate::model::Note;
use crate::services::board::Comment;

const OPENING: &str = "### agent-worker ";
const CLOSING: &str = "<!-- /agent-worker -->";

/// Of a longer list, the oldest are left out.
pub const MOST_COMMENTS: usize = 10_000;

#[derive(Debug, Default)]
pub struct Page {
    pub body: String,
    pub comments: Vec<Comment>,
    pub has_lost_comments: bool,
    has_heading: bool,
}

/// A line that a person wrote, or a worker's note with its marker and all of its lines.
enum Piece<'a> {
    Line(&'a str),
    Note(&'a str, &'a str),
}

impl Page {
    pub fn parse(rest: &str) -> Page {
        let rest = encoding::unix_newlines(rest);
        let (mut page, mut paragraph) = (Page::default(), String::new());
        // Each one's text, and a note's marker.
        let mut newest = VecDeque::new();
        let mut keep = |text: &str, marker| {
            if !text.is_empty() || Option::is_some(&marker) {
                newest.push_back((text.to_string(), marker));
                page.has_lost_comments |=
                    newest.drain(..newest.len().saturating_sub(MOST_COMMENTS)).len() > 0;
            }
        };
        for (piece, in_code) in pieces(&rest).zip(in_code(pieces(&rest))) {
            match piece {
                Piece::Note(_, lines) if in_code && !page.has_heading => page.body.extend([lines, "\n"]),
                Piece::Note(marker, lines) => {
                    keep(std::mem::take(&mut paragraph).trim_end(), None);
                    let inside = lines.split_once('\n').and_then(|(_, rest)| rest.rsplit_once('\n'));
                    keep(inside.map_or("", |(text, _)| text.trim()), Some(marker));
                }
                Piece::Line(line) if !in_code && is_heading(line) => page.has_heading = true,
                Piece::Line(line) if !page.has_heading => page.body.extend([line, "\n"]),
                Piece::Line(line) if !in_code && line.trim().is_empty() => {
                    keep(std::mem::take(&mut paragraph).trim_end(), None);
                }
                Piece::Line(line) => paragraph.extend([line, "\n"]),
            }
        }
        keep(paragraph.trim_end(), None);
        let mut seen = HashMap::new();
        page.comments = newest.into_iter().map(|(text, marker)| comment(text, marker, &mut seen)).collect();
        page.body = page.body.trim_start_matches('\n').trim_end().to_string();
        page
    }
}

/// A person's paragraph is known by its text, and by how often that text came before.
fn comment(text: String, marker: Option<&str>, seen: &mut HashMap<String, usize>) -> Comment {
    if let Some(marker) = marker {
        let author = Some("agent-worker".into());
        let note = Comment { id: marker.into(), text, author, by_worker: true, ..Comment::default() };
        return if Note::is_feedback(marker) { note.into_feedback(marker) } else { note };
    }
    let joined: String = text.split_whitespace().flat_map(|word| [" ", word]).skip(1).collect();
    let digest = words::digest(&joined, 16);
    let count = seen.entry(digest.clone()).or_default();
    *count += 1;
    Comment { id: format!("{digest}-{count}"), text, ..Comment::default() }
}

/// A note without its closing line counts as a person's text, so that nothing after it is lost.
fn pieces(mut rest: &str) -> impl Iterator<Item = Piece<'_>> {
    let mut after_note = None;
    std::iter::from_fn(move || {
        if let Some(line) = after_note.take() {
            return Some(Piece::Line(line));
        }
        let line = rest.split('\n').next().filter(|_| !rest.is_empty())?;
        let (piece, length) = match marker_of(line).and_then(|marker| Some((marker, closing_line(rest)?))) {
            Some((marker, (closing, end))) => {
                after_note = Some(closing.trim_start().trim_start_matches(CLOSING).trim());
                (Piece::Note(marker, &rest[..end]), end)
            }
            None => (Piece::Line(line), line.len()),
        };
        rest = rest.get(length + 1..).unwrap_or_default();
        Some(piece)
    })
}

/// The line that closes the note with which `text` starts, and where it ends. `None` if another note opens first.
fn closing_line(text: &str) -> Option<(&str, usize)> {
    let mut lines = text.split('\n');
    let mut end = lines.next()?.len();
    let mut inside = lines.take_while(|line| marker_of(line).is_none()).inspect(|line| end += line.len() + 1);
    let closing = inside.find(|line| line.trim_start().starts_with(CLOSING))?;
    Some((closing, end))
}

/// Which pieces stand in a fenced block. A fence that is never closed hides nothing.
fn in_code<'a>(pieces: impl Iterator<Item = Piece<'a>>) -> Vec<bool> {
    let mut in_code = Vec::new();
    let mut open: Option<(usize, &str)> = None;
    for (index, piece) in pieces.enumerate() {
        in_code.push(false);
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
    let text = fence::masked(&encoding::unix_newlines(text));
    text.trim().replace(CLOSING, "&lt;!-- /agent-worker -->").replace(OPENING, "### agent\\-worker ")
}
