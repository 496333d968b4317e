//! Follows a live run's answer as it is written, read from its stored stream.

use std::path::Path;

use super::conversation_log::{Reader, steps};
use super::said::{Kind, WORDS};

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
            for said in steps(event).into_iter().filter(|said| !said.nested) {
                match said.kind {
                    Kind::Words => {
                        let (text, shown) = (said.whole, std::mem::take(&mut self.shown));
                        // A retried request starts its text again.
                        let rest =
                            text.strip_prefix(&shown).map_or_else(|| format!("\n{text}"), String::from);
                        take(Piece::Words(rest + if text.ends_with('\n') { "" } else { "\n" }));
                    }
                    Kind::Call | Kind::Note if !said.is_error => take(Piece::Aside(said.text)),
                    _ => {}
                }
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::services::runner::claude::stream_file::parse;
    use crate::services::runner::stream_file::StreamFile;

    #[test]
    fn words_come_before_the_answer_ends_and_a_secret_in_pieces_stays_masked() {
        crate::base::text::secrets::register("open sesame-42");
        let text = format!("Use ghp_{} or open sesame-42 to get in.", "a1".repeat(18));
        let file = tempfile::NamedTempFile::new().unwrap();
        let (mut stream, mut follower) = (StreamFile::create(file.path()), Follower::new(file.path()));
        let mut hear = |event: serde_json::Value| {
            let (line, mut shown) = (event.to_string().into_bytes(), String::new());
            stream.keep(&parse(&line).stored);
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
