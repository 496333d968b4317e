//! The worker's variables, from its process and the `env` file, and those of them that a child gets.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::table::Read;
use super::{FILE_LIMIT, Problem};
use crate::base::process::Vars;
use crate::base::text::file;

pub const LOGIN_TOKEN: &str = "CLAUDE_CODE_OAUTH_TOKEN";
/// A Codex login that the operator may have exported. The worker never uses it.
pub const CODEX_LOGIN_TOKEN: &str = "CODEX_ACCESS_TOKEN";

/// Variables that change who is billed, or that turn off the login or the hooks.
pub fn diverts_claude(name: &str) -> bool {
    const PREFIXES: [&str; 5] = [
        "ANTHROPIC_",
        "CLAUDE_CODE_USE_",
        "CLAUDE_CODE_SKIP_",
        "CLAUDE_CODE_API_",
        "CLAUDE_CODE_CUSTOM_OAUTH",
    ];
    const NAMES: [&str; 4] =
        ["CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE", "CLAUDE_CODE_BARE", "AWS_BEARER_TOKEN_BEDROCK"];
    PREFIXES.iter().any(|prefix| name.starts_with(prefix)) || NAMES.contains(&name)
}

/// What no child inherits, whatever the configuration says.
pub fn is_withheld(name: &str) -> bool {
    const PREFIXES: [&str; 5] = ["CLAUDE_CODE_OAUTH_", "AGENT_WORKER_", "LISTEN_", "WATCHDOG_", "SYSTEMD_"];
    const NAMES: [&str; 12] = [
        "NOTIFY_SOCKET",
        "INVOCATION_ID",
        "JOURNAL_STREAM",
        "MANAGERPID",
        "MEMORY_PRESSURE_WATCH",
        "MEMORY_PRESSURE_WRITE",
        "CREDENTIALS_DIRECTORY",
        // Left by a git hook that started the worker; they would point every git call at that repository.
        "GIT_DIR",
        "GIT_WORK_TREE",
        "GIT_INDEX_FILE",
        "GIT_COMMON_DIR",
        "GIT_OBJECT_DIRECTORY",
    ];
    diverts_claude(name) || PREFIXES.iter().any(|prefix| name.starts_with(prefix)) || NAMES.contains(&name)
}

/// Reads `NAME=value` lines. The warning is for a file that others can read.
pub fn read_file(path: &Path) -> Read<(Vars, Option<Problem>)> {
    let fix = "create it with `NAME=value` lines and mode 0600";
    let text = file::read_text(path, FILE_LIMIT).map_err(|error| Problem::unreadable(path, &error, fix))?;
    let is_open = std::fs::metadata(path).is_ok_and(|metadata| metadata.permissions().mode() & 0o077 != 0);
    let warning =
        Problem::new(path, "", "other users can read it", format!("run `chmod 600 {}`", path.display()));
    Ok((parse(path, &text)?, is_open.then_some(warning)))
}

// Not a dotenv crate: those expand `$` inside values, which corrupts passwords, and quote the line in errors.
fn parse(path: &Path, text: &str) -> Read<Vars> {
    let mut vars = Vars::default();
    for (index, line) in text.lines().map(str::trim).enumerate() {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let problem = |cause| {
            Problem::new(path, format!("line {}", index + 1), cause, "write one `NAME=value` per line")
        };
        let (name, value) = line
            .strip_prefix("export ")
            .unwrap_or(line)
            .split_once('=')
            .ok_or_else(|| problem("there is no `=`"))?;
        let (name, typed, value) = (name.trim(), value, value.trim());
        if !is_variable_name(name) {
            return Err(problem("a name has only letters, digits and `_`"));
        }
        let value = match value.chars().next().filter(|first| matches!(first, '"' | '\'')) {
            Some(quote) => unquote(&value[1..], quote).ok_or_else(|| problem("a quote is not closed"))?,
            None => before_comment(typed).trim(),
        };
        vars.set(name, value);
    }
    Ok(vars)
}

/// As in a shell, a `#` starts a comment only after white space.
fn before_comment(value: &str) -> &str {
    let mut marks = value.match_indices('#').map(|(at, _)| &value[..at]);
    marks.find(|before| before.ends_with(char::is_whitespace)).unwrap_or(value)
}

/// Up to the quote that ends the line or comes before its comment.
fn unquote(rest: &str, quote: char) -> Option<&str> {
    let is_last = |at: &usize| matches!(rest[at + 1..].trim_start().chars().next(), None | Some('#'));
    rest.match_indices(quote).map(|(at, _)| at).find(is_last).map(|at| &rest[..at])
}

pub fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_read_as_typed() {
        let vars =
            parse(Path::new("env"), "# c\n export A = p$w#1 # note\nB=\"x # y\" # it's\nC=''\n").unwrap();
        assert_eq!([vars.get("A"), vars.get("B"), vars.get("C")], [Some("p$w#1"), Some("x # y"), None]);
    }

    #[test]
    fn an_error_gives_the_line_but_not_its_text() {
        let message = parse(Path::new("env"), "A=1\nhunter2\n").unwrap_err().to_string();
        assert!(message.contains("line 2") && !message.contains("hunter2"), "{message}");
    }

    #[test]
    fn a_comment_in_place_of_a_value_leaves_it_unset() {
        let vars = parse(Path::new("env"), "A= # paste here\nB=\t# here\nC=x\t# note\nD=#1\n").unwrap();
        assert_eq!(["A", "B", "C", "D"].map(|name| vars.get(name)), [None, None, Some("x"), Some("#1")]);
    }
}
