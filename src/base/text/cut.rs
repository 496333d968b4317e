//! Shortening text without splitting a character.

use std::collections::VecDeque;

/// At most `limit` characters, ending in an ellipsis when some were dropped.
pub fn head(text: &str, limit: usize) -> String {
    if text.chars().nth(limit).is_none() {
        return text.to_string();
    }
    text.chars().take(limit.saturating_sub(1)).chain(['…']).collect()
}

/// One line of at most `limit` characters.
pub fn line(text: &str, limit: usize) -> String {
    let mut line = String::new();
    for word in text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty()) {
        if line.len() > limit.saturating_mul(4) {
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
    let start: String = text.chars().take(half).collect();
    let end: String = text.chars().skip(length - half).collect();
    format!("{start}\n[… {} characters left out …]\n{end}", length - 2 * half)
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
        let (first, rest) = bytes.split_at(bytes.len().min(self.half - self.head.len()));
        self.head.extend_from_slice(first);
        self.tail.extend(rest);
        let excess = self.tail.len().saturating_sub(self.half);
        self.tail.drain(..excess);
        self.dropped += excess as u64;
    }

    pub fn text(&self) -> String {
        let mut bytes = self.head.clone();
        if self.dropped > 0 {
            bytes.extend(format!("\n[… {} bytes left out …]\n", self.dropped).bytes());
        }
        bytes.extend(&self.tail);
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

/// The last line that is not blank, shortened for an error message.
pub fn last_line(text: &str) -> Option<String> {
    text.lines().rfind(|last| !last.trim().is_empty()).map(|last| line(last, 300))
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
}
