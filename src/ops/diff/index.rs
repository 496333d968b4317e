//! Lists the files of a patch in one pass, keeping none of their lines.

use std::io::{self, BufRead, BufReader, Read};

use strum::IntoStaticStr;

use super::section::Section;
use crate::base::text::words;

pub const MOST_FILES: usize = 10_000;
/// Enough for a header with two paths in which every byte is escaped.
const HEADER_LIMIT: u64 = 64 << 10;
const SUBMODULE: &str = "160000";

#[derive(Clone, Copy, Debug, PartialEq, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    Added,
    Deleted,
    Modified,
    Renamed,
}

/// A file before or after the change. A field that the patch does not state is empty.
#[derive(Clone, Default, PartialEq)]
pub struct Side {
    pub mode: String,
    pub id: String,
}

#[derive(Clone)]
pub struct FileDiff {
    pub path: Vec<u8>,
    pub renamed_from: Option<Vec<u8>>,
    pub kind: Kind,
    pub old: Side,
    pub new: Side,
    pub added: u64,
    pub removed: u64,
    /// With context lines and the headers of hunks.
    pub lines: u64,
    pub is_binary: bool,
    /// The patch has only its name.
    pub is_too_large: bool,
    pub is_generated: bool,
    pub(super) section: Section,
}

#[derive(Default)]
pub struct Index {
    pub files: Vec<FileDiff>,
    /// How many files are past `MOST_FILES`.
    pub left_out: usize,
}

impl FileDiff {
    fn new(path: Vec<u8>, section: Section) -> FileDiff {
        FileDiff {
            path,
            renamed_from: None,
            kind: Kind::Modified,
            old: Side::default(),
            new: Side::default(),
            added: 0,
            removed: 0,
            lines: 0,
            is_binary: false,
            is_too_large: false,
            is_generated: false,
            section,
        }
    }

    pub fn name(&self) -> String {
        decode(&self.path)
    }

    pub fn old_name(&self) -> Option<String> {
        self.renamed_from.as_deref().map(decode)
    }

    /// Names the file in a URL.
    pub fn key(&self) -> String {
        words::digest(&self.path, 16)
    }

    /// Of its part of the patch, in bytes.
    pub fn size(&self) -> u64 {
        self.section.size()
    }

    pub fn is_submodule(&self) -> bool {
        self.old.mode == SUBMODULE || self.new.mode == SUBMODULE
    }

    pub fn is_symlink(&self) -> bool {
        self.old.mode == "120000" || self.new.mode == "120000"
    }

    fn read_header(&mut self, line: &[u8]) {
        if let Some(name) = line.strip_prefix(b"rename from ") {
            (self.kind, self.renamed_from) = (Kind::Renamed, Some(unquote(name)));
        } else if let Some(name) = line.strip_prefix(b"rename to ") {
            self.path = unquote(name);
        }
        let line = String::from_utf8_lossy(line);
        match line.split(' ').collect::<Vec<_>>()[..] {
            // After the deletion of the same path, the file has changed its type.
            ["new", "file", "mode", mode] => {
                self.kind = if self.kind == Kind::Deleted { Kind::Modified } else { Kind::Added };
                self.new.mode = mode.into();
            }
            ["deleted", "file", "mode", mode] => (self.kind, self.old.mode) = (Kind::Deleted, mode.into()),
            ["old", "mode", mode] => self.old.mode = mode.into(),
            ["new", "mode", mode] => self.new.mode = mode.into(),
            ["index", ids, ref mode @ ..] => {
                for (side, id) in [&mut self.old, &mut self.new].into_iter().zip(ids.split("..")) {
                    if id.bytes().all(|digit| digit.is_ascii_hexdigit()) && id.contains(|digit| digit != '0')
                    {
                        side.id = id.into();
                    }
                    if let [mode] = mode {
                        side.mode = mode.to_string();
                    }
                }
            }
            ["GIT", "binary", "patch"] | ["Binary", "files", ..] => self.is_binary = true,
            _ => {}
        }
    }
}

pub fn read(patch: &Section) -> io::Result<Index> {
    let (mut index, mut reader, mut buffer) = (Index::default(), BufReader::new(patch.clone()), Vec::new());
    let (mut offset, mut in_hunks) = (patch.range.start, false);
    loop {
        buffer.clear();
        let mut length = reader.by_ref().take(HEADER_LIMIT).read_until(b'\n', &mut buffer)?;
        if length == 0 {
            return Ok(index);
        } else if !buffer.ends_with(b"\n") {
            length += reader.skip_until(b'\n')?;
        }
        let (line, start) = (buffer.strip_suffix(b"\n").unwrap_or(&buffer), offset);
        offset += length as u64;
        let too_large = line.strip_prefix(b"# Too large for this patch: ").map(unescape);
        let is_too_large = too_large.is_some();
        if let Some(path) = too_large.or_else(|| line.strip_prefix(b"diff --git ").map(path_in_header)) {
            in_hunks = false;
            let changes_type =
                index.files.last().is_some_and(|last| last.kind == Kind::Deleted && last.path == path);
            if !changes_type && index.files.len() == MOST_FILES {
                index.left_out += 1;
            } else if !changes_type {
                let mut section = patch.clone();
                section.range = start..offset;
                index.files.push(FileDiff { is_too_large, ..FileDiff::new(path, section) });
            }
            continue;
        }
        let Some(file) = index.files.last_mut().filter(|_| index.left_out == 0) else { continue };
        file.section.range.end = offset;
        in_hunks |= line.starts_with(b"@@ -");
        if in_hunks {
            file.lines += 1;
            file.added += u64::from(line.starts_with(b"+"));
            file.removed += u64::from(line.starts_with(b"-"));
        } else if line.contains(&b' ') {
            // The lines of a binary file's data have no space.
            file.read_header(line);
        }
    }
}

/// Both halves name the same path. A rename's own headers correct the result.
fn path_in_header(names: &[u8]) -> Vec<u8> {
    let name = unquote(names.get(names.len() / 2 + 1..).unwrap_or_default());
    name.strip_prefix(b"b/").unwrap_or(&name).to_vec()
}

fn unquote(name: &[u8]) -> Vec<u8> {
    let quoted = name.strip_prefix(b"\"").and_then(|name| name.strip_suffix(b"\""));
    quoted.map_or_else(|| name.to_vec(), unescape)
}

/// Git's escapes, which are C's, and the `\u{…}` in the name of a file that was too large.
fn unescape(name: &[u8]) -> Vec<u8> {
    let (mut bytes, mut plain) = (name.iter().copied(), Vec::new());
    while let Some(byte) = bytes.next() {
        match (byte == b'\\').then(|| bytes.next()).flatten() {
            None => plain.push(byte),
            Some(first @ b'0'..=b'3') => {
                plain.push(bytes.by_ref().take(2).fold(first & 7, |value, digit| value << 3 | digit & 7));
            }
            Some(b'u') => {
                let digits: String =
                    bytes.by_ref().skip(1).take_while(|byte| *byte != b'}').map(char::from).collect();
                let character = u32::from_str_radix(&digits, 16).ok().and_then(char::from_u32);
                plain.extend(character.unwrap_or(char::REPLACEMENT_CHARACTER).to_string().bytes());
            }
            Some(letter) => {
                let control = b"abtnvfr".iter().zip(7..).find(|(known, _)| **known == letter);
                plain.push(control.map_or(letter, |(_, code)| code));
            }
        }
    }
    plain
}

/// A byte that is not UTF-8 becomes `\xE9`, so that two such bytes can be told apart.
pub fn decode(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|byte| format!("\\x{byte:02X}")));
    }
    text
}
