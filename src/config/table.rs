//! Typed reads from a YAML map, with errors that name the key and the fix.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use super::yaml::Node;
use super::{Problem, paths};
use crate::base::text::{cut, words};

pub type Read<T> = Result<T, Problem>;

const LONGEST_DURATION: Duration = Duration::from_secs(3650 * 86_400);

/// Keys match whatever their letter case. A null value reads as an absent one.
pub struct Table<'a> {
    file: &'a Path,
    place: String,
    entries: &'a [(String, Node)],
    known: Vec<&'static str>,
}

impl<'a> Table<'a> {
    /// `place` is the path of keys that leads to `node`; empty at the top of a file.
    pub fn new(file: &'a Path, place: impl Into<String>, node: &'a Node) -> Read<Self> {
        let place = place.into();
        let entries: &[(String, Node)] = match node {
            Node::Null => &[],
            Node::Map(entries) => entries,
            _ => {
                return Err(Problem::new(
                    file,
                    place,
                    "expected keys with values",
                    "write it as `key: value` lines",
                ));
            }
        };
        Ok(Table { file, place, entries, known: Vec::new() })
    }

    pub fn file(&self) -> &'a Path {
        self.file
    }

    pub fn place_of(&self, key: &str) -> String {
        if self.place.is_empty() { key.to_string() } else { format!("{}.{key}", self.place) }
    }

    pub fn problem(&self, key: &str, cause: impl Into<String>, fix: impl Into<String>) -> Problem {
        Problem::new(self.file, self.place_of(key), cause, fix)
    }

    /// For a required key. If a key looks like a misspelling of it, the error names that key.
    pub fn missing(&self, key: &str, example: &str) -> Problem {
        let typed = self.entries.iter().map(|(typed, _)| typed);
        let is_typo =
            |typed: &&String| (1..=2).contains(&strsim::damerau_levenshtein(&words::fold(typed), key));
        match typed.into_iter().find(is_typo).filter(|_| key.len() > 3) {
            Some(typed) => self.problem(typed, "unknown key", format!("did you mean `{key}`?")),
            None => self.problem(key, "it is missing", format!("add a line such as `{key}: {example}`")),
        }
    }

    /// For maps whose keys are the user's own names.
    pub fn entries(&self) -> &'a [(String, Node)] {
        self.entries
    }

    /// Whether the key is there, even without a value.
    pub fn has(&self, key: &str) -> bool {
        self.entries.iter().any(|(typed, _)| words::same(typed, key))
    }

    pub fn node(&mut self, key: &'static str) -> Read<Option<&'a Node>> {
        self.known.push(key);
        let mut found = self.entries.iter().filter(|(typed, _)| words::same(typed, key));
        match (found.next(), found.next()) {
            (_, Some(_)) => Err(self.problem(key, "it is there twice", "keep one of them")),
            (first, None) => Ok(first.map(|(_, node)| node).filter(|node| **node != Node::Null)),
        }
    }

    pub fn table(&mut self, key: &'static str) -> Read<Table<'a>> {
        let node = self.node(key)?.unwrap_or(&Node::Null);
        Table::new(self.file, self.place_of(key), node)
    }

    /// Exactly as typed.
    pub fn verbatim(&mut self, key: &'static str) -> Read<Option<&'a str>> {
        match self.node(key)? {
            None => Ok(None),
            Some(Node::Text(text)) => Ok(Some(text.as_str()).filter(|text| !text.trim().is_empty())),
            Some(_) => {
                Err(self.problem(key, "expected one value, not a list or a map", "put quotes around it"))
            }
        }
    }

    pub fn text(&mut self, key: &'static str) -> Read<Option<String>> {
        Ok(self.verbatim(key)?.map(|text| text.trim().to_string()))
    }

    /// A value that `parse` understands; `expected` says what that is, as in "true or false".
    pub fn parsed<T>(
        &mut self,
        key: &'static str,
        expected: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Read<Option<T>> {
        let Some(text) = self.text(key)? else { return Ok(None) };
        let invalid = || {
            self.problem(key, format!("`{}` is not valid", cut::line(&text, 80)), format!("write {expected}"))
        };
        parse(&text).map(Some).ok_or_else(invalid)
    }

    pub fn number<T>(&mut self, key: &'static str, range: RangeInclusive<T>) -> Read<Option<T>>
    where
        T: FromStr + PartialOrd + Display,
    {
        let kind = if "0.5".parse::<T>().is_ok() { "number" } else { "whole number" };
        let expected = format!("a {kind} from {} to {}", range.start(), range.end());
        self.parsed(key, &expected, |text| {
            let number = text.parse().ok().or_else(|| text.strip_suffix(".0")?.parse().ok());
            number.filter(|number| range.contains(number))
        })
    }

    pub fn flag(&mut self, key: &'static str) -> Read<Option<bool>> {
        self.parsed(key, "true or false", parse_flag)
    }

    /// A wait that may be zero.
    pub fn delay(&mut self, key: &'static str) -> Read<Option<Duration>> {
        self.parsed(key, "a duration with its unit, such as 90s, 10m or 2h", parse_duration)
    }

    pub fn duration(&mut self, key: &'static str) -> Read<Option<Duration>> {
        let expected = "a duration above zero with its unit, such as 90s, 10m or 2h";
        self.parsed(key, expected, |text| parse_duration(text).filter(|span| !span.is_zero()))
    }

    pub fn choice<T: Copy>(&mut self, key: &'static str, choices: &[(&str, T)]) -> Read<Option<T>> {
        let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
        let bare = |name: &str| words::fold(name).replace('_', "");
        self.parsed(key, &format!("one of {}", names.join(", ")), |text| {
            choices.iter().find(|(name, _)| bare(name) == bare(text)).map(|(_, value)| *value)
        })
    }

    /// A path relative to the file's folder.
    pub fn path(&mut self, key: &'static str) -> Read<Option<PathBuf>> {
        Ok(self.text(key)?.map(|text| paths::beside(self.file, &text)))
    }

    /// A list of names. A single value is a list of one.
    pub fn list(&mut self, key: &'static str) -> Read<Vec<String>> {
        let items = match self.node(key)? {
            None => Vec::new(),
            Some(Node::Text(text)) => vec![text.clone()],
            Some(node) => self.texts(key, node)?,
        };
        Ok(items.iter().map(|item| item.trim().to_string()).filter(|item| !item.is_empty()).collect())
    }

    pub fn argv(&mut self, key: &'static str) -> Read<Option<Vec<String>>> {
        self.node(key)?.map(|node| self.argv_of(key, node)).transpose()
    }

    /// One argv or a list of them.
    pub fn commands(&mut self, key: &'static str) -> Read<Vec<Vec<String>>> {
        match self.node(key)? {
            None => Ok(Vec::new()),
            Some(Node::List(items)) if items.iter().all(|item| matches!(item, Node::List(_))) => {
                items.iter().map(|item| self.argv_of(key, item)).collect()
            }
            Some(node) => Ok(vec![self.argv_of(key, node)?]),
        }
    }

    /// Fails if the map has a key that was never read.
    pub fn finish(self) -> Read<()> {
        self.unknown_keys().into_iter().next().map_or(Ok(()), Err)
    }

    pub fn unknown_keys(&self) -> Vec<Problem> {
        let unknown =
            self.entries.iter().filter(|(typed, _)| !self.known.iter().any(|key| words::same(key, typed)));
        let explain = |typed: &str| match words::nearest(typed, self.known.iter().copied()) {
            Some(key) => format!("did you mean `{key}`?"),
            None => format!("remove it; the keys here are {}", self.known.join(", ")),
        };
        unknown.map(|(typed, _)| self.problem(&cut::line(typed, 80), "unknown key", explain(typed))).collect()
    }

    fn argv_of(&self, key: &str, node: &Node) -> Read<Vec<String>> {
        let mut argv = match node {
            Node::Text(line)
                if line.trim().contains(' ') && !paths::beside(self.file, line.trim()).is_file() =>
            {
                let list = line.split_whitespace().map(super::yaml::quote).collect::<Vec<_>>().join(", ");
                let cause = "a command is a list, and never passes through a shell";
                return Err(self.problem(key, cause, format!("write `[{}]`", cut::line(&list, 200))));
            }
            Node::Text(program) => vec![program.clone()],
            node => self.texts(key, node)?,
        };
        let empty = || self.problem(key, "the command is empty", "name a program, as in `[make, test]`");
        let program = argv.first_mut().filter(|program| !program.trim().is_empty()).ok_or_else(empty)?;
        *program = program.trim().to_string();
        let expand =
            |word: String| if word.starts_with("~/") { paths::text(&paths::expand(&word)) } else { word };
        Ok(argv.into_iter().map(expand).collect())
    }

    fn texts(&self, key: &str, node: &Node) -> Read<Vec<String>> {
        let text = |item: &Node| if let Node::Text(text) = item { Some(text.clone()) } else { None };
        let texts = if let Node::List(items) = node { items.iter().map(text).collect() } else { None };
        let fix =
            "write it as `[a, b]`, with quotes around an item that holds `: `, brackets or the word null";
        texts.ok_or_else(|| self.problem(key, "expected a list of plain values", fix))
    }
}

pub fn parse_flag(text: &str) -> Option<bool> {
    match text.to_lowercase().as_str() {
        "true" | "yes" | "on" => Some(true),
        "false" | "no" | "off" => Some(false),
        _ => None,
    }
}

pub fn parse_duration(text: &str) -> Option<Duration> {
    // Lower-cased because to humantime `10M` is ten months.
    humantime::parse_duration(&text.trim().to_lowercase()).ok().filter(|span| *span <= LONGEST_DURATION)
}
