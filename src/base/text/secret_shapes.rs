//! Finds tokens, private keys and the passwords of URLs by their shape, in one pass.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};

#[derive(Clone, Copy)]
enum Shape {
    /// At least this many letters, digits and these marks follow.
    Token(usize, &'static str),
    AwsKeyId,
    /// Telegram's, in which the bot's id comes before the start.
    BotToken,
    WebToken,
    PrivateKey,
    Url,
}

use Shape::{AwsKeyId, BotToken, PrivateKey, Token, Url, WebToken};

const KEY_START: &str = "-----BEGIN ";
const KEY_END: &str = "-----END ";
/// A shorter run of base64 could be a word.
const KEY_LINE: usize = 24;
/// Room between two lines of a key, for a header, a line number or a file's name.
const KEY_GAP: usize = 160;

#[rustfmt::skip]
const SHAPES: [(&str, Shape); 32] = [
    ("sk-ant-", Token(16, "_-")), ("sk-proj-", Token(16, "_-")),
    ("ntn_", Token(30, "")), ("secret_", Token(30, "")), ("npm_", Token(30, "")),
    ("ghp_", Token(30, "")), ("gho_", Token(30, "")), ("ghu_", Token(30, "")), ("ghs_", Token(30, "")),
    ("ghr_", Token(30, "")), ("github_pat_", Token(30, "_")), ("glpat-", Token(20, "_-")),
    ("lin_api_", Token(30, "")), ("lin_oauth_", Token(30, "")),
    ("xoxa-", Token(10, "-")), ("xoxb-", Token(10, "-")), ("xoxp-", Token(10, "-")),
    ("xoxr-", Token(10, "-")), ("xoxs-", Token(10, "-")),
    ("AIza", Token(35, "_-")), ("sk_live_", Token(20, "")), ("rk_live_", Token(20, "")),
    ("AGE-SECRET-KEY-", Token(30, "")),
    ("hooks.slack.com/services/", Token(20, "/")), ("discord.com/api/webhooks/", Token(30, "/_-")),
    ("discordapp.com/api/webhooks/", Token(30, "/_-")),
    ("AKIA", AwsKeyId), ("ASIA", AwsKeyId), ("eyJ", WebToken), (KEY_START, PrivateKey), ("://", Url),
    (":AA", BotToken),
];
static STARTS: LazyLock<Option<AhoCorasick>> = LazyLock::new(|| {
    AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(SHAPES.map(|(start, _)| start)).ok()
});

/// In order and without overlap.
pub fn spans(text: &str) -> Vec<Range<usize>> {
    let mut spans: Vec<Range<usize>> = Vec::new();
    // A web token cannot start in the part of another that has been ruled out.
    let mut ruled_out = 0;
    for found in STARTS.iter().flat_map(|starts| starts.find_iter(text)) {
        let (start, after, shape) = (found.start(), found.end(), SHAPES[found.pattern()].1);
        let is_inside = spans.last().is_some_and(|last| start < last.end);
        if is_inside || !(matches!(shape, Url | PrivateKey | BotToken) || starts_a_word(&text[..start])) {
            continue;
        }
        let rest = &text[after..];
        let length = match shape {
            Token(shortest, marks) => Some(run(rest, marks)).filter(|length| *length >= shortest),
            AwsKeyId => {
                let is_part = |byte: &u8| byte.is_ascii_uppercase() || byte.is_ascii_digit();
                rest.as_bytes().get(..16).filter(|id| id.iter().all(is_part)).map(<[u8]>::len)
            }
            BotToken => {
                let has_id = text[..start].bytes().rev().take(5).filter(u8::is_ascii_digit).count() == 5;
                has_id.then(|| run(rest, "_-")).filter(|length| *length >= 30)
            }
            WebToken if start < ruled_out => None,
            WebToken => {
                ruled_out = after + run(rest, "_-");
                web_token(rest)
            }
            PrivateKey => private_key(rest),
            Url => {
                spans.extend(password(rest).map(|span| after + span.start..after + span.end));
                None
            }
        };
        spans.extend(length.map(|length| start..after + length));
    }
    spans
}

/// An escape such as `\n`, or a terminal's colour code, also ends the word before.
fn starts_a_word(before: &str) -> bool {
    let is_colour =
        |code: &str| code.trim_end_matches(|c: char| c.is_ascii_digit() || c == ';').ends_with('[');
    !before.ends_with(|c: char| c.is_ascii_alphanumeric())
        || ["\\n", "\\r", "\\t"].iter().any(|escape| before.ends_with(escape))
        || before.strip_suffix(['m', 'K']).is_some_and(is_colour)
}

fn run(text: &str, marks: &str) -> usize {
    text.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || marks.as_bytes().contains(byte)).count()
}

fn web_token(text: &str) -> Option<usize> {
    let mut rest = text;
    for (start, shortest) in [("", 8), (".eyJ", 8), (".", 16)] {
        rest = rest.strip_prefix(start)?;
        rest = &rest[Some(run(rest, "_-")).filter(|length| *length >= shortest)?..];
    }
    Some(text.len() - rest.len())
}

/// In what follows `://`.
fn password(text: &str) -> Option<Range<usize>> {
    let end = text.find(|c: char| c.is_whitespace() || matches!(c, '/' | '"' | '\\')).unwrap_or(text.len());
    let at = text[..end].rfind('@')?;
    let start = text[..at].find(':')? + 1;
    (start < at).then_some(start..at)
}

/// The length of `RSA PRIVATE KEY-----` and the like.
fn key_label(text: &str) -> Option<usize> {
    let (label, rest) = text.split_at(run(text, " "));
    (label.contains("PRIVATE KEY") && rest.starts_with("-----")).then_some(label.len() + 5)
}

pub fn opens_key(line: &str) -> bool {
    line.rsplit_once(KEY_START).is_some_and(|(_, rest)| key_label(rest).is_some() && !rest.contains(KEY_END))
}

pub fn is_key(span: &str) -> bool {
    span.starts_with(KEY_START)
}

/// The long runs of base64.
pub fn key_lines(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut at = 0;
    let runs = text.as_bytes().split(|byte| !byte.is_ascii_alphanumeric() && !b"+/=".contains(byte));
    let spans = runs.map(move |run| {
        let start = at;
        at += run.len() + 1;
        // The `n` of an escaped line end is not a part of the key.
        start + usize::from(run.starts_with(b"n") && text[..start].ends_with('\\'))..start + run.len()
    });
    spans.filter(|span| span.len() >= KEY_LINE)
}

/// Through its last line, also where a tool has numbered the lines or left the end out.
fn private_key(text: &str) -> Option<usize> {
    let label = key_label(text)?;
    let (body, after) = text[label..].split_at(text[label..].find("-----").unwrap_or(text.len() - label));
    let mut end = 0;
    for line in key_lines(body) {
        if line.start - end > KEY_GAP {
            break;
        }
        end = line.end;
    }
    let closing = after.strip_prefix(KEY_END).and_then(key_label).filter(|_| body.len() - end <= KEY_GAP);
    let rest = closing.map(|closing| body.len() + KEY_END.len() + closing);
    Some(label + rest.unwrap_or_else(|| end + run(&body[end..], "+/= \r\n")))
}

#[cfg(test)]
mod tests {
    use crate::base::text::secrets::mask;

    #[test]
    fn a_bot_token_is_masked_in_a_url() {
        let secret = format!(":AA{}", "b-9_Z".repeat(7));
        assert_eq!(mask(&format!("/bot1234567{secret}/getMe")), "/bot1234567[masked]/getMe");
        let other = format!("sha256{secret} 1234567:AAB");
        assert_eq!(mask(&other), other);
    }

    #[test]
    fn a_key_is_masked_however_a_tool_shows_it() {
        let line = "Ab1+".repeat(16);
        let lines = ["-----BEGIN RSA PRIVATE KEY-----", "Proc-Type: 4,ENCRYPTED", &line, &line, "Zz=="];
        for gap in ["\n", "\\n", "\n  12→", "\n> ", "\nid_rsa:3:"] {
            let key = format!("{}{gap}-----END RSA PRIVATE KEY-----", lines.join(gap));
            assert_eq!(mask(&format!("a {key} b")), "a [masked] b");
            assert!(!mask(&lines.join(gap)).contains("Ab1"), "{gap}");
        }
    }

    #[test]
    fn a_password_may_hold_an_at_sign_and_lack_a_user() {
        assert_eq!(mask("redis://:p@ss@db/0"), "redis://:[masked]@db/0");
    }

    #[test]
    fn text_that_only_starts_like_a_secret_is_read_once() {
        for start in ["eyJ-", "://a:", "-----BEGIN ", "sk-ant-.", "[1;1mAKIA"] {
            let text = start.repeat(60_000);
            assert!(mask(&text) == text, "{start}");
        }
    }
}
