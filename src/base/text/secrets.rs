//! Masks the secrets that the worker knows of, and text that has a token's shape.

use std::borrow::Cow;
use std::sync::LazyLock;

use parking_lot::RwLock;
use regex_lite::Regex;

const MASK: &str = "[masked]";
/// Masking a shorter value would hide ordinary words too.
const SHORTEST: usize = 8;

/// Longest first, so that a secret which contains another is masked whole.
static KNOWN: RwLock<Vec<String>> = RwLock::new(Vec::new());

/// What each shape starts with or contains; a plain search for these spares most text the regex.
const HINTS: [&str; 20] = [
    "k_live_",
    "ASIA",
    "AIza",
    ".eyJ",
    "hooks.slack.com",
    "sk-",
    "ntn_",
    "secret_",
    "ghp_",
    "gho_",
    "ghs_",
    "ghu_",
    "ghr_",
    "github_pat_",
    "glpat-",
    "xox",
    "AKIA",
    "npm_",
    "PRIVATE KEY",
    "://",
];
static SHAPES: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(concat!(
        r"(^|[^A-Za-z0-9]|\\[nrt]|\[[0-9;]*m)(?:sk-(?:ant|proj)-[A-Za-z0-9_-]{16,}|(?:ntn|secret|npm)_[A-Za-z0-9]{30,}",
        r"|gh[pousr]_[A-Za-z0-9]{30,}|github_pat_[A-Za-z0-9_]{30,}|glpat-[A-Za-z0-9_-]{20,}",
        r"|xox[abprs]-[A-Za-z0-9-]{10,}|(?:AKIA|ASIA)[0-9A-Z]{16}|AIza[A-Za-z0-9_-]{35}",
        r"|[sr]k_live_[A-Za-z0-9]{20,}|eyJ[A-Za-z0-9_-]{8,}\.eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{16,}",
        r"|hooks\.slack\.com/services/[A-Za-z0-9/]{20,}",
        r"|-----BEGIN [A-Z ]*PRIVATE KEY-----(?:[A-Za-z0-9+/=\s]|\\[nr])*(?:-----END [A-Z ]*PRIVATE KEY-----)?)",
        r#"|(://[^/\s:@"\\]+:)[^/\s@"\\]+(@)"#
    ))
    .ok()
});

pub fn register(secret: &str) {
    let secret = secret.trim();
    if secret.len() < SHORTEST {
        return;
    }
    // Stored streams hold it as JSON.
    let quoted = serde_json::Value::from(secret).to_string();
    let mut known = KNOWN.write();
    for form in [secret, &quoted[1..quoted.len() - 1]] {
        if !known.iter().any(|other| other == form) {
            known.push(form.to_string());
        }
    }
    known.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
}

pub fn mask(text: &str) -> String {
    let mut text = Cow::Borrowed(text);
    for secret in KNOWN.read().iter() {
        if text.contains(secret.as_str()) {
            text = Cow::Owned(text.replace(secret.as_str(), MASK));
        }
    }
    let has_hint = HINTS.iter().any(|hint| text.contains(hint) && (*hint != "://" || text.contains('@')));
    match has_hint.then(|| SHAPES.as_ref()).flatten() {
        Some(shapes) => shapes.replace_all(&text, format!("${{1}}${{2}}{MASK}${{3}}")).into_owned(),
        None => text.into_owned(),
    }
}

/// How much of a growing text can be masked now, because no secret reaches past it.
pub fn maskable_length(text: &str) -> usize {
    let words = &text[..text.rfind([' ', '\n']).map_or(0, |gap| gap + 1)];
    let ends_inside =
        |secret: &String| secret.match_indices([' ', '\n']).any(|(gap, _)| words.ends_with(&secret[..=gap]));
    let is_open = words.contains("-----BEGIN") || KNOWN.read().iter().any(ends_inside);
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
}
