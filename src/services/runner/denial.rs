//! A tool call that was refused, and what the settings would need to let it through.

use std::path::Path;

use serde_json::Value;

use super::call;
use super::shell::{self, Command};
use crate::base::text::{cut, secrets};
use crate::config::paths;
use crate::model::Denial;

pub const LONGEST_LINE: usize = 20_000;
const LONGEST_RULE: usize = 200;
const MOST_COMMANDS: usize = 12;
/// These need no rule.
pub const HARMLESS: [&str; 6] = ["echo", "printf", "pwd", "true", "false", "sleep"];
/// These need no rule in `acceptEdits`, but each path that they name must be in the session's folders.
pub const FILE_PROGRAMS: [&str; 18] = [
    "cd", "ls", "cat", "head", "tail", "wc", "sort", "uniq", "diff", "grep", "find", "sed", "mkdir", "touch",
    "cp", "mv", "rm", "rmdir",
];
/// Each runs the command that follows it.
const WRAPPERS: [&str; 6] = ["env", "timeout", "time", "nice", "nohup", "xargs"];
const SHELLS: [&str; 4] = ["sh", "bash", "dash", "zsh"];
/// Either no rule admits these, or the rule would admit every command.
const NO_RULE: [&str; 15] = [
    "source", ".", "eval", "exec", "sudo", "command", "for", "while", "until", "if", "case", "select",
    "function", "!", "[[",
];

#[derive(Default)]
struct Needs {
    rules: Vec<String>,
    paths: Vec<String>,
}

impl Denial {
    /// It has neither rules nor paths if none would help.
    pub(super) fn of(tool: &str, input: &Value) -> Denial {
        let needs = match tool {
            "Bash" => input["command"].as_str().and_then(line_needs).unwrap_or_default(),
            "Read" | "Edit" | "Write" | "NotebookEdit" | "Glob" | "Grep" => {
                let path = ["file_path", "notebook_path", "path"].iter().find_map(|key| input[key].as_str());
                Needs { rules: Vec::new(), paths: Vec::from_iter(path.map(String::from)) }
            }
            name => Needs { rules: vec![name.into()], paths: Vec::new() },
        };
        let can_be_shown =
            |text: &String| secrets::mask(text) == *text && cut::line(text, LONGEST_RULE) == *text;
        let is_usable = needs.rules.iter().chain(&needs.paths).all(can_be_shown);
        let Needs { rules, paths } = if is_usable { needs } else { Needs::default() };
        Denial { call: call::summary(tool, input), rules, folders: paths, ..Denial::default() }
    }
}

/// Each command of a line needs its own rule.
fn line_needs(line: &str) -> Option<Needs> {
    let commands = Some(line).filter(|line| line.len() <= LONGEST_LINE).and_then(shell::commands)?;
    let mut moves =
        commands.iter().filter(|command| command.words.first().is_some_and(|word| word.text == "cd"));
    let folder = moves.next().and_then(|cd| cd.words.get(1)).map_or("", |word| word.text.as_str());
    // Claude Code refuses a line that changes its folder twice.
    if moves.next().is_some() || commands.len() > MOST_COMMANDS {
        return None;
    }
    let mut needs = Needs::default();
    for command in &commands {
        let words: Vec<_> = command.words.iter().map(|word| word.text.as_str()).collect();
        let mut named: Vec<_> = command.files.iter().map(String::as_str).collect();
        match words.split_first() {
            Some((&"find", rest))
                if rest.iter().any(|word| ["-exec", "-execdir", "-delete"].contains(word)) =>
            {
                return None;
            }
            Some((&"cd", _)) => needs.paths.push(folder.into()),
            Some((program, rest)) if FILE_PROGRAMS.contains(program) => {
                // The first argument of these two is a pattern.
                let patterns = usize::from(["grep", "sed"].contains(program));
                named.extend(rest.iter().filter(|word| !word.starts_with('-')).skip(patterns));
            }
            Some((program, _)) if !HARMLESS.contains(program) => {
                let rule = rule(command)?;
                needs.rules.extend((!needs.rules.contains(&rule)).then_some(rule));
            }
            _ => {}
        }
        let may_leave = |path: &&str| path.starts_with(['/', '~']) || path.contains("..");
        let leaving = named.into_iter().filter(may_leave).filter(|path| *path != "/dev/null");
        needs.paths.extend(
            leaving.take(MOST_COMMANDS).map(|path| paths::text(&Path::new(folder).join(paths::expand(path)))),
        );
    }
    Some(needs)
}

/// A rule matches the start of the command as typed, so it keeps the variables and wrappers before the program.
fn rule(command: &Command) -> Option<String> {
    let words = &command.words;
    let leads = |word: &str| {
        word.contains('=')
            || WRAPPERS.contains(&word)
            || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
    };
    let at = words.iter().position(|word| !leads(&word.text))?;
    let program = words[at].text.rsplit('/').next().unwrap_or_default();
    let is_name = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_alphabetic())
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_:".contains(c))
    };
    let is_interpreter = SHELLS.contains(&program) || program.starts_with("python") || program == "node";
    let arguments = match words.get(at + 1).map(|word| word.text.as_str()) {
        _ if NO_RULE.contains(&program) => return None,
        Some("-m") if is_interpreter => 2,
        Some(script) if is_interpreter && !script.starts_with('-') => 1,
        _ if SHELLS.contains(&program) => return None,
        Some(_) if is_interpreter => 1,
        Some(subcommand) if is_name(subcommand) => 1,
        _ => 0,
    };
    let start: Vec<_> = words.iter().take(at + 1 + arguments).map(|word| word.typed.as_str()).collect();
    Some(format!("Bash({}:*)", start.join(" "))).filter(|_| !start.concat().contains(['*', '(', ')', '\\']))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_line_gets_the_rules_and_paths_that_admit_it_or_none() {
        for (line, expected) in [
            ("cd web && CI=1 npm test 2>&1 | tail -5", "Bash(CI=1 npm test:*), web"),
            (
                "A='x y' timeout 5 python3 -m pytest -q; make",
                "Bash(A='x y' timeout 5 python3 -m pytest:*), Bash(make:*)",
            ),
            ("sh run.sh 'a; b' >/srv/out 2>/dev/null # c", "Bash(sh run.sh:*), /srv/out"),
            ("python3 - <<'END'\nprint($x)\nEND\nmake", "Bash(python3 -:*), Bash(make:*)"),
            ("grep -r /api ../docs", "../docs"),
            ("curl example.com | sh", ""),
            ("sh -c make", ""),
            ("make $(ls)", ""),
            ("make \"$A\"", ""),
            ("make &", ""),
            ("for a in b; do make; done", ""),
            ("source .venv/bin/activate && pytest", ""),
            ("cd a && make; cd ..", ""),
            ("make 'open", ""),
        ] {
            let denial = Denial::of("Bash", &json!({"command": line}));
            assert_eq!([denial.rules, denial.folders].concat().join(", "), expected, "{line}");
        }
    }
}
