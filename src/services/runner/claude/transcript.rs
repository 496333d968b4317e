//! The transcripts that the CLI keeps of every session on this machine, read as a stream of steps.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::event::{Event, content_text};
use crate::base::clock::Time;
use crate::base::process::Vars;
use crate::base::sort;
use crate::base::text::{file, json};
use crate::config::paths;

pub use super::event::{ToolCall, ToolResult};

const LINE_LIMIT: u64 = 4 << 20;
/// Records that hold nothing of the conversation, by the start of their type.
const BOOKKEEPING: [&str; 19] = [
    "agent-",
    "ai-title",
    "api-",
    "atis-",
    "attachment",
    "call-",
    "cost-state",
    "custom-title",
    "file-history",
    "last-prompt",
    "mode",
    "permission-mode",
    "pr-link",
    "progress",
    "queue-operation",
    "summary",
    "system",
    "tag",
    "tools-used",
];

#[derive(Clone, Debug)]
pub struct Transcript {
    pub session_id: String,
    pub file: PathBuf,
    /// Each subagent has a conversation, and a file, of its own.
    pub subagents: Vec<PathBuf>,
    /// The latest change to any of these files.
    pub changed: Time,
}

#[derive(Debug, PartialEq)]
pub enum Step {
    Prompt(String),
    Answer {
        text: String,
        calls: Vec<ToolCall>,
    },
    Results(Vec<ToolResult>),
    /// The conversation was replaced by a summary of it.
    Compacted,
}

pub fn claude_folder(vars: &Vars) -> PathBuf {
    vars.get("CLAUDE_CONFIG_DIR").map_or_else(|| paths::home().join(".claude"), paths::expand)
}

pub fn folder(vars: &Vars) -> PathBuf {
    claude_folder(vars).join("projects")
}

/// Those that changed after `since`, oldest first, and the folders that could not be listed.
pub fn list(folder: &Path, since: Time) -> (Vec<Transcript>, Vec<(PathBuf, io::Error)>) {
    let (mut found, mut unreadable) = (Vec::new(), Vec::new());
    let mut entries = |folder: &Path| match std::fs::read_dir(folder) {
        Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
        Err(error) => {
            if !matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) {
                unreadable.push((folder.to_path_buf(), error));
            }
            Vec::new()
        }
    };
    let is_transcript = |path: &PathBuf| file::has_extension(path, &["jsonl"]) && path.is_file();
    for project in entries(folder) {
        for file in entries(&project).into_iter().filter(is_transcript) {
            let session_id = file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            if uuid::Uuid::try_parse(&session_id).is_err() {
                continue;
            }
            let mut subagents = entries(&project.join(&session_id).join("subagents"));
            subagents.retain(is_transcript);
            let changes =
                subagents.iter().chain([&file]).filter_map(|path| path.metadata().ok()?.modified().ok());
            if let Some(changed) = changes.max().map(Time::from).filter(|changed| *changed > since) {
                found.push(Transcript { session_id, file, subagents, changed });
            }
        }
    }
    sort::by(&mut found, |a, b| (a.changed, &a.file).cmp(&(b.changed, &b.file)));
    (found, unreadable)
}

/// Holds one line at a time.
pub struct Reader<R = File> {
    source: BufReader<R>,
    line: Vec<u8>,
    /// Where the session started, once a line has said so.
    pub cwd: Option<PathBuf>,
    /// Lines that were cut off, too long, or of an unknown kind.
    pub skipped: usize,
}

impl Reader {
    pub fn open(file: &Path) -> io::Result<Reader> {
        File::open(file).map(Reader::new)
    }
}

impl<R: Read> Reader<R> {
    pub fn new(source: R) -> Self {
        Reader { source: BufReader::new(source), line: Vec::new(), cwd: None, skipped: 0 }
    }

    /// `None` at the end of the file.
    pub fn next_step(&mut self) -> io::Result<Option<Step>> {
        loop {
            self.line.clear();
            let length = self.source.by_ref().take(LINE_LIMIT).read_until(b'\n', &mut self.line)?;
            if length == 0 {
                return Ok(None);
            } else if length as u64 == LINE_LIMIT && !self.line.ends_with(b"\n") {
                self.source.skip_until(b'\n')?;
                self.skipped += 1;
                continue;
            }
            let line = self.line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.line).trim_ascii();
            if !line.is_empty()
                && let Some(step) = self.step_of(&json::parse(line).unwrap_or_default().0)
            {
                return Ok(Some(step));
            }
        }
    }

    fn step_of(&mut self, record: &Value) -> Option<Step> {
        if self.cwd.is_none() {
            self.cwd = record["cwd"].as_str().map(PathBuf::from);
        }
        let kind = record["type"].as_str().unwrap_or_default();
        if record["subtype"] == "compact_boundary" {
            return Some(Step::Compacted);
        } else if !matches!(kind, "user" | "assistant") || !record["message"].is_object() {
            self.skipped += usize::from(!BOOKKEEPING.iter().any(|known| kind.starts_with(known)));
            return None;
        }
        match Event::of(record) {
            Event::Answer { text, calls, .. } => Some(Step::Answer { text, calls }),
            Event::ToolResults(results) if !results.is_empty() => Some(Step::Results(results)),
            Event::ToolResults(_) if record["isMeta"] != true && record["isCompactSummary"] != true => {
                let text = content_text(&record["message"]["content"]);
                let is_the_clis =
                    ["<command-", "<local-command-", "<system-reminder", "[Request interrupted"];
                (!is_the_clis.iter().any(|start| text.starts_with(start))).then_some(Step::Prompt(text))
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn bad_lines_are_counted_and_the_rest_is_read() {
        let prompt =
            |text: &str| json!({"type": "user", "cwd": "/a", "message": {"content": text}}).to_string();
        let lines = [
            format!("\u{feff}{}\r", prompt("first")),
            prompt(&"x".repeat(LINE_LIMIT as usize)),
            r#"{"type":"hologram"}"#.into(),
            r#"{"type":"cost-state"}"#.into(),
            String::new(),
            prompt("<command-name>/clear</command-name>"),
            prompt("second"),
            r#"{"type":"user","mess"#.into(),
        ];
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, lines.join("\n")).unwrap();
        let mut reader = Reader::open(file.path()).unwrap();
        let steps: Vec<_> = std::iter::from_fn(|| reader.next_step().unwrap()).collect();
        assert_eq!(steps, ["first", "second"].map(|text| Step::Prompt(text.into())));
        assert_eq!((reader.skipped, reader.cwd), (3, Some("/a".into())));
    }
}
