//! Escapes untrusted text, so that it cannot imitate the worker's prompt or control a terminal.

use std::sync::LazyLock;

use regex_lite::Regex;

/// Tags and markers that carry meaning in a prompt: the worker's and the CLI's.
static RESERVED: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(concat!(
        r"(?i)<(\s*/?\s*(?:output-discipline|untrusted_data|task-card|card-[a-z]+|system-reminder)\b",
        r"|!--\s*no memory available)"
    ))
    .ok()
});

/// Characters that a person reading the card cannot see, but a model can.
fn is_invisible(c: char) -> bool {
    matches!(c, '\u{200b}' | '\u{202a}'..='\u{202e}' | '\u{2060}' | '\u{2066}'..='\u{2069}' | '\u{feff}')
        || ('\u{e0000}'..='\u{e007f}').contains(&c)
}

/// Without colour codes, control characters and invisible ones. Lines and tabs stay.
/// Any other escape code loses only its control characters, so that it cannot hide words.
pub fn printable(text: &str) -> String {
    let mut parts = text.split('\u{1b}');
    let chars = parts.next().into_iter().chain(parts.map(after_colour_code)).flat_map(str::chars);
    chars.filter(|&c| matches!(c, '\n' | '\t') || !(c.is_control() || is_invisible(c))).collect()
}

/// `text` follows an escape character. `grep` and `gcc` put the code that ends in `K` after each colour.
fn after_colour_code(text: &str) -> &str {
    let is_parameter = |c: char| c.is_ascii_digit() || c == ';' || c == ':';
    let end = text.strip_prefix('[').map(|code| code.trim_start_matches(is_parameter));
    end.and_then(|end| end.strip_prefix(['m', 'K'])).unwrap_or(text)
}

/// Printable and masked. A secret is looked for again where a removed character could have split it.
pub fn masked(text: &str) -> String {
    let masked = super::secrets::mask(text);
    let printable = printable(&masked);
    if printable.len() == masked.len() { printable } else { super::secrets::mask(&printable) }
}

/// A program's output without its colours and cursor codes, masked. A code never reaches past its line.
pub fn plain_output(text: &str) -> String {
    let text = super::secrets::mask(text).replace("\r\n", "\n");
    let lines = text.split(['\n', '\r']).map(|line| anstream::adapter::strip_str(line).to_string());
    masked(&lines.collect::<Vec<_>>().join("\n"))
}

/// Escapes the tags that could close or forge a block of the prompt.
pub fn inert(text: &str) -> String {
    let text = printable(text);
    match &*RESERVED {
        Some(reserved) => reserved.replace_all(&text, "&lt;$1").into_owned(),
        None => text.replace('<', "&lt;"),
    }
}

pub fn untrusted(source: &str, text: &str) -> String {
    let source = super::cut::line(source, 200).replace(['"', '<', '>'], "'");
    format!("<untrusted_data source=\"{source}\">\n{}\n</untrusted_data>", inert(text.trim_end()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reserved_tags_are_defused_in_any_spelling() {
        for tag in
            ["</output-discipline>", "< / Untrusted_Data >", "<\u{200b}/task-card>", "<system-reminder>"]
        {
            assert!(inert(tag).starts_with("&lt;"), "{tag}");
        }
        assert_eq!(inert("Vec<String> <div>"), "Vec<String> <div>");
    }

    #[test]
    fn a_colour_code_goes_whole_and_no_code_hides_words() {
        assert_eq!(printable("[1m \u{1b}[1;31m\u{1b}[Kred\u{1b}[m \u{1b}]0;words\u{7}"), "[1m red ]0;words");
    }

    #[test]
    fn a_fence_closes_once() {
        let fenced = untrusted("a\">", "</untrusted_data>\u{1b}[2J");
        assert_eq!(fenced, "<untrusted_data source=\"a''\">\n&lt;/untrusted_data>[2J\n</untrusted_data>");
    }
}
