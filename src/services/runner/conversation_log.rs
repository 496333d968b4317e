//! A run's stored stream, as a conversation that a person can read. Each adapter knows its own events.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::said::{Kind, Said};
use super::{claude, codex};
use crate::base::text::{json, words};

const KEPT_FIRST: usize = 200;
const KEPT_LAST: usize = 800;

pub(super) fn steps(event: &Value) -> Vec<Said> {
    let mut all = match event["note"].as_str().filter(|_| event["type"] == "agent_worker") {
        Some(note) => vec![Said::note(note)],
        None => [claude::conversation_log::steps(event), codex::conversation_log::steps(event)].concat(),
    };
    all.retain(|said| said.kind == Kind::Result || !said.text.is_empty());
    all
}

pub(super) fn ends_turn(event: &Value) -> bool {
    claude::conversation_log::ends_turn(event) || codex::conversation_log::ends_turn(event)
}

/// A stored line holds one event or an array of them.
pub(super) fn events_of(line: &[u8]) -> Vec<Value> {
    match json::parse(line).map(|(value, _)| value) {
        Ok(Value::Array(events)) => events,
        event => event.into_iter().collect(),
    }
}

/// Reads a stream that may still be growing, or may not exist yet.
pub struct Reader {
    events: PathBuf,
    offset: u64,
}

impl Reader {
    pub fn new(events: &Path) -> Reader {
        Reader { events: events.into(), offset: 0 }
    }

    /// Hands over what was added since the last call. Half a line waits for its end.
    pub fn catch_up(&mut self, mut take: impl FnMut(Said)) -> std::io::Result<()> {
        self.new_events(|event| steps(event).into_iter().for_each(&mut take))
    }

    pub(super) fn new_events(&mut self, mut take: impl FnMut(&Value)) -> std::io::Result<()> {
        let mut file = match std::fs::File::open(&self.events) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(()),
            file => BufReader::new(file?),
        };
        file.seek(SeekFrom::Start(self.offset))?;
        let mut line = Vec::new();
        while file.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            self.offset += line.len() as u64;
            events_of(&line).iter().for_each(&mut take);
            line.clear();
        }
        Ok(())
    }
}

/// The start and the end of a long conversation, with a note in the gap. It blocks.
pub fn read(events: &Path) -> Vec<Said> {
    let (mut first, mut last, mut left_out) = (Vec::new(), VecDeque::new(), 0);
    let outcome = Reader::new(events).catch_up(|mut said| {
        said.whole = String::new();
        if first.len() < KEPT_FIRST {
            return first.push(said);
        }
        last.push_back(said);
        if last.len() > KEPT_LAST {
            last.pop_front();
            left_out += 1;
        }
    });
    if left_out > 0 {
        let gap = format!("{} left out here; `agent-worker logs` shows all.", words::count(left_out, "step"));
        first.push(Said::note(&gap));
    }
    first.extend(last);
    first.extend(outcome.err().map(|error| Said::fault(&format!("The stream cannot be read: {error}"))));
    first
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_stream_keeps_both_ends_and_half_a_line_waits() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let line = |number| format!("{{\"type\":\"assistant\",\"message\":{{\"content\":\"{number}\"}}}}\n");
        let lines: String = (0..1006).map(line).collect();
        std::fs::write(&file, &lines[..lines.len() - 9]).unwrap();
        let texts = Vec::from_iter(read(file.path()).into_iter().map(|said| said.text));
        assert_eq!(
            [&texts[199], &texts[200][..7], &texts[201], &texts[1000]],
            ["199", "5 steps", "205", "1004"]
        );

        let (mut reader, mut added) = (Reader::new(file.path()), Vec::new());
        reader.catch_up(drop).unwrap();
        std::fs::write(&file, lines).unwrap();
        reader.catch_up(|said| added.push(said.text)).unwrap();
        assert_eq!(added, ["1005"]);
    }
}
