//! `history/<name>.jsonl`, the record of an agent's messages and answers.

use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::base::clock::{self, Time};
use crate::base::text::{file, secrets};
use crate::store::{Db, Store, facts};

/// At most this many bytes are read from the end of the part that the summary does not cover.
const READ_LIMIT: u64 = 16 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Line {
    pub role: String,
    pub content: String,
    #[serde(default)]
    pub ts: serde_json::Value,
    /// The paired person who said it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub speaker: Option<String>,
}

/// Replaces the file's first `bytes` in the prompt.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Summary {
    pub bytes: u64,
    pub text: String,
}

#[derive(Default)]
pub struct History {
    pub summary: Summary,
    /// Those after the summary, each with the offset at which it ends.
    pub lines: Vec<(Line, u64)>,
}

/// A turn's lines, stored with the turn's outcome until they are in the file.
#[derive(Serialize, Deserialize)]
struct QueuedLines {
    offset: u64,
    text: String,
}

pub fn path(state_dir: &Path, name: &str) -> PathBuf {
    state_dir.join("history").join(format!("{name}.jsonl"))
}

fn queue_fact(name: &str) -> String {
    format!("history:{name}")
}

impl Line {
    pub fn new(role: &str, content: &str, now: Time) -> Line {
        Line {
            role: role.into(),
            content: secrets::mask(content),
            ts: clock::rfc3339(now).into(),
            speaker: None,
        }
    }
}

impl History {
    /// Writes nothing. A line that cannot be parsed is skipped.
    pub fn read(path: &Path) -> Result<History> {
        let mut file = match File::open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(History::default()),
            file => file.with_context(|| format!("cannot read {}", path.display()))?,
        };
        let size = file.metadata()?.len();
        let stored = file::read_bytes(&path.with_extension("summary"), READ_LIMIT).ok();
        let summary: Summary =
            stored.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
        // A file that has shrunk is no longer the one that was summarized.
        let summary = if summary.bytes > size { Summary::default() } else { summary };
        let mut offset = file.seek(SeekFrom::Start(summary.bytes.max(size.saturating_sub(READ_LIMIT))))?;
        let mut lines = Vec::new();
        for bytes in BufReader::new(file).split(b'\n') {
            let bytes = bytes?;
            offset += bytes.len() as u64 + 1;
            lines.extend(parse(&bytes).map(|line| (line, offset)));
        }
        Ok(History { summary, lines })
    }

    pub fn size(&self) -> usize {
        self.summary.text.chars().count()
            + self.lines.iter().map(|(line, _)| line.content.chars().count()).sum::<usize>()
    }

    /// The index from which the lines fit in `room` characters.
    pub fn start_of_last(&self, mut room: usize) -> usize {
        let fits = |(line, _): &&(Line, u64)| {
            room.checked_sub(line.content.chars().count()).map(|left| room = left).is_some()
        };
        self.lines.len() - self.lines.iter().rev().take_while(fits).count()
    }
}

fn parse(bytes: &[u8]) -> Option<Line> {
    serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)).ok()
}

pub fn save_summary(path: &Path, summary: &Summary) -> Result<()> {
    Ok(file::write_atomic(&path.with_extension("summary"), &serde_json::to_vec(summary)?)?)
}

/// Part of the transaction that ends a turn. `flush` then puts the lines in the file.
pub fn queue(db: &Db, path: &Path, name: &str, lines: &[Line]) -> Result<()> {
    let text =
        lines.iter().map(|line| Ok(serde_json::to_string(line)? + "\n")).collect::<Result<String>>()?;
    facts::set(
        db,
        &queue_fact(name),
        &QueuedLines { offset: path.metadata().map_or(0, |file| file.len()), text },
    )
}

/// Appends the queued lines, replacing any partial earlier write, or else sets a torn last line aside.
pub fn flush(store: &Store, path: &Path, name: &str) -> Result<()> {
    let queued: Option<QueuedLines> = store.read(|db| facts::get(db, &queue_fact(name)))?;
    let write = || -> std::io::Result<()> {
        file::create_private_dir(path.parent().unwrap_or(path))?;
        let mut file = File::options().read(true).append(true).create(true).open(path)?;
        let size = file.metadata()?.len();
        match &queued {
            Some(queued) if size <= queued.offset + queued.text.len() as u64 => {
                file.set_len(queued.offset.min(size))?;
                file.write_all(queued.text.as_bytes())?;
            }
            _ => set_torn_line_aside(&mut file, path, size)?,
        }
        file.sync_all()
    };
    if queued.is_some() || path.exists() {
        write().with_context(|| format!("cannot write {}", path.display()))?;
    }
    queued.map_or(Ok(()), |_| store.write(|db| facts::clear(db, &queue_fact(name))))
}

fn set_torn_line_aside(file: &mut File, path: &Path, size: u64) -> std::io::Result<()> {
    let mut tail = Vec::new();
    file.seek(SeekFrom::Start(size.saturating_sub(1 << 20)))?;
    file.read_to_end(&mut tail)?;
    let start =
        tail.trim_ascii_end().iter().rposition(|byte| *byte == b'\n').map_or(0, |newline| newline + 1);
    let last = &tail[start..];
    let is_cut_by_us = start == 0 && tail.len() as u64 != size;
    if last.trim_ascii().is_empty() || is_cut_by_us || parse(last).is_some() {
        return if tail.last().is_none_or(|byte| *byte == b'\n') { Ok(()) } else { file.write_all(b"\n") };
    }
    let aside = path.with_extension("jsonl.torn");
    File::options()
        .create(true)
        .append(true)
        .open(&aside)?
        .write_all(&[last.trim_ascii_end(), b"\n"].concat())?;
    tracing::warn!("the last line of {} is torn, and is set aside in {}", path.display(), aside.display());
    file.set_len(size - last.len() as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_turn_is_appended_whole_and_once_wherever_its_write_was_cut() {
        let (folder, store) = (tempfile::tempdir().unwrap(), Store::in_memory().unwrap());
        let (path, turn) = (
            path(folder.path(), "a"),
            ["user", "assistant"].map(|role| Line::new(role, "text", Time::UNIX_EPOCH)),
        );
        let append = || {
            store.write(|db| queue(db, &path, "a", &turn)).and_then(|()| flush(&store, &path, "a")).unwrap()
        };
        append();
        let one = std::fs::read(&path).unwrap();
        for cut in [0, 7, one.len() / 2, one.len()] {
            std::fs::write(&path, &one).unwrap();
            store.write(|db| queue(db, &path, "a", &turn)).unwrap();
            std::fs::write(&path, [&one, &one[..cut]].concat()).unwrap();
            flush(&store, &path, "a").unwrap();
            assert_eq!(std::fs::read(&path).unwrap(), one.repeat(2), "{cut}");
        }
    }
}
