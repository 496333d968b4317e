//! One page of a file's lines, numbered and masked.

use std::io::{self, BufReader};
use std::ops::Range;

use serde::Serialize;

use super::index::{self, FileDiff};
use crate::base::text::{fence, patch_secrets, secrets};

const PAGE_LINES: usize = 2000;
const PAGE_BYTES: usize = 256 << 10;
/// A longer line goes on in further rows.
const ROW_BYTES: usize = 16 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Mark {
    Hunk,
    Same,
    Added,
    Removed,
    /// Such as "No newline at end of file".
    Note,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Line {
    pub kind: Mark,
    /// Neither is set in the further rows of a long line.
    pub old: Option<u64>,
    pub new: Option<u64>,
    pub text: String,
}

#[derive(Default, Serialize)]
pub struct Page {
    pub lines: Vec<Line>,
    /// The `from` of the next page.
    pub next: Option<usize>,
}

/// Leaves out the first `from` rows. They are still read, because a private key may begin in them.
pub fn read(file: &FileDiff, from: usize) -> io::Result<Page> {
    let mut page = Page::default();
    if file.lines == 0 {
        return Ok(page);
    }
    let (mut numbers, mut rows, mut size) = (None::<[u64; 2]>, 0, 0);
    let read = patch_secrets::read(BufReader::new(file.section.clone()), |piece| {
        let next =
            |number: &mut u64| piece.starts_line.then(|| std::mem::replace(number, number.saturating_add(1)));
        let (kind, old, new) = match (piece.mark, &mut numbers) {
            (b'@', _) => {
                numbers = piece.starts_line.then(|| hunk_starts(piece.text)).or(numbers);
                (Mark::Hunk, None, None)
            }
            (b'+', Some([_, new])) => (Mark::Added, None, next(new)),
            (b'-', Some([old, _])) => (Mark::Removed, next(old), None),
            (b' ' | b'\n', Some([old, new])) => (Mark::Same, next(old), next(new)),
            (b'\\', Some(_)) => (Mark::Note, None, None),
            _ => {
                numbers = None;
                return Ok(());
            }
        };
        let text = masked(&piece, usize::from(piece.starts_line && kind != Mark::Hunk));
        let (mut rest, mut numbers) = (text.as_str(), (old, new));
        loop {
            if page.lines.len() == PAGE_LINES || size >= PAGE_BYTES {
                page.next = Some(rows);
                return Err(io::Error::other("the page is full"));
            }
            let (old, new) = std::mem::take(&mut numbers);
            let row;
            (row, rest) = rest.split_at(rest.floor_char_boundary(ROW_BYTES));
            if rows >= from {
                size += row.len();
                page.lines.push(Line { kind, old, new, text: row.into() });
            }
            rows += 1;
            if rest.is_empty() {
                return Ok(());
            }
        }
    });
    if page.next.is_none() {
        read?;
    }
    mask_across_lines(&mut page.lines);
    Ok(page)
}

fn hunk_starts(header: &str) -> [u64; 2] {
    let start = |side: usize| header.split(' ').nth(side)?.get(1..)?.split(',').next()?.parse().ok();
    [1, 2].map(|side| start(side).unwrap_or(0))
}

/// Without the first `skip` bytes and the line feed.
fn masked(piece: &patch_secrets::Piece, skip: usize) -> String {
    let whole = piece.text.strip_suffix('\n').unwrap_or(piece.text);
    let text = if piece.spans.is_empty() {
        index::decode(piece.bytes.strip_suffix(b"\n").unwrap_or(piece.bytes).get(skip..).unwrap_or_default())
    } else {
        secrets::mask_spans(whole.get(skip..).unwrap_or_default(), within(&piece.spans, skip..whole.len()))
    };
    // An invisible character inside a secret must not keep it from being masked.
    let printable = fence::printable(&text);
    let is_split =
        printable.len() < text.trim_end_matches('\r').len() && secrets::mask(&printable) != printable;
    if is_split { secrets::mask(&printable) } else { text }
}

/// Masks each line of a known secret that has several, in the old text and in the new.
fn mask_across_lines(lines: &mut [Line]) {
    let sides = [Mark::Removed, Mark::Added].map(|side| {
        let (mut text, mut places) = (String::new(), Vec::new());
        for (at, line) in lines.iter().enumerate().filter(|(_, line)| [side, Mark::Same].contains(&line.kind))
        {
            places.push((at, text.len()..text.len() + line.text.len()));
            text.extend([&line.text, "\n"]);
        }
        (secrets::known_spans(&text), places)
    });
    let mut done = vec![false; lines.len()];
    for (spans, places) in sides {
        for (at, place) in places {
            let found = within(&spans, place);
            if !found.is_empty() && !std::mem::replace(&mut done[at], true) {
                lines[at].text = secrets::mask_spans(&lines[at].text, found);
            }
        }
    }
}

/// The parts of `spans` inside `range`, counted from its start.
fn within(spans: &[Range<usize>], range: Range<usize>) -> Vec<Range<usize>> {
    let cut = spans.iter().map(|span| span.start.max(range.start)..span.end.min(range.end));
    cut.filter(|span| !span.is_empty()).map(|span| span.start - range.start..span.end - range.start).collect()
}
