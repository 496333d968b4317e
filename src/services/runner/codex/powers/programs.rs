//! The programs that need no rule, as long as they stay in the session's folders.

use crate::services::runner::denial::HARMLESS;

#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    /// It touches no file.
    Nothing,
    Reads,
    /// It reads all that lies below the folders that it names, or below the current one.
    Searches,
    Edits,
}

/// Each program, with the options that make it write, run a command, follow links or take names from a file.
const READERS: [(&str, &str); 15] = [
    ("cat", ""),
    ("cmp", ""),
    ("cut", ""),
    ("diff", "-r --recursive"),
    ("find", "-exec -execdir -ok -okdir -delete -fls -fprint -fprint0 -fprintf -L -follow -files0-from"),
    ("grep", "-R --dereference-recursive"),
    ("head", ""),
    ("ls", "-L --dereference"),
    ("nl", ""),
    ("rg", "-L -z --follow --pre --hostname-bin --search-zip"),
    ("sort", "-o -T --output --compress-program --files0-from --temporary-directory"),
    ("stat", ""),
    ("tail", ""),
    ("uniq", ""),
    ("wc", "--files0-from"),
];
const GIT_READERS: [&str; 7] = ["status", "diff", "log", "show", "blame", "ls-files", "rev-parse"];
const GIT_OPTIONS: &str = "--output --ext-diff --textconv --no-index --show-signature --help";
pub const EDITORS: [&str; 6] = ["mkdir", "touch", "cp", "mv", "rm", "rmdir"];

/// `None` if the command needs a rule.
pub fn use_of(program: &str, arguments: &[&str]) -> Option<Use> {
    let has = |options: &str| {
        options.split_whitespace().any(|option| arguments.iter().any(|word| names(program, word, option)))
    };
    let operands = arguments.iter().filter(|word| **word == "-" || !word.starts_with('-')).count();
    match (program, arguments) {
        ("printf", _) if has("-v") => None,
        _ if HARMLESS.contains(&program) => Some(Use::Nothing),
        ("git", ["branch"] | ["branch", "--show-current"]) => Some(Use::Reads),
        ("git", [action, ..]) if GIT_READERS.contains(action) && !has(GIT_OPTIONS) => Some(Use::Searches),
        ("sed", ["-n", script, files @ ..]) => {
            let is_range = |range: &str| range.chars().all(|c| c.is_ascii_digit() || ",$".contains(c));
            let prints = script.split(';').all(|part| part.trim().strip_suffix('p').is_some_and(is_range));
            (prints && !files.iter().any(|word| word.starts_with('-'))).then_some(Use::Reads)
        }
        // The second operand is a file to write.
        ("uniq", _) if operands > 1 || arguments.contains(&"--") => None,
        ("cp" | "mv", _) if operands < arguments.len() => None,
        _ if EDITORS.contains(&program) => Some(Use::Edits),
        _ => {
            READERS.iter().find(|(name, options)| *name == program && !has(options))?;
            let descends = match program {
                "grep" => has("-r -d --recursive --directories"),
                "ls" => has("-R --recursive"),
                _ => ["find", "rg", "diff"].contains(&program),
            };
            Some(if descends { Use::Searches } else { Use::Reads })
        }
    }
}

/// Short options can be joined, and long ones cut short.
fn names(program: &str, word: &str, option: &str) -> bool {
    let name = word.split('=').next().unwrap_or_default();
    match (program, option.starts_with("--"), word.starts_with("--")) {
        ("find", ..) => word == option,
        (_, true, true) => name.len() > 2 && option.starts_with(name),
        (_, false, false) => word.starts_with('-') && word.contains(&option[1..]),
        _ => false,
    }
}

/// The place among the arguments of a pattern or a script, which names no file.
pub fn pattern_at(program: &str, arguments: &[&str]) -> Option<usize> {
    let is_plain_flag = |word: &&str| {
        word.strip_prefix('-')
            .is_some_and(|rest| rest.chars().all(|c| "nirlwvcoEFSH".contains(c)) && !rest.is_empty())
    };
    let is_given_otherwise = ["-e", "-f", "--regexp", "--files", "--file", "--expression"]
        .iter()
        .any(|option| arguments.iter().any(|word| names(program, word, option)));
    let at = arguments.iter().position(|word| !is_plain_flag(word))?;
    let takes_one = ["grep", "rg", "sed"].contains(&program) && !is_given_otherwise;
    (takes_one && !arguments[at].starts_with('-')).then_some(at)
}
