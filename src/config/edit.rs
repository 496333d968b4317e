//! Adds to a YAML text, and keeps every other byte: comments, order, indentation and line endings.
//!
//! An edit counts only if the new text parses to the old values plus the addition.

use std::path::Path;

use anyhow::{Context, Result};

use super::front_matter::lines;
use super::yaml::{self, Node, Step, quote};
use super::{FILE_LIMIT, Problem};
use crate::base::text::{encoding, file};

/// The most places to try for the end of a value in brackets.
const MOST_TRIES: usize = 500;

/// The cause to report when an edit gives `None`.
pub const UNSAFE_FORM: &str = "it is written in a form that cannot be added to safely, such as an alias";

/// Replaces a file's text with what `change` makes of it, in the file's own encoding.
pub fn rewrite(path: &Path, change: impl FnOnce(&str) -> Result<String>) -> Result<()> {
    let bytes = file::read_bytes(path, FILE_LIMIT);
    let (old, encoding) =
        encoding::decode(&bytes.map_err(|error| Problem::unreadable(path, &error, "restore it"))?);
    file::write_atomic(path, &encoding::encode(&change(&old)?, encoding))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Appends a list's items or a map's entries to the one at `path`, and creates the keys that are missing.
/// `None` if the text's form allows no safe edit, as with an alias or an anchor.
pub fn add(text: &str, path: &[Step], addition: Node) -> Option<String> {
    let mut expected = parse(text)?;
    let depth = (0..=path.len()).rfind(|depth| expected.at(&path[..*depth]).is_some())?;
    let (present, missing) = path.split_at(depth);
    let addition = missing.iter().rev().try_fold(addition, |inner, step| match step {
        Step::Key(key) => Some(Node::Map(vec![(key.clone(), inner)])),
        Step::Index(_) => None,
    })?;
    let target = at_mut(&mut expected, present)?;
    let old = target.clone();
    *target = joined(old.clone(), addition.clone())?;
    let new = flow(target);
    let is_right = |text: &String| parse(text).as_ref() == Some(&expected);

    if present.is_empty() && old == Node::Null {
        return Some(with_lines(text, text.len(), 0, &block(&addition))).filter(is_right);
    }
    let start = yaml::start_of(text, present)?;
    let (before, rest) = text.split_at(start);
    match old {
        Node::Null | Node::Text(_) => {
            let line = rest.lines().next().unwrap_or_default();
            let space = if before.ends_with(':') { " " } else { "" };
            let ends = line.char_indices().map(|(at, _)| at).chain([line.len()]);
            ends.take(MOST_TRIES).map(|end| format!("{before}{space}{new}{}", &rest[end..])).find(is_right)
        }
        _ if rest.starts_with(['[', '{']) => {
            let added = flow(&addition);
            let ends = rest.match_indices([']', '}']).take(MOST_TRIES);
            ends.flat_map(|(end, _)| with_flow_items(text, start + end, &added[1..added.len() - 1]))
                .find(is_right)
        }
        _ => Some(after_block(text, start, matches!(old, Node::List(_)), &block(&addition))).filter(is_right),
    }
}

/// Appends items to the block list at `path`. They are given as lines, so that their comments stay.
pub fn add_lines(text: &str, path: &[Step], items: &[String]) -> Option<String> {
    let mut expected = parse(text)?;
    let target = at_mut(&mut expected, path)?;
    *target = joined(target.clone(), parse(&items.join("\n"))?)?;
    Some(after_block(text, yaml::start_of(text, path)?, true, items))
        .filter(|new| parse(new) == Some(expected))
}

fn parse(text: &str) -> Option<Node> {
    yaml::parse(Path::new(""), text, 1).ok()
}

fn at_mut<'a>(node: &'a mut Node, path: &[Step]) -> Option<&'a mut Node> {
    path.iter().try_fold(node, |node, step| match (node.position(step)?, node) {
        (at, Node::Map(entries)) => Some(&mut entries[at].1),
        (at, Node::List(items)) => Some(&mut items[at]),
        _ => None,
    })
}

fn joined(old: Node, addition: Node) -> Option<Node> {
    match (old, addition) {
        (Node::Null, addition) => Some(addition),
        (Node::List(old), Node::List(new)) => Some(Node::List([old, new].concat())),
        (only @ Node::Text(_), Node::List(new)) => Some(Node::List([vec![only], new].concat())),
        (Node::Map(old), Node::Map(new)) => Some(Node::Map([old, new].concat())),
        _ => None,
    }
}

/// Puts `added` after the block that begins at `start`. A comment that is indented further belongs to the block.
fn after_block(text: &str, start: usize, is_list: bool, added: &[String]) -> String {
    let indent = text[..start].chars().rev().take_while(|c| *c != '\n').count();
    let depth = |line: &str| line.len() - line.trim_start_matches(' ').len();
    let is_neutral =
        |line: &str| line.trim().is_empty() || (line.trim_start().starts_with('#') && depth(line) <= indent);
    let is_inside = |line: &str| {
        depth(line) > indent || depth(line) == indent && line.trim_start().starts_with('-') == is_list
    };
    let content = lines(&text[start..]).filter(|(_, line)| !is_neutral(line));
    let last = content.take_while(|(at, line)| *at == 0 || is_inside(line)).last();
    with_lines(text, start + last.map_or(0, |(at, line)| at + line.len()), indent, added)
}

fn with_lines(text: &str, at: usize, indent: usize, lines: &[String]) -> String {
    let (before, after) = text.split_at(at);
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let separator = if before.is_empty() || before.ends_with('\n') { "" } else { newline };
    let added: String = lines.iter().map(|line| format!("{:indent$}{line}{newline}", "")).collect();
    format!("{before}{separator}{added}{after}")
}

/// The ways to put `items` before the bracket at `close`: after the last item, or after a comment that follows it.
fn with_flow_items(text: &str, close: usize, items: &str) -> [String; 4] {
    let last = text[..close].trim_end().len();
    let separator = if text[..last].ends_with(',') { " " } else { "" };
    [(last, ", "), (last, separator), (close, ", "), (close, "")]
        .map(|(at, separator)| format!("{}{separator}{items}{}", &text[..at], &text[at..]))
}

fn flow(node: &Node) -> String {
    match node {
        Node::Null => "null".into(),
        // Inside brackets, a colon or a question mark can end a value that has no quotes.
        Node::Text(text) if text.contains([':', '?']) => serde_json::Value::from(text.as_str()).to_string(),
        Node::Text(text) => quote(text),
        Node::List(items) => format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", ")),
        Node::Map(entries) => {
            let entries = entries.iter().map(|(key, value)| format!("{}: {}", quote(key), flow(value)));
            format!("{{{}}}", entries.collect::<Vec<_>>().join(", "))
        }
    }
}

/// A line for each item or entry. Lists further down stay in brackets.
fn block(node: &Node) -> Vec<String> {
    let entry = |(key, value): &(String, Node)| match value {
        Node::Map(entries) if !entries.is_empty() => {
            let inner = block(value).into_iter().map(|line| format!("  {line}"));
            std::iter::once(format!("{}:", quote(key))).chain(inner).collect()
        }
        _ => vec![format!("{}: {}", quote(key), flow(value))],
    };
    match node {
        Node::List(items) => items.iter().map(|item| format!("- {}", flow(item))).collect(),
        Node::Map(entries) => entries.iter().flat_map(entry).collect(),
        _ => vec![flow(node)],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_item_is_added_in_the_texts_own_style_and_nothing_else_changes() {
        let path = [Step::Key("a".into()), Step::Index(0), Step::Key("b".into()), Step::Key("c".into())];
        for (old, new) in [
            ("a: [{é: ']', B: {c: [x]}}] # z", Some("a: [{é: ']', B: {c: [x, new]}}] # z")),
            ("a: [{b: {c: []}}]", Some("a: [{b: {c: [new]}}]")),
            ("a: [{n: 1}]", Some("a: [{n: 1, b: {c: [new]}}]")),
            (
                "a:\n- b:\n    c: [\n      x, # z\n    ]\n",
                Some("a:\n- b:\n    c: [\n      x, # z\n    new]\n"),
            ),
            (
                "a:\n- b:\n    c:\n    - x # y\n    # z\n    d: 1",
                Some("a:\n- b:\n    c:\n    - x # y\n    - new\n    # z\n    d: 1"),
            ),
            (
                "a:\r\n  - n: 1\r\n\r\n  # z\r\n  - n: 2\r\n",
                Some("a:\r\n  - n: 1\r\n    b:\r\n      c: [new]\r\n\r\n  # z\r\n  - n: 2\r\n"),
            ),
            ("a:\n- b:\n    c: # z\n", Some("a:\n- b:\n    c: [new] # z\n")),
            ("a:\n- b: null # z\n", Some("a:\n- b: {c: [new]} # z\n")),
            ("a:\n- b:\n    c: 'x' # z", Some("a:\n- b:\n    c: [x, new] # z")),
            ("d: &d [x]\na: [{b: {c: *d}}]", None),
            ("a: [{b: 1}]", None),
        ] {
            assert_eq!(add(old, &path, Node::List(vec![Node::Text("new".into())])).as_deref(), new, "{old}");
        }
    }

    #[test]
    fn lines_follow_the_last_item_and_its_comments() {
        for (old, new) in [
            ("orgs:\n- name: a", Some("orgs:\n- name: a\n- name: b\n  # of b\n")),
            (
                "Orgs: # all\r\n    - name: a\r\n      # of a\r\n\r\n# Slow\r\npoll: 60\r\n",
                Some(
                    "Orgs: # all\r\n    - name: a\r\n      # of a\r\n    - name: b\r\n      # of b\r\n\r\n# Slow\r\npoll: 60\r\n",
                ),
            ),
            ("orgs: [{name: a}]\n", None),
        ] {
            let items = ["- name: b".into(), "  # of b".into()];
            assert_eq!(add_lines(old, &[Step::Key("orgs".into())], &items).as_deref(), new, "{old}");
        }
    }
}
