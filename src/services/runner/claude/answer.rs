//! Follows a live run's answer as it is written, read from its stored stream.

use std::path::Path;

use super::conversation_log::{Kind, Reader, Said};
use super::event::Event;
use super::stream_file::WORDS;

#[derive(Debug, PartialEq)]
pub enum Piece {
    /// Text that continues the previous piece.
    Words(String),
    /// One line about a tool call or a retry.
    Aside(String),
}

pub struct Follower {
    reader: Reader,
    /// What was handed over of the text that is being written.
    shown: String,
}

impl Follower {
    pub fn new(events: &Path) -> Follower {
        Follower { reader: Reader::new(events), shown: String::new() }
    }

    pub fn catch_up(&mut self, mut take: impl FnMut(Piece)) -> std::io::Result<()> {
        self.reader.new_events(|event| {
            if let Some(words) = event["text"].as_str().filter(|_| event["type"] == WORDS) {
                self.shown += words;
                return take(Piece::Words(words.into()));
            }
            if let Event::Answer { text, nested: false, .. } = Event::of(event)
                && !text.is_empty()
            {
                // A retried request starts its text again.
                let rest = text.strip_prefix(&self.shown).map_or_else(|| format!("\n{text}"), String::from);
                self.shown.clear();
                take(Piece::Words(rest + if text.ends_with('\n') { "" } else { "\n" }));
            }
            let is_aside =
                |said: &Said| matches!(said.kind, Kind::Call | Kind::Note) && !said.nested && !said.is_error;
            Said::all_of(event).into_iter().filter(is_aside).for_each(|said| take(Piece::Aside(said.text)));
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::services::runner::claude::stream_file::{ParsedLine, StreamFile};

    #[test]
    fn words_come_before_the_answer_ends_and_a_secret_in_pieces_stays_masked() {
        crate::base::text::secrets::register("open sesame-42");
        let text = format!("Use ghp_{} or open sesame-42 to get in.", "a1".repeat(18));
        let file = tempfile::NamedTempFile::new().unwrap();
        let (mut stream, mut follower) = (StreamFile::create(file.path()), Follower::new(file.path()));
        let mut hear = |event: serde_json::Value| {
            let (line, mut shown) = (event.to_string().into_bytes(), String::new());
            stream.keep(&ParsedLine::of(&line));
            follower
                .catch_up(|piece| {
                    if let Piece::Words(words) = piece {
                        shown += &words
                    }
                })
                .unwrap();
            shown
        };
        let early: String = text
            .chars()
            .map(|c| hear(json!({"type": "stream_event", "event": {"delta": {"text": c}}})))
            .collect();
        assert_eq!(early, "Use [masked] or [masked] to get ");
        assert_eq!(hear(json!({"type": "assistant", "message": {"content": text}})), "in.\n");
    }
}
