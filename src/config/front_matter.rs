//! Finds the YAML in a Markdown file.

use std::ops::Range;

#[derive(Debug, PartialEq)]
pub struct Block {
    /// Byte ranges of the text, so that a caller can change one value and keep the rest.
    pub yaml: Range<usize>,
    pub rest: Range<usize>,
    /// The line on which the YAML starts, from 1.
    pub line: usize,
}

/// Each line with its ending, and its offset. `\n`, `\r\n` and a lone `\r` all end a line.
pub fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        let rest = text.get(offset..).filter(|rest| !rest.is_empty())?;
        let ending = |at: usize| at + if rest[at..].starts_with("\r\n") { 2 } else { 1 };
        let length = rest.find(['\n', '\r']).map_or(rest.len(), ending);
        offset += length;
        Some((offset - length, &rest[..length]))
    })
}

/// The block between two `---` lines at the top. Blank lines may come first.
pub fn front_matter(text: &str) -> Option<Block> {
    let opening = lines(text).position(|(_, line)| !line.trim().is_empty())?;
    let is_rule = |line: &str| line.len() >= 3 && line.bytes().all(|byte| byte == b'-');
    lines(text).nth(opening).filter(|(_, line)| is_rule(line.trim()))?;
    block_after(text, opening, |line| is_rule(line.trim_end()) || line.trim_end() == "...")
        .or_else(|| block_after(text, opening, |line| is_rule(line.trim())))
}

pub fn first_yaml_fence(text: &str) -> Option<Block> {
    let is_fence = |line: &str| line.trim().starts_with("```") || line.trim().starts_with("~~~");
    let opening = lines(text).position(|(_, line)| {
        let language = line.trim().trim_start_matches(['`', '~']).split_whitespace().next();
        is_fence(line) && language.is_some_and(|word| ["yaml", "yml"].contains(&word.to_lowercase().as_str()))
    })?;
    block_after(text, opening, is_fence)
}

fn block_after(text: &str, opening: usize, closes: impl Fn(&str) -> bool) -> Option<Block> {
    let mut lines = lines(text).skip(opening);
    let start = lines.next().map(|(offset, line)| offset + line.len())?;
    let (end, closing) = lines.find(|(_, line)| closes(line))?;
    Some(Block { yaml: start..end, rest: end + closing.len()..text.len(), line: opening + 2 })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn front_matter_is_found_with_any_line_ending() {
        for ending in ["\n", "\r\n", "\r"] {
            let text = ["", "--- ", "a: 1", "---", "body"].join(ending);
            let block = front_matter(&text).unwrap();
            assert_eq!((text[block.yaml].trim(), &text[block.rest], block.line), ("a: 1", "body", 3));
        }
        assert_eq!(front_matter("prose\n---\na: 1\n---\n"), None);
    }

    #[test]
    fn the_first_yaml_fence_is_taken() {
        let text = "```sh\nls\n```\n``` YAML\na: 1\n```\n```yaml\nb: 2\n```\n";
        assert_eq!(&text[first_yaml_fence(text).unwrap().yaml], "a: 1\n");
    }
}
