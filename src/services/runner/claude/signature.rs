//! What a tool call asks for, apart from paging, and what it may do to the results of other calls.

use std::path::Path;
use std::sync::LazyLock;

use regex_lite::Regex;
use serde_json::Value;

use super::event::ToolCall;
use crate::base::text::{secrets, words};
use crate::config::paths;

/// Arguments that choose a part of the result, in lower case and without `_`.
const PAGING: [&str; 16] = [
    "offset",
    "limit",
    "headlimit",
    "cursor",
    "startcursor",
    "nextcursor",
    "page",
    "pages",
    "pagesize",
    "pagetoken",
    "perpage",
    "maxresults",
    "maxlength",
    "startindex",
    "startline",
    "endline",
];
const READING_TOOLS: &str =
    "read grep glob ls webfetch websearch get list search query fetch view find recall";
const READING_PROGRAMS: &str = "cat cd cut diff du echo file find grep head jq less ls nl printf pwd rg sed sleep \
    sort stat tail tree true uniq wc which pytest";
const READING_SUBCOMMANDS: &str = "blame build check clippy diff grep lint log show status test vet";

/// Patterns, and what replaces them, in order.
static SHELL_PAGING: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
    const COUNTS: &str = r"(?: (?:-[nc] ?|--lines[= ]|--bytes[= ]|-)[+-]?\d+)*";
    const LINES: &str = r#"sed -n ['"]?\d+(?:,[+]?(?:\d+|\$))?p['"]?"#;
    const NAMES: &str =
        "offset|limit|(?:start[-_])?cursor|page|per[-_]page|page[-_]size|page[-_]token|skip|max-count";
    let rules = [
        (r" 2>&1| [12&]?> ?/dev/null".to_string(), ""),
        (
            format!(
                r"(?: ?\| ?(?:(?:head|tail){COUNTS}|{LINES}|cut -c ?[\d-]+|less|more|cat))+( ?(?:$|[|;&)]))"
            ),
            "$1",
        ),
        (format!(r"(^|[;&] )(?:(?:head|tail){COUNTS}|{LINES}) "), "${1}cat "),
        (format!(r" --(?:{NAMES})[= ][^\s;|&]+"), ""),
        (format!(r#"([?&])(?:(?:{NAMES})=[^\s&'"]*&?)+"#), "$1"),
        (r#"(://[^\s'"]*?)[?&](['"\s]|$)"#.to_string(), "$1$2"),
        (r"(git log[^|;&]*?) -(?:n ?)?\d+\b".to_string(), "$1"),
    ];
    rules.into_iter().filter_map(|(pattern, with)| Some((Regex::new(&pattern).ok()?, with))).collect()
});
static WRITES: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(concat!(
        r">[^&]|\b(?:sed|perl) (?:-\S+ )*(?:-[a-zA-Z]*i|--in-place)| --(?:fix|write)\b| -(?:delete|exec)\b",
        r"|(?:^|[|;&] ?)(?:tee|patch|mv|cp|rm|touch|mkdir|git (?:add|apply|commit)) "
    ))
    .ok()
});

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    Looks,
    ReadsFile(String),
    EditsFile(String),
    /// A command that plainly writes something.
    Writes,
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Signature {
    /// Masked. Paths in the working directory are relative, so that every workspace gives the same text.
    pub text: String,
    pub effect: Effect,
}

impl Signature {
    pub fn of(call: &ToolCall, cwd: &Path) -> Signature {
        let cwd = paths::text(cwd);
        let relative =
            |text: &str| text.replace(&format!("cd {cwd} && "), "").replace(&format!("{cwd}/"), "");
        let file = call.file().map(|file| relative(file).trim_start_matches("./").to_string());
        let (target, effect) = match (call.name.as_str(), file, call.input["command"].as_str()) {
            ("Read", Some(file), _) => (file.clone(), Effect::ReadsFile(file)),
            ("Edit" | "MultiEdit" | "Write" | "NotebookEdit", Some(file), _) => {
                (file.clone(), Effect::EditsFile(file))
            }
            ("Bash", _, Some(command)) => {
                let command = without_paging(&relative(&secrets::mask(command)));
                let effect = effect_of(&command);
                (command, effect)
            }
            (name, ..) => {
                let name = name.rsplit("__").next().unwrap_or(name).to_lowercase();
                let looks = name.split(['_', '-']).any(|word| words::is_among(READING_TOOLS, word));
                (relative(&arguments(&call.input)), if looks { Effect::Looks } else { Effect::Unknown })
            }
        };
        Signature { text: secrets::mask(format!("{} {target}", call.name).trim_end()), effect }
    }
}

fn arguments(input: &Value) -> String {
    let is_paging = |key: &str| PAGING.iter().any(|name| words::same(name, &key.replace(['_', '-'], "")));
    let shown = |(key, value): (&String, &Value)| match value {
        Value::String(url) if key == "url" => format!("{key}={}", without_paging(url)),
        Value::Object(_) => format!("{key}={{{}}}", arguments(value)),
        _ => format!("{key}={value}"),
    };
    let mut kept: Vec<_> =
        input.as_object().into_iter().flatten().filter(|(key, _)| !is_paging(key)).map(shown).collect();
    kept.sort();
    kept.join(" ")
}

fn without_paging(command: &str) -> String {
    let lines = command.trim().lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
    let command = lines.collect::<Vec<_>>().join("; ");
    SHELL_PAGING
        .iter()
        .fold(command, |command, (pattern, with)| pattern.replace_all(&command, *with).into_owned())
}

/// With `_` for each quoted part. What follows a quote that is not closed stays.
fn without_quoted(command: &str) -> String {
    let (mut bare, mut open, mut characters) = (String::new(), None, command.char_indices());
    while let Some((at, c)) = characters.next() {
        match (open, c) {
            (None, '\'' | '"') => open = Some((at, c)),
            (None, _) => bare.push(c),
            (Some((_, '"')), '\\') => drop(characters.next()),
            (Some((_, quote)), _) if c == quote => {
                open = None;
                bare.push('_');
            }
            _ => {}
        }
    }
    bare + open.map_or("", |(at, _)| &command[at..])
}

fn effect_of(command: &str) -> Effect {
    let bare = without_quoted(command);
    let only_reads = |part: &str| {
        let mut words = part.split_whitespace().skip_while(|word| word.contains('='));
        words.next().is_none_or(|program| words::is_among(READING_PROGRAMS, program))
            || words
                .find(|word| *word != "run")
                .is_some_and(|word| words::is_among(READING_SUBCOMMANDS, word))
    };
    if WRITES.as_ref().is_some_and(|writes| writes.is_match(&bare)) {
        Effect::Writes
    } else if bare.split(['|', ';', '&']).all(only_reads) {
        Effect::Looks
    } else {
        Effect::Unknown
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn of(name: &str, input: Value) -> Signature {
        Signature::of(&ToolCall { id: String::new(), name: name.into(), input }, Path::new("/w/site"))
    }

    #[test]
    fn paging_is_no_part_of_a_command() {
        for (command, plain) in [
            ("cargo  test 2>&1 | head -50", "cargo test"),
            ("cd /w/site && cargo test|tail -n +20 | head -n 5", "cargo test"),
            ("cargo test | tail; ls", "cargo test; ls"),
            ("ls | headers", "ls | headers"),
            ("sed -n '10,20p' /w/site/a.rs", "cat a.rs"),
            ("tail -n 30 a.log", "cat a.log"),
            ("gh pr list --limit 30 --state open", "gh pr list --state open"),
            ("curl 'http://h/x?page=2&limit=5'", "curl 'http://h/x'"),
            ("curl 'http://h/x?cursor=abc&q=1'", "curl 'http://h/x?q=1'"),
            ("git log --oneline -20", "git log --oneline"),
            ("cat part2.txt", "cat part2.txt"),
        ] {
            assert_eq!(of("Bash", json!({"command": command})).text, format!("Bash {plain}"));
        }
    }

    #[test]
    fn paging_is_no_part_of_other_calls() {
        assert_eq!(of("Read", json!({"file_path": "/w/site/a.rs", "offset": 9})).text, "Read a.rs");
        let listed = of("mcp__db__list_rows", json!({"table": "a", "startCursor": "x", "page_size": 5}));
        assert_eq!((&listed.text[..], listed.effect), ("mcp__db__list_rows table=\"a\"", Effect::Looks));
    }

    #[test]
    fn a_command_looks_writes_or_may_do_either() {
        for (command, effect) in [
            ("grep '->' a.rs | wc -l", Effect::Looks),
            ("CI=1 npm run test 2>/dev/null", Effect::Looks),
            ("sed -i s/a/b/ a.rs && cargo test", Effect::Writes),
            ("echo a >> b", Effect::Writes),
            ("python fix.py", Effect::Unknown),
        ] {
            assert_eq!(of("Bash", json!({"command": command})).effect, effect, "{command}");
        }
    }
}
