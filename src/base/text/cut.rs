//! Shortening text without splitting a character or a secret, since a part of one would not be masked.

use std::collections::VecDeque;
use std::ops::Range;

use super::secrets;

/// The secret that a cut at `at` would split, or else the empty range there. It looks only at what is near.
pub fn around_secret(bytes: &[u8], at: usize) -> Range<usize> {
    let start = at.saturating_sub(secrets::LONGEST);
    let mut near = String::new();
    for chunk in bytes[start..bytes.len().min(at + secrets::LONGEST)].utf8_chunks() {
        // One for each byte, so that the offsets stay.
        near.extend(chunk.valid().chars().chain(chunk.invalid().iter().map(|_| '?')));
    }
    let mut spans = secrets::spans(&near).into_iter().map(|span| start + span.start..start + span.end);
    // A cut at the very end counts, since a URL's password is only known by the `@` after it.
    spans.find(|span| span.start < at && at <= span.end).unwrap_or(at..at)
}

fn offset(text: &str, characters: usize) -> usize {
    text.char_indices().nth(characters).map_or(text.len(), |(at, _)| at)
}

/// At most `limit` characters, ending in an ellipsis when some were dropped.
pub fn head(text: &str, limit: usize) -> String {
    if text.chars().nth(limit).is_none() {
        return text.to_string();
    }
    format!("{}…", &text[..around_secret(text.as_bytes(), offset(text, limit.saturating_sub(1))).start])
}

/// One line of at most `limit` characters.
pub fn line(text: &str, limit: usize) -> String {
    let mut line = String::new();
    for word in text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty()) {
        if line.len() > limit.saturating_mul(4).saturating_add(secrets::LONGEST) {
            break;
        }
        if !line.is_empty() {
            line.push(' ');
        }
        line.push_str(word);
    }
    head(&line, limit)
}

/// The start and the end of `text`, with the gap marked, in at most `limit` characters.
pub fn head_and_tail(text: &str, limit: usize) -> String {
    const ROOM_FOR_GAP_NOTE: usize = 48;
    let length = text.chars().count();
    if length <= limit {
        return text.to_string();
    }
    let half = limit.saturating_sub(ROOM_FOR_GAP_NOTE) / 2;
    let start = around_secret(text.as_bytes(), offset(text, half)).start;
    let end = around_secret(text.as_bytes(), offset(text, length - half)).end;
    let left_out = text[start..end].chars().count();
    format!("{}\n[… {left_out} characters left out …]\n{}", &text[..start], &text[end..])
}

/// Keeps the start and the end of a stream of any length.
#[derive(Debug, Default)]
pub struct HeadAndTail {
    half: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    dropped: u64,
}

impl HeadAndTail {
    pub fn new(limit: usize) -> Self {
        HeadAndTail { half: limit / 2, ..Default::default() }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        // The margin shows whether a cut would split a secret.
        let kept = self.half + secrets::LONGEST;
        let (first, rest) = bytes.split_at(bytes.len().min(kept - self.head.len()));
        self.head.extend_from_slice(first);
        self.tail.extend(rest);
        let excess = self.tail.len().saturating_sub(kept);
        self.tail.drain(..excess);
        self.dropped += excess as u64;
    }

    pub fn text(&self) -> String {
        let mut bytes = self.head.clone();
        bytes.extend(&self.tail);
        if bytes.len() > 2 * self.half {
            let gap =
                around_secret(&bytes, self.half).start..around_secret(&bytes, bytes.len() - self.half).end;
            let note = format!("\n[… {} bytes left out …]\n", self.dropped + gap.len() as u64);
            bytes.splice(gap, note.bytes());
        }
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

/// The last line that is not blank, masked and shortened for an error message.
pub fn last_line(text: &str) -> Option<String> {
    secrets::mask(text).lines().rfind(|last| !last.trim().is_empty()).map(|last| line(last, 300))
}
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_count_characters() {
        assert_eq!(head("ééé", 3), "ééé");
        assert_eq!(head("éééé", 3), "éé…");
        assert_eq!(line(" a\r\n b\u{1b}c ", 10), "a b c");
    }

    #[test]
    fn head_and_tail_stays_within_its_limit_and_marks_the_gap() {
        let cut = head_and_tail(&format!("start{}end", "語".repeat(5000)), 200);
        assert!(cut.starts_with("start") && cut.ends_with("end") && cut.contains("left out"));
        assert!(cut.chars().count() <= 200);
    }

    #[test]
    fn a_stream_keeps_both_ends() {
        let mut kept = HeadAndTail::new(8);
        kept.push(b"012345");
        assert_eq!(kept.text(), "012345");
        kept.push(b"6789abcdef");
        assert_eq!(kept.text(), "0123\n[… 8 bytes left out …]\ncdef");
    }

    #[test]
    fn no_cut_leaves_a_part_of_a_secret() {
        secrets::register("ZZZZ  ZZZZ-1");
        let text = format!("é ZZZZ  ZZZZ-1 ghp_{} ", "Z".repeat(30)).repeat(6);
        for limit in 48..160 {
            let mut stream = HeadAndTail::new(limit);
            stream.push(text.as_bytes());
            for cut in [head(&text, limit), line(&text, limit), head_and_tail(&text, limit), stream.text()] {
                assert!(!secrets::mask(&cut).contains('Z'), "{cut}");
            }
        }
    }
}
