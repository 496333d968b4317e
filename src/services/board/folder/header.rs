//! A file's front matter, read key by key, so that a mistake in another tool's key does not affect the others.

use std::ops::Range;
use std::path::Path;

use crate::base::text::{cut, encoding, words};
use crate::config::table::Read;
use crate::config::yaml::{self, Node};
use crate::config::{Problem, front_matter};

const VALUE_LIMIT: usize = 16 * 1024;

pub struct Header<'a> {
    file: &'a Path,
    text: &'a str,
    pub fields: Vec<Field<'a>>,
    /// What follows the front matter.
    pub rest: &'a str,
}

pub struct Field<'a> {
    pub key: &'a str,
    /// Its lines in the file's text.
    pub lines: Range<usize>,
    /// From the colon to the next key.
    pub value: Range<usize>,
    line: usize,
    opens_block: bool,
}

impl<'a> Header<'a> {
    pub fn of(file: &'a Path, text: &'a str) -> Option<Header<'a>> {
        let block = front_matter::front_matter(text)?;
        let mut fields: Vec<Field> = Vec::new();
        let mut margin = usize::MAX;
        for (index, (offset, line)) in front_matter::lines(&text[block.yaml.clone()]).enumerate() {
            let start = block.yaml.start + offset;
            let end = start + line.len();
            let indent = line.chars().take_while(|c| c.is_whitespace()).count();
            // One extra space is taken as a typo, and two as nesting.
            let is_key = indent <= margin.saturating_add(1) && !line.trim_start().starts_with(['#', '-']);
            match (line.split_once(':').filter(|_| is_key), fields.last_mut()) {
                (Some((key, value)), last) => {
                    if let Some(last) = last.filter(|last| indent > margin && last.opens_block) {
                        (last.lines.end, last.value.end) = (end, end);
                        continue;
                    }
                    margin = margin.min(indent);
                    let key = key.trim().trim_matches(['"', '\'']);
                    fields.push(Field {
                        key,
                        lines: start..end,
                        value: end - value.len()..end,
                        line: block.line + index,
                        opens_block: matches!(value.trim_start().chars().next(), None | Some('|' | '>')),
                    });
                }
                (None, Some(last)) => (last.lines.end, last.value.end) = (end, end),
                (None, None) => {}
            }
        }
        Some(Header { file, text, fields, rest: &text[block.rest] })
    }

    pub fn field(&self, key: &str) -> Read<Option<&Field<'a>>> {
        let key = words::fold(key);
        let mut found = self.fields.iter().filter(|field| words::fold(field.key) == key);
        match (found.next(), found.next()) {
            (_, Some(again)) => {
                Err(self.problem(again, format!("`{}` is there twice", again.key), "keep one"))
            }
            (first, None) => Ok(first),
        }
    }

    /// The text of the fields whose keys `keep` accepts, as it was typed.
    pub fn text_of(&self, keep: impl Fn(&str) -> bool) -> String {
        let kept = self.fields.iter().filter(|field| keep(field.key));
        kept.map(|field| &self.text[field.lines.clone()]).collect()
    }

    pub fn problem(&self, field: &Field, cause: String, fix: &str) -> Problem {
        Problem::new(self.file, format!("line {}", field.line), cause, fix)
    }

    /// Every value of a key, whether it is written as a list or alone.
    pub fn values(&self, key: &str) -> Read<Vec<String>> {
        let Some(field) = self.field(key)? else { return Ok(Vec::new()) };
        let mut values = Vec::new();
        if !flatten(self.node(field)?, &mut values) {
            let cause = format!("`{}` holds a map", field.key);
            return Err(self.problem(field, cause, "write one value, or a list such as `[a, b]`"));
        }
        Ok(values)
    }

    /// Like `values`, and commas separate too.
    pub fn names(&self, key: &str) -> Read<Vec<String>> {
        let values = self.values(key)?;
        let names = values.iter().flat_map(|value| value.split([',', '\n'])).map(str::trim);
        Ok(names.filter(|name| !name.is_empty()).map(String::from).collect())
    }

    pub fn one(&self, key: &str) -> Read<Option<String>> {
        let mut values = self.values(key)?;
        match self.field(key)? {
            Some(field) if values.len() > 1 => {
                Err(self.problem(field, format!("`{}` has several values", field.key), "keep one"))
            }
            _ => Ok(values.pop()),
        }
    }

    /// Free text. Without quotes it is taken as typed, since `Bug: fix #12` and `[UI] Menu` are not YAML.
    pub fn prose(&self, key: &str) -> Read<Option<String>> {
        let Some(field) = self.field(key)? else { return Ok(None) };
        let lines = front_matter::lines(&self.text[field.value.clone()]).enumerate();
        let lines = lines.filter(|(index, (_, line))| *index == 0 || !line.trim_start().starts_with('#'));
        let typed = lines.map(|(_, (_, line))| line).collect::<String>();
        let typed = typed.trim();
        let is_open = |open, close| typed.strip_prefix(open).is_some_and(|rest| !rest.contains(close));
        let is_unclosed = is_open('"', '"') || is_open('[', ']') || is_open('{', '}');
        if is_unclosed || typed.starts_with(['"', '\'', '|', '>']) {
            match self.node(field) {
                Ok(Node::Text(text)) => return Ok(Some(text).filter(|text| !text.trim().is_empty())),
                Err(problem) if is_unclosed => return Err(problem),
                _ => {}
            }
        }
        Ok(Some(typed.to_string()).filter(|text| !text.is_empty()))
    }

    fn node(&self, field: &Field) -> Read<Node> {
        if field.value.len() > VALUE_LIMIT {
            let cause =
                format!("`{}` is longer than {}", cut::line(field.key, 40), words::bytes(VALUE_LIMIT as u64));
            return Err(self.problem(field, cause, "move long text below the front matter"));
        }
        let value = encoding::unix_newlines(&self.text[field.value.clone()]);
        let value = value.trim_start_matches([' ', '\t', '\u{a0}']);
        match yaml::parse(self.file, &format!("key: {value}"), field.line)? {
            Node::Map(mut entries) if !entries.is_empty() => Ok(entries.swap_remove(0).1),
            _ => Ok(Node::Null),
        }
    }
}

/// Nested lists are flattened, because a `[[wiki link]]` is one to YAML. False if there is a map.
fn flatten(node: Node, into: &mut Vec<String>) -> bool {
    match node {
        Node::Null => true,
        Node::Text(text) => {
            into.extend(Some(text.trim().to_string()).filter(|text| !text.is_empty()));
            true
        }
        Node::List(items) => items.into_iter().all(|item| flatten(item, into)),
        Node::Map(_) => false,
    }
}
