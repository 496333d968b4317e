//! A command's output in a file that others read while it runs: masked, and cut to its start and its end.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use parking_lot::Mutex;

use super::{Output, Spawn};
use crate::base::text::masked_stream::MaskedStream;

/// Only a file that was cut is longer than this.
const LIMIT: usize = 256 << 10;
const HALF: usize = LIMIT / 2;
const SAVE_INTERVAL: Duration = Duration::from_millis(250);
const GAP_START: &str = "\n[… ";
const GAP_END: &str = " bytes left out …]\n";

pub struct OutputFile {
    path: PathBuf,
    /// Standard output and error are masked apart, since one may interrupt a secret in the other.
    streams: [MaskedStream; 2],
    kept: String,
    /// Where in `kept` bytes are left out, and how many.
    gap: Option<(usize, usize)>,
    has_news: bool,
}

impl OutputFile {
    pub fn new(path: PathBuf) -> OutputFile {
        OutputFile { path, streams: Default::default(), kept: String::new(), gap: None, has_news: false }
    }

    /// Runs the command as `Spawn::output_until` does. Call `save` afterwards, for the end of the output.
    pub async fn record(&mut self, spawn: &Spawn, stop: impl Future, limit: Duration) -> io::Result<Output> {
        let shared = Mutex::new(self);
        let watch = |stream: usize, bytes: &[u8]| shared.lock().push(stream, bytes);
        let command = spawn.output_watched(None, &watch, stop, limit, LIMIT);
        tokio::pin!(command);
        loop {
            let ended = tokio::time::timeout(SAVE_INTERVAL, &mut command).await;
            let mut file = shared.lock();
            if let Ok(output) = ended {
                file.finish();
                return output;
            } else if file.has_news {
                // The last save reports a failure that lasts.
                let _ = file.save();
            }
        }
    }

    fn push(&mut self, stream: usize, bytes: &[u8]) {
        let text = self.streams[stream].push(bytes);
        self.append(&text);
    }

    fn finish(&mut self) {
        for stream in std::mem::take(&mut self.streams) {
            self.append(&stream.finish());
        }
    }

    fn append(&mut self, text: &str) {
        self.has_news |= !text.is_empty();
        self.kept.push_str(text);
        if self.kept.len() > LIMIT {
            let (start, left_out) = self.gap.unwrap_or((self.kept.floor_char_boundary(HALF), 0));
            let end = self.kept.floor_char_boundary(self.kept.len() - HALF);
            self.kept.replace_range(start..end, "");
            self.gap = Some((start, left_out + end - start));
        }
    }

    pub fn text(&self) -> String {
        let Some((at, left_out)) = self.gap else { return self.kept.clone() };
        [&self.kept[..at], &gap_note(left_out), &self.kept[at..]].concat()
    }

    /// By a rename, so that a reader never sees half of the file.
    pub fn save(&mut self) -> io::Result<()> {
        self.has_news = false;
        let draft = self.path.with_extension("part");
        std::fs::write(&draft, self.text())?;
        std::fs::rename(&draft, &self.path)
    }
}

fn gap_note(left_out: usize) -> String {
    format!("{GAP_START}{left_out}{GAP_END}")
}

/// The text before the gap, how many bytes are left out, and the text after it.
fn split_at_gap(text: &str) -> Option<(&str, usize, &str)> {
    // The cut is moved back to the start of a character.
    let at = (HALF - 3..=HALF).find(|at| text.get(*at..).is_some_and(|rest| rest.starts_with(GAP_START)));
    let at = at.filter(|_| text.len() > LIMIT)?;
    let (left_out, tail) = text[at + GAP_START.len()..].split_once(GAP_END)?;
    Some((&text[..at], left_out.parse().ok()?, tail))
}

/// Reads an output file piece by piece, also after its middle has been cut.
#[derive(Default)]
pub struct OutputReader {
    /// In bytes of the whole output.
    position: usize,
}

impl OutputReader {
    /// What is new since the last call. A missing file has no news.
    pub fn read(&mut self, path: &Path) -> String {
        crate::base::text::file::read_text(path, 4 * LIMIT as u64)
            .map_or(String::new(), |text| self.news(&text))
    }

    fn news(&mut self, text: &str) -> String {
        let (head, left_out, tail) = split_at_gap(text).unwrap_or((text, 0, ""));
        let tail_start = head.len().saturating_add(left_out);
        let missed = tail_start.saturating_sub(self.position.max(head.len()));
        let news = [
            head.get(self.position..).unwrap_or_default(),
            &if missed > 0 { gap_note(missed) } else { String::new() },
            tail.get(self.position.saturating_sub(tail_start)..).unwrap_or_default(),
        ];
        self.position = tail_start.saturating_add(tail.len());
        news.concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reader_that_keeps_up_gets_everything_and_a_late_one_gets_both_ends() {
        let (mut file, mut reader) = (OutputFile::new(PathBuf::new()), OutputReader::default());
        let (mut printed, mut read) = (String::new(), String::new());
        for number in 0..40 {
            let piece = format!("語語 {number}{}", gap_note(7)).repeat(700);
            file.push(number % 2, piece.as_bytes());
            printed += &piece;
            read += &reader.news(&file.text());
        }
        assert!(printed.len() > 3 * LIMIT && read == printed);
        assert!(file.text().len() < LIMIT + 64 && OutputReader::default().news(&file.text()) == file.text());
    }
}
