//! A run's stored stream, as a conversation that a person can read.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;
use serde_json::Value;

use super::event::{Event, ToolCall, content_text};
use crate::base::text::{cut, fence, json, words};

const KEPT_FIRST: usize = 200;
const KEPT_LAST: usize = 800;
const WORDS_LIMIT: usize = 8000;
const TOOL_LIMIT: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// What the worker told the session: the prompt, a failed check, an answer.
    Prompt,
    /// The model's text.
    Words,
    Call,
    Result,
    /// About the session rather than in it: a retry, a limit, a turn that failed.
    Note,
    /// What a command printed. A stream holds none.
    Output,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Said {
    pub kind: Kind,
    /// Masked, and without control characters. For a call, the tool and its target on one line.
    pub text: String,
    /// A call's whole input.
    pub input: Option<String>,
    /// The same for a call and its result.
    pub call_id: Option<String>,
    pub is_error: bool,
    /// Whether it comes from a subagent.
    pub nested: bool,
}

fn shown(text: &str, limit: usize) -> String {
    cut::head_and_tail(&fence::masked(text.trim_end()), limit)
}

impl Said {
    fn new(kind: Kind, text: &str) -> Said {
        let text = shown(text, if kind == Kind::Result { TOOL_LIMIT } else { WORDS_LIMIT });
        Said { kind, text, input: None, call_id: None, is_error: false, nested: false }
    }

    pub fn note(text: &str) -> Said {
        Said::new(Kind::Note, text)
    }

    /// Uncut, since it was bounded when it was stored.
    pub fn output(text: &str) -> Said {
        Said { text: shown(text, usize::MAX), ..Said::new(Kind::Output, "") }
    }

    fn fault(text: &str) -> Said {
        Said { is_error: true, ..Said::new(Kind::Note, text) }
    }

    fn call(call: ToolCall) -> Said {
        let field = |(name, value): (&String, &Value)| {
            format!("{name}: {}", value.as_str().map_or_else(|| value.to_string(), String::from))
        };
        let fields: Vec<_> = call.input.as_object().into_iter().flatten().map(field).collect();
        let said = Said::new(Kind::Call, &call.summary());
        Said {
            input: Some(shown(&fields.join("\n"), TOOL_LIMIT)),
            call_id: Some(cut::line(&call.id, 80)),
            ..said
        }
    }

    pub(super) fn all_of(event: &Value) -> Vec<Said> {
        let content = || content_text(&event["message"]["content"]);
        let note = |text: &str| vec![Said::new(Kind::Note, text)];
        let mut all = match Event::of(event) {
            Event::Answer { text, calls, .. } => std::iter::once(Said::new(Kind::Words, &text))
                .chain(calls.into_iter().map(Said::call))
                .collect(),
            Event::ToolResults(results) => results
                .into_iter()
                .map(|result| Said {
                    call_id: Some(cut::line(&result.id, 80)),
                    is_error: result.is_error,
                    ..Said::new(Kind::Result, &result.text)
                })
                .collect(),
            Event::Receipt { .. } => vec![Said::new(Kind::Prompt, &content())],
            Event::ApiError { .. } => vec![Said::fault(&content())],
            Event::Retry { delay_ms } => note(&format!(
                "The request failed; the next try is in {}.",
                words::duration(Duration::from_millis(delay_ms))
            )),
            Event::Limits(limits) if limits.rejected => note("A usage limit was reached."),
            Event::Result(result) if result.is_error => {
                vec![Said::fault(&format!("The turn ended early: {}", result.text))]
            }
            _ if event["type"] == "agent_worker" => note(event["note"].as_str().unwrap_or_default()),
            _ if event["subtype"] == "compact_boundary" => note("The conversation was compacted."),
            _ => Vec::new(),
        };
        all.retain(|said| said.kind == Kind::Result || !said.text.is_empty());
        all.iter_mut().for_each(|said| said.nested = event["parent_tool_use_id"].is_string());
        all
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
        self.new_events(|event| Said::all_of(event).into_iter().for_each(&mut take))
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
            match json::parse(&line).map(|(value, _)| value) {
                Ok(Value::Array(events)) => events.iter().for_each(&mut take),
                Ok(event) => take(&event),
                Err(_) => {}
            }
            line.clear();
        }
        Ok(())
    }
}

/// The start and the end of a long conversation, with a note in the gap. It blocks.
pub fn read(events: &Path) -> Vec<Said> {
    let (mut first, mut last, mut left_out) = (Vec::new(), VecDeque::new(), 0);
    let outcome = Reader::new(events).catch_up(|said| {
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
