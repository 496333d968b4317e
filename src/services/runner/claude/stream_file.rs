//! The stored copy of a run's stream: masked, and capped in size.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use super::event::Event;
use crate::base::text::secrets;

/// The type of a stored line that holds the next words of an answer.
pub(super) const WORDS: &str = "agent_worker_words";
const STREAM_LIMIT: u64 = 32 << 20;
/// Results are small and hold the cost, so they may go this far past the limit.
const ROOM_FOR_RESULTS: u64 = 1 << 20;

/// An answer with a longer word or key is not followed further, and appears when it is whole.
const HELD_BACK_LIMIT: usize = 4 << 10;

/// A line's events, and its text as it is stored.
pub struct ParsedLine {
    pub events: Vec<Event>,
    masked: String,
}

impl ParsedLine {
    pub fn of(line: &[u8]) -> ParsedLine {
        let (events, text) = (Event::parse(line), String::from_utf8_lossy(line));
        let masked = match events.first() {
            None => secrets::mask(&text),
            Some(Event::Control { .. } | Event::Partial(_)) => String::new(),
            Some(_) => secrets::mask_json(&text),
        };
        ParsedLine { events, masked }
    }
}

pub struct StreamFile {
    file: Option<File>,
    size: u64,
    is_cut: bool,
    /// The end of the text being written, which may yet turn out to be part of a secret.
    held_back: String,
}

impl StreamFile {
    /// A full disk must not end the run, so nothing here fails.
    pub fn create(path: &Path) -> StreamFile {
        let file = File::options().create(true).append(true).open(path);
        let file = file.inspect_err(|error| tracing::warn!("cannot write {}: {error}", path.display())).ok();
        StreamFile { file, size: 0, is_cut: false, held_back: String::new() }
    }

    pub fn keep(&mut self, ParsedLine { events, masked: line }: &ParsedLine) {
        let room = match events.first() {
            // These repeat the repository's settings, with whatever secrets they hold.
            Some(Event::Control { .. }) => return,
            // Pieces are not stored as they arrive, since a secret in pieces would escape the mask.
            Some(Event::Partial(Some(piece))) => return self.keep_words(piece),
            Some(Event::Partial(None)) => return self.held_back.clear(),
            Some(Event::Result(_)) => STREAM_LIMIT + ROOM_FOR_RESULTS,
            _ if self.is_cut => return,
            _ => STREAM_LIMIT,
        };
        if self.size + line.len() as u64 <= room {
            self.append(line);
        } else if !std::mem::replace(&mut self.is_cut, true) {
            self.note("the stored stream reached its size limit; only results follow");
        }
    }

    fn keep_words(&mut self, piece: &str) {
        if self.held_back.len() > HELD_BACK_LIMIT {
            return;
        }
        self.held_back += piece;
        let words: String = self.held_back.drain(..secrets::maskable_length(&self.held_back)).collect();
        if !words.is_empty() && self.size < STREAM_LIMIT / 2 {
            self.append(&serde_json::json!({"type": WORDS, "text": secrets::mask(&words)}).to_string());
        }
    }

    pub fn note(&mut self, text: &str) {
        if self.size <= STREAM_LIMIT + ROOM_FOR_RESULTS {
            self.append(&serde_json::json!({"type": "agent_worker", "note": text}).to_string());
        }
    }

    fn append(&mut self, line: &str) {
        self.size += line.len() as u64 + 1;
        if let Some(Err(error)) =
            self.file.as_mut().map(|file| file.write_all(format!("{line}\n").as_bytes()))
        {
            tracing::warn!("the rest of a run's stream is not stored: {error}");
            self.file = None;
        }
    }
}
