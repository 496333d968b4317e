//! Whether a session may run a shell line. What cannot be followed needs a rule for all of Bash.

use std::path::{Path, PathBuf};

use wildmatch::WildMatch;

use super::files::{Permission, Rules, resolve};
use super::programs::{self, EDITORS, Use};
use crate::config::paths;
use crate::services::runner::denial::{FILE_PROGRAMS, LONGEST_LINE};
use crate::services::runner::shell::{self, Command, Word};

const MOST_MATCHES: usize = 5000;
const LONGEST_PATH: usize = 4096;
const GLOB: [char; 3] = ['*', '?', '['];

impl Rules {
    pub fn command(&self, line: &str, cwd: &Path) -> Permission {
        let cwd = &resolve(cwd, "");
        if self.settings.sandbox.is_some() {
            return Permission::Allowed;
        }
        if self.names_hidden(line, cwd) {
            return Permission::Forbidden;
        }
        let mut rules = self.allowed.iter().filter(|rule| rule.tool == "Bash");
        if self.is_in_mode("bypassPermissions") || rules.clone().any(|rule| rule.scope.is_none()) {
            return Permission::Allowed;
        }
        let is_named = self.settings.allowed_commands.iter().any(|allowed| allowed == line)
            || rules.any(|rule| !line.contains('*') && rule.scope.as_deref() == Some(line));
        Permission::allowed_if(self.may_enter(cwd) && (is_named || self.admits_line(line, cwd) == Some(true)))
    }

    fn may_enter(&self, folder: &Path) -> bool {
        folder.is_dir() && self.is_working(folder) && !self.is_hidden(folder)
    }

    /// Looks at every word, so that it also serves for a line that cannot be split.
    fn names_hidden(&self, line: &str, cwd: &Path) -> bool {
        let rough = line.replace(['\'', '"', '\\'], "").replace("${HOME}", "~").replace("$HOME", "~");
        let rough = rough.split(|c: char| c.is_whitespace() || ";&|<>()`=".contains(c));
        let commands = Some(line).filter(|line| line.len() <= LONGEST_LINE).and_then(shell::commands);
        let exact = commands.iter().flatten().flat_map(|command| {
            command
                .words
                .iter()
                .map(|word| word.text.as_str())
                .chain(command.files.iter().map(String::as_str))
        });
        let (mut folder, mut previous) = (cwd.to_path_buf(), "");
        let is_hidden = |word| {
            let found = [cwd, &folder].map(|base| expansions(base, word).unwrap_or_default());
            if std::mem::replace(&mut previous, word) == "cd" {
                folder = resolve(&folder, &paths::text(&paths::expand(word)));
            }
            found.iter().flatten().any(|path| self.is_hidden(path))
        };
        self.is_hidden(cwd) || rough.filter(|word| !word.is_empty()).chain(exact).any(is_hidden)
    }

    fn admits_line(&self, line: &str, cwd: &Path) -> Option<bool> {
        let commands = Some(line).filter(|line| line.len() <= LONGEST_LINE).and_then(shell::commands)?;
        let (mut cwd, mut rest) = (cwd.to_path_buf(), &commands[..]);
        // Only after a leading `cd` is it certain where the other commands run.
        if let [first, others @ ..] = rest
            && let [cd, folder] = &first.words[..]
            && cd.typed == "cd"
        {
            let after = line.trim_start().strip_prefix("cd ")?.strip_prefix(&folder.typed)?;
            let after = after.trim_start_matches(' ');
            let is_certain = after.is_empty() || ["&&", ";", "\n"].iter().any(|end| after.starts_with(end));
            let [target] = &named_by(&cwd, folder)?[..] else { return None };
            // The shell takes `..` from the path as typed, and not from where a link leads.
            let is_plain =
                !folder.text.starts_with('-') && !folder.text.trim_start_matches("../").contains("/..");
            if !(is_certain && is_plain && self.may_enter(target)) {
                return None;
            }
            (cwd, rest) = (target.clone(), others);
        }
        Some(rest.iter().all(|command| self.admits(command, &cwd) == Some(true)))
    }

    fn admits(&self, command: &Command, cwd: &Path) -> Option<bool> {
        for file in command.files.iter().filter(|file| *file != "/dev/null") {
            if file.starts_with('~')
                || file.contains(GLOB)
                || self.edit(&resolve(cwd, file)) != Permission::Allowed
            {
                return None;
            }
        }
        let (program, words) = command.words.split_first()?;
        let program = program.text.as_str();
        let typed = Vec::from_iter(command.words.iter().map(|word| word.typed.as_str())).join(" ");
        let has_rule = self.settings.allowed_commands.contains(&typed)
            || self.allowed.iter().any(|rule| rule.admits_command(&typed));
        if ["cd", "pushd", "popd"].contains(&program) {
            return None;
        } else if has_rule && !FILE_PROGRAMS.contains(&program) {
            return Some(true);
        }
        let arguments: Vec<_> = words.iter().map(|word| word.text.as_str()).collect();
        let usage = programs::use_of(program, &arguments);
        if usage == Some(Use::Nothing) {
            return Some(!words.iter().any(is_glob));
        }
        let pattern = programs::pattern_at(program, &arguments).filter(|at| !is_glob(&words[*at]));
        let mut files = Vec::new();
        for (_, word) in words.iter().enumerate().filter(|(at, _)| Some(*at) != pattern) {
            files.extend(named_by(cwd, word)?);
        }
        let is_editable = |path: &PathBuf| {
            let is_root = self.folders.working.contains(path) && program != "cp";
            self.is_working(path)
                && !self.holds_hidden(path)
                && !is_root
                && self.edit(path) == Permission::Allowed
        };
        let are_readable = files.iter().all(|path| self.may_read(path) || path == Path::new("/dev/null"));
        Some(match usage {
            _ if EDITORS.contains(&program) => {
                let is_listed = has_rule || (usage.is_some() && self.is_in_mode("acceptEdits"));
                is_listed && files.iter().all(is_editable)
            }
            _ if program == "git" && is_in_bare_repository(cwd) => false,
            Some(Use::Reads) => are_readable,
            None if !has_rule => false,
            _ => {
                // An option's value can look like a path, so the current folder counts unless one ends the command.
                let last = words.last().filter(|_| pattern != Some(words.len().saturating_sub(1)));
                let has_target = last.is_some_and(|word| resolve(cwd, &word.text).exists())
                    && !arguments.iter().rev().nth(1).is_some_and(|word| word.starts_with('-'))
                    && pattern.is_some();
                files.extend((!has_target).then(|| cwd.to_path_buf()));
                are_readable && !files.iter().any(|path| self.holds_hidden(path))
            }
        })
    }
}

/// A session could write such a folder itself, with a configuration that names commands.
fn is_in_bare_repository(cwd: &Path) -> bool {
    cwd.ancestors()
        .take_while(|folder| !folder.join(".git").exists())
        .any(|folder| folder.join("HEAD").exists())
}

fn is_glob(word: &Word) -> bool {
    let is_quoted = ['\'', '"'].iter().any(|quote| word.typed == format!("{quote}{}{quote}", word.text));
    !is_quoted && word.text.contains(GLOB)
}

/// Every path that an argument may stand for. `None` if that cannot be told.
fn named_by(cwd: &Path, word: &Word) -> Option<Vec<PathBuf>> {
    let text = word.text.as_str();
    if word.typed.starts_with('~') && word.typed != "~" && !word.typed.starts_with("~/") {
        return None;
    }
    if is_glob(word) {
        // A file's name could be read as an option.
        let is_option =
            |path: &PathBuf| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"-"));
        let found = matches(cwd, text).filter(|found| !found.iter().any(is_option))?;
        let is_plain = !text.starts_with('-') || found.is_empty();
        let literal = named_by(cwd, &Word { typed: format!("'{text}'"), text: text.into() })?;
        return is_plain.then(|| found.iter().map(|path| resolve(path, "")).chain(literal).collect());
    }
    Some(match text.strip_prefix('-') {
        Some(long) if long.starts_with('-') => {
            let value = long.split_once('=').map(|(_, value)| value);
            value.into_iter().chain([text]).map(|name| resolve(cwd, name)).collect()
        }
        // A value can follow any letter of a short option.
        Some(_) if text.len() <= 200 => {
            text.char_indices().map(|(at, _)| resolve(cwd, &text[at..])).collect()
        }
        Some(_) => return None,
        None if word.typed.starts_with('~') => vec![resolve(&paths::expand(text), "")],
        None => vec![resolve(cwd, text)],
    })
}

/// The word itself and what it matches, with symlinks resolved.
fn expansions(cwd: &Path, word: &str) -> Option<Vec<PathBuf>> {
    let word = Some(word).filter(|word| word.len() <= LONGEST_PATH)?;
    let found = if word.contains(GLOB) { matches(cwd, word).unwrap_or_default() } else { Vec::new() };
    Some(found.into_iter().chain([cwd.join(paths::expand(word))]).map(|path| resolve(&path, "")).collect())
}

/// At least what the shell would match. `None` if that is too much.
fn matches(cwd: &Path, glob: &str) -> Option<Vec<PathBuf>> {
    let mut found = vec![cwd.to_path_buf()];
    for step in paths::expand(glob).iter().map(|step| step.to_string_lossy()) {
        if !step.contains(GLOB) {
            found.iter_mut().for_each(|path| path.push(&*step));
            continue;
        }
        let pattern =
            WildMatch::new(&step.split_once('[').map_or(step.to_string(), |(start, _)| format!("{start}*")));
        let names_in = |folder: &PathBuf| {
            let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
            let names = entries.map(|entry| entry.file_name()).chain(["..".into()]).filter(|name| {
                let name = name.to_string_lossy();
                pattern.matches(&name) && (step.starts_with('.') || !name.starts_with('.'))
            });
            Vec::from_iter(names.map(|name| folder.join(name)))
        };
        found = found.iter().flat_map(names_in).take(MOST_MATCHES + 1).collect();
        if found.len() > MOST_MATCHES {
            return None;
        }
    }
    Some(found)
}
