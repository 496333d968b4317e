//! Text for commits and pull requests, where a forge would act on references, mentions and markup.

use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

use super::fence;

/// It is invisible, and ends the pattern that a forge looks for.
const WORD_JOINER: char = '\u{2060}';

/// The joiner goes between the two groups of a match.
const PATTERNS: [&str; 7] = [
    r"([#!])(\d)",
    r"(?i)(\bGH-)(\d)",
    r"(?i)(\b(?:clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)|reopen(?:s|ed)?))(:?\s+\S*/\d)",
    r"(\B@)(\w)",
    r"(<)([a-zA-Z!/?])",
    r"(\])([(:])",
    r"(&)(#|\w+;)",
];

/// It reads the same, but closes no issue, mentions nobody, and holds no HTML, image or hidden link.
pub fn inert(text: &str) -> String {
    static COMPILED: LazyLock<Vec<Regex>> =
        LazyLock::new(|| PATTERNS.iter().filter_map(|pattern| Regex::new(pattern).ok()).collect());
    COMPILED.iter().fold(fence::masked(text), |text, pattern| {
        pattern
            .replace_all(&text, |found: &Captures| format!("{}{WORD_JOINER}{}", &found[1], &found[2]))
            .into()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_forge_acts_on_is_broken_and_the_rest_stays() {
        let active =
            ["Closes #1", "fixes a/b#12", "!3", "gh-4", "Fixed: https://h/a/b/issues/5", "@acme/team"];
        for text in active.into_iter().chain(["<img src=x>", "![a](b)", "&#64;x", "&num;1"]) {
            assert!(inert(text).contains(WORD_JOINER), "{text}");
            assert_eq!(inert(text).replace(WORD_JOINER, ""), text);
        }
        let plain = "Fix the greeting in C#, for a@example.com: 1 < 2 & https://h/a/b/pull/5";
        assert_eq!(inert(plain), plain);
    }
}
