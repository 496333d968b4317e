//! The stored copy of a run's stream: masked, and capped in size.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;

use super::said::WORDS;
use crate::base::text::secrets;

const STREAM_LIMIT: u64 = 32 << 20;
/// Results are small and hold the cost, so they may go this far past the limit.
const ROOM_FOR_RESULTS: u64 = 1 << 20;

/// An answer with a longer word or key is not followed further, and appears when it is whole.
const HELD_BACK_LIMIT: usize = 4 << 10;

/// What the file gets for a line of a CLI's output.
pub enum Stored {
    Nothing,
    /// The next piece of the text that the model is writing, not masked.
    Piece(String),
    /// The model starts a new text.
    NewText,
    /// Masked.
    Line(String),
    /// A masked line that holds a cost or an ending.
    Result(String),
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

    pub fn keep(&mut self, stored: &Stored) {
        let (line, room) = match stored {
            Stored::Nothing => return,
            // Pieces are not stored as they arrive, since a secret in pieces would escape the mask.
            Stored::Piece(piece) => return self.keep_words(piece),
            Stored::NewText => return self.held_back.clear(),
            Stored::Result(line) => (line, STREAM_LIMIT + ROOM_FOR_RESULTS),
            Stored::Line(_) if self.is_cut => return,
            Stored::Line(line) => (line, STREAM_LIMIT),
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

/// The lines of a stored stream, as far as it can be read.
pub fn lines(path: &Path) -> impl Iterator<Item = Vec<u8>> {
    File::open(path).into_iter().flat_map(|file| BufReader::new(file).split(b'\n')).map_while(Result::ok)
}
