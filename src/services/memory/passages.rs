//! Splits Markdown into pieces that can be quoted alone.

use crate::base::text::cut;

/// In characters.
const LONGEST: usize = 900;
/// A section shorter than this goes on into the next.
const SHORTEST: usize = 250;

#[derive(Debug, Default, PartialEq)]
pub struct Passage {
    /// The heading that its start stands under.
    pub heading: String,
    pub text: String,
}

/// At least one, so that a document with only a title is found.
pub fn split(markdown: &str) -> Vec<Passage> {
    let mut passages: Vec<Passage> = Vec::new();
    let (mut heading, mut length, mut in_code) = (String::new(), 0, false);
    for line in markdown.trim_start_matches('\u{feff}').trim().lines().map(str::trim_end) {
        in_code ^= line.trim_start().starts_with("```");
        let title =
            line.trim_start_matches('#').strip_prefix(' ').filter(|_| line.starts_with('#') && !in_code);
        if let Some(title) = title {
            heading = cut::line(title, 120);
        }
        let is_break =
            (title.is_some() && length >= SHORTEST) || (line.is_empty() && length >= LONGEST * 2 / 3);
        for (index, piece) in pieces(line).into_iter().enumerate() {
            let size = piece.chars().count() + 1;
            if passages.is_empty() || (is_break && index == 0) || length + size > LONGEST + 1 {
                passages.push(Passage { heading: heading.clone(), text: String::new() });
                length = 0;
                if title.is_some() && size <= 120 {
                    continue;
                }
            }
            passages.last_mut().into_iter().for_each(|passage| passage.text.extend([piece, "\n"]));
            length += size;
        }
    }
    passages.iter_mut().for_each(|passage| passage.text = passage.text.trim_matches('\n').to_string());
    if passages.iter().all(|passage| passage.text.is_empty()) {
        return vec![Passage { heading, text: String::new() }];
    }
    passages.retain(|passage| !passage.text.is_empty());
    passages
}

/// A long line is cut after a sentence, else between words, else anywhere.
fn pieces(mut line: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    while let Some((limit, _)) = line.char_indices().nth(LONGEST) {
        let after =
            |mark: &str| line[..limit].rfind(mark).map(|at| at + mark.len()).filter(|&at| at > limit / 2);
        let (piece, rest) = line.split_at([". ", "。", " "].into_iter().find_map(after).unwrap_or(limit));
        pieces.push(piece);
        line = rest;
    }
    pieces.push(line);
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sections_part_and_long_lines_lose_nothing() {
        let passages = split(&format!("# One\r\n{}\r\n## Two\r\n```\r\n# code\r\n```", "語".repeat(2100)));
        assert!(passages.iter().all(|passage| passage.text.chars().count() <= LONGEST));
        assert_eq!(passages.iter().map(|passage| passage.text.matches('語').count()).sum::<usize>(), 2100);
        assert_eq!(
            passages.last(),
            Some(&Passage { heading: "Two".into(), text: "```\n# code\n```".into() })
        );
        assert_eq!(split(""), [Passage::default()]);
    }
}
