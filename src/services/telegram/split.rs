//! Splits a text into messages that Telegram accepts.

/// In UTF-16 units.
pub const LONGEST_MESSAGE: usize = 4096;

/// Breaks after a line if it can, else after a word. Blank parts, which Telegram refuses, are left out.
pub fn parts(text: &str) -> Vec<&str> {
    let (mut parts, mut rest) = (Vec::new(), text);
    while !rest.is_empty() {
        let (part, after) = rest.split_at(end_of_part(rest));
        parts.extend(Some(part).filter(|part| !part.trim().is_empty()));
        rest = after;
    }
    parts
}

pub fn fits(text: &str) -> bool {
    text.encode_utf16().count() <= LONGEST_MESSAGE
}

fn end_of_part(text: &str) -> usize {
    let mut units = 0;
    let beyond = text.char_indices().find(|(_, c)| {
        units += c.len_utf16();
        units > LONGEST_MESSAGE
    });
    let Some((limit, _)) = beyond else { return text.len() };
    let after = |gap| text[..limit].rfind(gap).filter(|at| *at >= limit / 2).map(|at| at + 1);
    after('\n').or_else(|| after(' ')).unwrap_or(limit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_fit_and_lose_nothing() {
        for (text, count) in [
            ("a".repeat(4096), 1),
            ("a".repeat(4097), 2),
            ("😀".repeat(2048), 1),
            (format!("a{}", "😀".repeat(2048)), 2),
            ("yksi kaksi ä\n".repeat(1000), 4),
        ] {
            let parts = parts(&text);
            assert!(parts.iter().all(|part| fits(part)));
            assert_eq!((parts.len(), parts.concat()), (count, text.clone()));
        }
    }

    #[test]
    fn a_line_is_kept_whole_and_no_part_is_blank() {
        let line = format!("{}\n", "word ".repeat(600));
        assert_eq!(parts(&line.repeat(2)), [&line, &line]);
        assert_eq!(parts(&format!("a{}b", " ".repeat(9000))).len(), 2);
    }
}
