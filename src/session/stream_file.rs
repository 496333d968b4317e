//! The stored copy of a run's stream: masked, and capped in size.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use super::event::Event;
use crate::text::secrets;

const STREAM_LIMIT: u64 = 32 << 20;
/// Results are small and hold the cost, so they may go this far past the limit.
const ROOM_FOR_RESULTS: u64 = 1 << 20;

pub struct StreamFile {
    file: Option<File>,
    size: u64,
    is_cut: bool,
}

impl StreamFile {
    /// A disk that takes no more must not end the run, so nothing here fails.
    pub fn create(path: &Path) -> StreamFile {
        let file = File::options().create(true).append(true).open(path);
        let file = file.inspect_err(|error| tracing::warn!("cannot write {}: {error}", path.display())).ok();
        StreamFile { file, size: 0, is_cut: false }
    }

    pub fn keep(&mut self, line: &[u8], events: &[Event]) {
        let room = match events.first() {
            // These repeat the repository's settings, with whatever secrets they hold.
            Some(Event::Control { .. }) => return,
            Some(Event::Result(_)) => STREAM_LIMIT + ROOM_FOR_RESULTS,
            _ if self.is_cut => return,
            _ => STREAM_LIMIT,
        };
        if self.size + line.len() as u64 <= room {
            self.append(&secrets::mask(&String::from_utf8_lossy(line)));
        } else if !std::mem::replace(&mut self.is_cut, true) {
            self.note("the stored stream reached its size limit; only results follow");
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
