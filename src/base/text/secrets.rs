//! Masks the secrets that the worker knows of, and text that has a secret's shape.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use parking_lot::RwLock;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::secret_shapes;

pub const MASK: &str = "[masked]";
/// In bytes. A longer value is known in pieces, so this much text around a cut shows whether it splits a secret.
pub const LONGEST: usize = 8 << 10;
const SHORTEST: usize = 6;
/// Masking these would hide ordinary words.
const PLACEHOLDERS: &str = "password changeme change-me change_me postgres localhost undefined placeholder \
    disabled required optional development production";
const ESCAPED_IN_URLS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

struct Known {
    forms: BTreeSet<String>,
    /// Built at the first search after a change.
    searcher: OnceLock<Option<Arc<AhoCorasick>>>,
}

static KNOWN: RwLock<Known> = RwLock::new(Known { forms: BTreeSet::new(), searcher: OnceLock::new() });

/// False for a value that is too short to tell from ordinary text, and for one that only stands for a secret.
pub fn is_plausible(value: &str) -> bool {
    let is_mixed = value.contains(char::is_alphabetic) && value.contains(|c: char| c.is_ascii_digit());
    let is_enclosed = |(open, close)| value.starts_with(open) && value.ends_with(close);
    let is_variable = |name: &str| name.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
    value.len() >= if is_mixed { SHORTEST } else { 8 }
        && !PLACEHOLDERS.split(' ').any(|word| value.eq_ignore_ascii_case(word))
        && ![("${", "}"), ("$(", ")"), ("{", "}"), ("<", ">"), ("%(", ")s")].into_iter().any(is_enclosed)
        && !value.strip_prefix('$').is_some_and(is_variable)
        && !value.bytes().all(|byte| matches!(byte, b'x' | b'X' | b'*' | b'.'))
        && !MASK.contains(value)
}

/// From now on it is masked: as it is, inside JSON, in a URL, and with its white space joined.
pub fn register(secret: &str) {
    let secret = secret.trim();
    if secret.len() > LONGEST / 4 {
        let (first, second) = secret.split_at(secret.floor_char_boundary(secret.len() / 2));
        return [first, second].into_iter().for_each(register);
    } else if !is_plausible(secret) {
        return;
    }
    let quoted = Value::from(secret).to_string();
    let forms = [
        secret.to_string(),
        quoted[1..quoted.len() - 1].to_string(),
        utf8_percent_encode(secret, ESCAPED_IN_URLS).to_string(),
        secret.split_whitespace().collect::<Vec<_>>().join(" "),
    ];
    let mut known = KNOWN.write();
    for form in forms.into_iter().filter(|form| form.len() >= SHORTEST) {
        if known.forms.insert(form) {
            known.searcher = OnceLock::new();
        }
    }
}

/// Where the registered secrets are, in order. Those that overlap make one span.
pub fn known_spans(text: &str) -> Vec<Range<usize>> {
    let searcher = {
        let known = KNOWN.read();
        // The default kind is faster, but takes hundreds of bytes for each byte of a secret.
        let build = || AhoCorasick::builder().kind(Some(AhoCorasickKind::ContiguousNFA)).build(&known.forms);
        known.searcher.get_or_init(|| build().ok().map(Arc::new)).clone()
    };
    let mut spans: Vec<Range<usize>> = Vec::new();
    // Matches come in the order of their ends.
    for found in searcher.iter().flat_map(|searcher| searcher.find_overlapping_iter(text)) {
        let mut span = found.range();
        while let Some(last) = spans.pop_if(|last| last.end > span.start) {
            span.start = span.start.min(last.start);
        }
        spans.push(span);
    }
    spans
}

/// Where all secrets are, in order and without overlap.
pub fn spans(text: &str) -> Vec<Range<usize>> {
    let mut spans = known_spans(text);
    spans.extend(secret_shapes::spans(text));
    spans.sort_by_key(|span| span.start);
    spans.dedup_by(|next, last| {
        let overlaps = next.start < last.end;
        if overlaps {
            last.end = last.end.max(next.end);
        }
        overlaps
    });
    spans
}

pub fn mask(text: &str) -> String {
    mask_spans(text, spans(text))
}

pub fn mask_spans(text: &str, spans: Vec<Range<usize>>) -> String {
    let (mut masked, mut done) = (String::with_capacity(text.len()), 0);
    for span in spans {
        masked.extend([&text[done..span.start], MASK]);
        done = span.end;
    }
    masked + &text[done..]
}

/// Masks each string of a JSON text by what it says, however it is escaped. The text stays JSON.
pub fn mask_json(json: &str) -> String {
    let (mut masked, mut done, mut open) = (String::with_capacity(json.len()), 0, None);
    let mut bytes = json.bytes().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match (byte, open) {
            (b'\\', _) => drop(bytes.next()),
            (b'"', None) => open = Some(at),
            (b'"', Some(start)) => {
                open = None;
                if let Some(literal) = masked_literal(&json[start..=at]) {
                    masked.extend([&json[done..start], &literal]);
                    done = at + 1;
                }
            }
            _ => {}
        }
    }
    masked + &json[done..]
}

/// `None` if it holds no secret.
fn masked_literal(literal: &str) -> Option<String> {
    let typed = literal.get(1..literal.len() - 1).filter(|typed| typed.len() >= SHORTEST)?;
    let unescaped = typed.contains('\\').then(|| serde_json::from_str::<String>(literal).ok()).flatten();
    let text = unescaped.as_deref().unwrap_or(typed);
    let found = spans(text);
    (!found.is_empty()).then(|| Value::from(mask_spans(text, found)).to_string())
}

pub fn mask_strings(value: &mut Value) {
    match value {
        Value::String(text) => *text = mask(text),
        Value::Array(items) => items.iter_mut().for_each(mask_strings),
        Value::Object(fields) => fields.values_mut().for_each(mask_strings),
        _ => {}
    }
}

/// How much of a growing text can be masked now, because no secret reaches past it.
pub fn maskable_length(text: &str) -> usize {
    let words = &text[..text.rfind([' ', '\n']).map_or(0, |gap| gap + 1)];
    let ends_inside =
        |secret: &String| secret.match_indices([' ', '\n']).any(|(gap, _)| words.ends_with(&secret[..=gap]));
    let is_closed = |block: &str| block.split_once("-----END ").is_some_and(|(_, end)| end.contains("-----"));
    let is_in_key = words.contains("-----BEGIN") && !words.rsplit("-----BEGIN").next().is_some_and(is_closed);
    let is_open = words.is_empty() || is_in_key || KNOWN.read().forms.iter().any(ends_inside);
    if is_open { 0 } else { words.len() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_values_are_masked_plain_and_inside_json() {
        register("pass\"word-123");
        assert_eq!(mask(r#"a pass"word-123 b "pass\"word-123""#), r#"a [masked] b "[masked]""#);
    }

    #[test]
    fn token_shapes_are_masked_and_ordinary_text_is_not() {
        let token = format!("ghp_{}", "a1".repeat(18));
        assert_eq!(mask(&format!("x={token}\\n{token}")), "x=[masked]\\n[masked]");
        assert_eq!(mask("postgres://me:hunter2@db/x"), "postgres://me:[masked]@db/x");
        let tail = "A1".repeat(18);
        for start in ["sk_live_", "eyJhbGciOiJI.eyJzdWIiOiIx.", "hooks.slack.com/services/T0/"] {
            assert_eq!(mask(&format!("\u{1b}[1m{start}{tail}.")), "\u{1b}[1m[masked].");
        }
        let plain = "task-ant-colony secret_santa https://a.example:8080/@me";
        assert_eq!(mask(plain), plain);
    }

    #[test]
    fn overlapping_secrets_leave_no_part() {
        ["first-half-9", "half-9-second"].into_iter().for_each(register);
        assert_eq!(mask("a first-half-9-second b"), "a [masked] b");
    }

    #[test]
    fn json_is_masked_by_what_it_says_and_stays_json() {
        ["größe-77", "4815162342"].into_iter().for_each(register);
        let json = r#"{"a":"gr\u00f6\u00dfe-77\n","n":4815162342}"#;
        assert_eq!(mask_json(json), r#"{"a":"[masked]\n","n":4815162342}"#);
    }
}
