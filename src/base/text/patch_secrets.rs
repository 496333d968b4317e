//! Reads a patch of any size in pieces, and says where its secrets are.

use std::io::{self, BufRead, Read};
use std::ops::Range;

use super::{secret_shapes, secrets};

/// A longer line is read in pieces of about this size.
const PIECE: usize = 1 << 20;

/// A line, or a part of a long one that splits no secret.
pub struct Piece<'a> {
    pub bytes: &'a [u8],
    /// `bytes`, decoded. The spans are in this.
    pub text: &'a str,
    /// The first byte of its line, such as `+`.
    pub mark: u8,
    pub starts_line: bool,
    /// Registered secrets, recognised formats, and the lines of private keys.
    pub spans: Vec<Range<usize>>,
}

pub fn read(mut patch: impl BufRead, mut take: impl FnMut(Piece) -> io::Result<()>) -> io::Result<()> {
    let (mut buffer, mut mark, mut starts_line) = (Vec::new(), 0, true);
    // How many more lines may pass before the next line of an open key.
    let mut key_slack = 0_u8;
    loop {
        let is_partial = patch.by_ref().take(PIECE as u64).read_until(b'\n', &mut buffer)? == PIECE
            && !buffer.ends_with(b"\n");
        let Some(&first) = buffer.first() else { return Ok(()) };
        if starts_line {
            mark = first;
        }
        let length = if is_partial { safe_length(&buffer) } else { buffer.len() };
        let (bytes, from) = (&buffer[..length], usize::from(starts_line && first.is_ascii()));
        let text = String::from_utf8_lossy(bytes);
        let mut spans = secrets::spans(&text);
        if secret_shapes::opens_key(&text) {
            key_slack = 4;
        } else if key_slack > 0 {
            let lines: Vec<_> = secret_shapes::key_lines(&text[from..])
                .map(|line| line.start + from..line.end + from)
                .collect();
            key_slack = if text.contains("-----END") {
                0
            } else if lines.is_empty() {
                key_slack - 1
            } else {
                4
            };
            if !lines.is_empty() {
                spans = lines;
            }
        }
        take(Piece { bytes, text: &text, mark, starts_line, spans })?;
        buffer.drain(..length);
        starts_line = !is_partial;
    }
}

/// Leaves the end for the next piece, from a place that is in no secret and no character.
fn safe_length(bytes: &[u8]) -> usize {
    let start = bytes.len() - 2 * secrets::LONGEST;
    let starts_character = |at: &usize| bytes[*at] & 0xC0 != 0x80;
    let wanted = (start + secrets::LONGEST..bytes.len()).find(starts_character).unwrap_or(bytes.len());
    super::cut::around_secret(&bytes[start..], wanted - start).start + start
}
