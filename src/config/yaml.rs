//! The only file that touches `serde_yaml`, which is no longer maintained.

use std::fmt;
use std::path::Path;

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_yaml::Value;

use super::yaml_size::Size;
use super::{Problem, front_matter};
use crate::base::text::words;

const MOST_BRACKETS: usize = 10_000;
/// The parser keeps about 400 bytes for each value before the first can be counted.
const MOST_SEPARATORS: usize = 100_000;
const BRACKETS_PER_STEP: usize = 500;

/// Every scalar is the text as typed, so that `1.10` and `0755` reach their reader unchanged.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Node {
    #[default]
    Null,
    Text(String),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

/// One step of the way to a value.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Key(String),
    Index(usize),
}

impl Node {
    /// Where `step` leads among its entries or items. Keys match in any letter case.
    pub fn position(&self, step: &Step) -> Option<usize> {
        match (self, step) {
            (Node::Map(entries), Step::Key(key)) => {
                entries.iter().position(|(typed, _)| typed.trim().eq_ignore_ascii_case(key))
            }
            (Node::List(items), Step::Index(index)) => (*index < items.len()).then_some(*index),
            _ => None,
        }
    }

    pub fn at(&self, path: &[Step]) -> Option<&Node> {
        path.iter().try_fold(self, |node, step| match node {
            Node::Map(entries) => Some(&entries[node.position(step)?].1),
            Node::List(items) => Some(&items[node.position(step)?]),
            _ => None,
        })
    }

    /// `self` with an override laid over it: maps merge, lists replace and null clears.
    pub fn merged(&self, over: &Node) -> Node {
        let (Node::Map(base), Node::Map(over)) = (self, over) else { return over.clone() };
        let mut entries = base.clone();
        for (key, value) in over {
            match entries.iter_mut().find(|(other, _)| words::same(other, key)) {
                Some((_, old)) => *old = old.merged(value),
                None => entries.push((key.clone(), value.clone())),
            }
        }
        Node::Map(entries)
    }
}

/// `first_line` is the line of `file` on which `text` starts.
pub fn parse(file: &Path, text: &str, first_line: usize) -> Result<Node, Problem> {
    let text = "\n".repeat(first_line.saturating_sub(1)) + text;
    let normalized = normalize_spaces(&text);
    if let Some(limit) = excess(&text).or_else(|| (normalized != text).then(|| excess(&normalized)).flatten())
    {
        let cause = format!("its YAML is past the limit of {limit}");
        return Err(Problem::new(file, "", cause, "make it smaller or flatter, and use fewer `*` aliases"));
    }
    // Inside a value these spaces may be meant, so they are only replaced where they broke the structure.
    let result = match read(&text) {
        Ok(node) if normalized == text || !has_no_break_space_in_key(&node) => Ok(node),
        Ok(node) => Ok(read(&normalized).unwrap_or(node)),
        Err(error) => read(&normalized).map_err(|_| error),
    };
    result.map_err(|error| {
        let place = error.location().map(|at| format!("line {}", at.line())).unwrap_or_default();
        let fix =
            "check the indentation and brackets there, and put quotes around a value that holds `: ` or `#`, or starts with `*` or `@`";
        Problem::new(file, place, format!("not valid YAML: {error}"), fix)
    })
}

/// Quotes the plain value of a top-level `key` if YAML would cut it at a `#`. Line numbers stay.
pub fn keep_hashes(text: &str, key: &str) -> String {
    let lines: Vec<_> = front_matter::lines(text).map(|(_, line)| line).collect();
    let is_comment =
        |line: &str| line.trim().split(' ').next().is_some_and(|word| word.chars().all(|c| c == '#'));
    let is_content = |line: &&&str| !line.trim().is_empty() && !line.trim().starts_with(['#', '-']);
    let margin = lines.iter().find(is_content).map_or(0, |line| indent(line));
    let found = lines.iter().enumerate().find_map(|(at, line)| {
        let (name, value) = line.split_once(':')?;
        (indent(line) == margin && !is_item(line) && words::same(name, key)).then_some((at, name, value))
    });
    let Some((at, name, first)) = found else { return text.into() };
    let rest = lines[at + 1..].iter().take_while(|line| line.trim().is_empty() || indent(line) > margin);
    let end = at + 1 + rest.clone().count();
    let mut value = String::new();
    for line in [&first].into_iter().chain(rest).map(|line| line.trim()) {
        match line {
            "" => value.push('\n'),
            _ if is_comment(line) => {}
            _ if value.ends_with('\n') => value += line,
            _ => value.extend([" ", line]),
        }
    }
    let value = value.trim();
    let is_plain =
        !value.starts_with(['"', '\'', '|', '>', '[', '{', '&', '*', '!']) && !value.starts_with("- ");
    if !is_plain || !value.split_whitespace().any(|word| word.starts_with('#')) {
        return text.into();
    }
    let quoted = serde_json::Value::from(value);
    format!("{}{name}: {quoted}{}{}", lines[..at].concat(), "\n".repeat(end - at), lines[end..].concat())
}

/// As `keep_hashes`, for the `keys` of the indented block under `parent`.
pub fn keep_hashes_under(text: &str, parent: &str, keys: &[&str]) -> String {
    edit_block(text, parent, |lines| keys.iter().fold(lines.concat(), |block, key| keep_hashes(&block, key)))
}

/// Passes each item of the list under `parent` through `edit`, as an indented map. `edit` must keep the indentation.
pub fn edit_items(text: &str, parent: &str, edit: impl Fn(&str) -> String) -> String {
    edit_block(text, parent, |lines| {
        let margin = lines.iter().find(|line| is_item(line)).map(|line| indent(line));
        let starts = |line: &str| is_item(line) && Some(indent(line)) == margin;
        let edited = |item: &[&str]| {
            let text = item.concat();
            let Some(dash) = text.find('-').filter(|_| starts(item[0])) else { return text };
            let edited = edit(&text.replacen('-', " ", 1));
            edited.get(dash + 1..).map_or(text.clone(), |rest| format!("{}{rest}", &text[..=dash]))
        };
        lines.chunk_by(|_, next| !starts(next)).map(edited).collect()
    })
}

/// Replaces the lines that hold the value of the top-level key `parent`.
fn edit_block(text: &str, parent: &str, edit: impl FnOnce(&[&str]) -> String) -> String {
    let lines: Vec<_> = front_matter::lines(text).map(|(_, line)| line).collect();
    let is_empty = |text: &str| text.trim().is_empty() || text.trim().starts_with('#');
    let margin = lines.iter().find(|line| !is_empty(line) && line.trim() != "---").map(|line| indent(line));
    let opens = |line: &&str| {
        Some(indent(line)) == margin
            && !is_item(line)
            && line.split_once(':').is_some_and(|(name, rest)| words::same(name, parent) && is_empty(rest))
    };
    let Some(start) = lines.iter().position(opens).map(|at| at + 1) else { return text.into() };
    let is_inside = |line: &&&str| is_empty(line) || is_item(line) || Some(indent(line)) > margin;
    let end = start + lines[start..].iter().take_while(is_inside).count();
    format!("{}{}{}", lines[..start].concat(), edit(&lines[start..end]), lines[end..].concat())
}

/// A tab counts as in `normalize_spaces`.
fn indent(line: &str) -> usize {
    line.chars().take_while(|c| c.is_whitespace()).map(|c| if c == '\t' { 2 } else { 1 }).sum()
}

fn is_item(line: &str) -> bool {
    line.split_whitespace().next() == Some("-")
}

/// A scalar that any YAML reader takes for exactly this text.
pub fn quote(text: &str) -> String {
    match serde_yaml::to_string(text) {
        Ok(plain) if plain.lines().count() == 1 && !text.contains([',', '[', ']', '{', '}', '\n']) => {
            plain.trim_end().to_string()
        }
        _ => serde_json::Value::from(crate::base::text::fence::printable(text)).to_string(),
    }
}

/// The limit that the text exceeds, found before anything is built from it.
fn excess(text: &str) -> Option<String> {
    let brackets = || text.match_indices(['[', '{']).map(|(at, _)| at);
    if brackets().nth(MOST_BRACKETS).is_some() {
        return Some(format!("{MOST_BRACKETS} opening brackets"));
    }
    let is_separator =
        |pair: &&[u8]| pair[0] == b',' || (b"-?:".contains(&pair[0]) && !pair[1].is_ascii_alphanumeric());
    if text.as_bytes().windows(2).filter(is_separator).nth(MOST_SEPARATORS).is_some() {
        return Some(format!("{MOST_SEPARATORS} separators"));
    }
    // The parser reads all before it reports, in time that grows with the square of the depth.
    // Parsing longer and longer prefixes stops it soon after the limit.
    brackets().step_by(BRACKETS_PER_STEP).skip(1).chain([text.len()]).find_map(|end| {
        let mut size = Size::new(text);
        let _ = (&mut size).deserialize(serde_yaml::Deserializer::from_str(&text[..end]));
        size.excess
    })
}

fn read(text: &str) -> Result<Node, serde_yaml::Error> {
    // The first pass finds the shape; knowing it, the second can ask for each scalar's source text.
    let shape: Value = serde_yaml::from_str(text)?;
    if shape.is_null() {
        return Ok(Node::Null);
    }
    Shaped(&shape).deserialize(serde_yaml::Deserializer::from_str(text))
}

/// Tabs as indentation, and the no-break spaces that come with text copied from a web page.
fn normalize_spaces(text: &str) -> String {
    let lines = text.split('\n').map(|line| {
        let line = line.replace('\u{a0}', " ");
        let rest = line.trim_start_matches([' ', '\t']);
        line[..line.len() - rest.len()].replace('\t', "  ") + rest
    });
    lines.collect::<Vec<_>>().join("\n")
}

fn has_no_break_space_in_key(node: &Node) -> bool {
    match node {
        Node::Map(entries) => {
            entries.iter().any(|(key, value)| key.contains('\u{a0}') || has_no_break_space_in_key(value))
        }
        Node::List(items) => items.iter().any(has_no_break_space_in_key),
        Node::Text(text) => text.contains(":\u{a0}"),
        Node::Null => false,
    }
}

struct Shaped<'a>(&'a Value);

impl<'de> DeserializeSeed<'de> for Shaped<'_> {
    type Value = Node;

    fn deserialize<D: Deserializer<'de>>(self, source: D) -> Result<Node, D::Error> {
        match self.0 {
            Value::Null => source.deserialize_ignored_any(IgnoredAny).map(|_| Node::Null),
            Value::Sequence(_) => source.deserialize_seq(self),
            Value::Mapping(_) => source.deserialize_map(self),
            Value::Tagged(tagged) => {
                Err(serde::de::Error::custom(format!("`{}` starts with `!`", tagged.tag)))
            }
            _ => source.deserialize_str(self),
        }
    }
}

impl<'de> Visitor<'de> for Shaped<'_> {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value, a list or a map")
    }

    fn visit_str<E>(self, text: &str) -> Result<Node, E> {
        Ok(Node::Text(text.to_string()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut source: A) -> Result<Node, A::Error> {
        let mut items = Vec::new();
        for shape in self.0.as_sequence().into_iter().flatten() {
            items.extend(source.next_element_seed(Shaped(shape))?);
        }
        Ok(Node::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut source: A) -> Result<Node, A::Error> {
        let (mut entries, mut inherited) = (Vec::new(), Node::Map(Vec::new()));
        for (_, shape) in self.0.as_mapping().into_iter().flatten() {
            let key: String = source.next_key()?.unwrap_or_default();
            match source.next_value_seed(Shaped(shape))? {
                shared @ Node::Map(_) if key == "<<" => inherited = shared,
                value => entries.push((key, value)),
            }
        }
        let has_inherited = inherited != Node::Map(Vec::new());
        Ok(if has_inherited { inherited.merged(&Node::Map(entries)) } else { Node::Map(entries) })
    }
}

/// The byte at which the value at `path` starts. The parser tells a position only with an error, so this causes one.
pub fn start_of(text: &str, path: &[Step]) -> Option<usize> {
    let at = FailAt(path).deserialize(serde_yaml::Deserializer::from_str(text)).err()?.location()?;
    let (start, line) =
        super::front_matter::lines(text).nth(at.line().checked_sub(1)?).unwrap_or((text.len(), ""));
    Some(start + line.chars().take(at.column().saturating_sub(1)).map(char::len_utf8).sum::<usize>())
}

struct FailAt<'a>(&'a [Step]);

impl<'de> DeserializeSeed<'de> for FailAt<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, source: D) -> Result<(), D::Error> {
        source.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for FailAt<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list or a map")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut source: A) -> Result<(), A::Error> {
        let [Step::Index(index), rest @ ..] = self.0 else { return Err(serde::de::Error::custom("here")) };
        (0..*index).try_for_each(|_| source.next_element::<IgnoredAny>().map(drop))?;
        source.next_element_seed(FailAt(rest)).map(drop)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut source: A) -> Result<(), A::Error> {
        let [Step::Key(wanted), rest @ ..] = self.0 else { return Err(serde::de::Error::custom("here")) };
        while let Some(key) = source.next_key::<String>()? {
            match key.trim().eq_ignore_ascii_case(wanted) {
                true => source.next_value_seed(FailAt(rest))?,
                false => source.next_value::<IgnoredAny>().map(drop)?,
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn node(text: &str) -> Node {
        parse(Path::new("f"), text, 1).unwrap()
    }

    #[test]
    fn scalars_keep_their_spelling() {
        let texts = ["1.10", "0755", "3:17", "True"].map(|text| Node::Text(text.into()));
        assert_eq!(node("[1.10, 0755, 3:17, True]"), Node::List(texts.into()));
    }

    #[test]
    fn maps_merge_lists_replace_and_null_clears() {
        let merged = node("{a: {x: 1, y: 2}, b: [1, 2], c: 3}").merged(&node("{A: {y: 5}, b: [9], c: null}"));
        assert_eq!(merged, node("{a: {x: 1, y: 5}, b: [9], c: null}"));
    }

    #[test]
    fn tabs_and_no_break_spaces_read_like_spaces() {
        assert_eq!(node("a:\n\tb: 1\n"), node("a: {b: 1}"));
        assert_eq!(node("a:\n\u{a0}\u{a0}b:\u{a0}1\n"), node("a: {b: 1}"));
    }

    #[test]
    fn an_error_names_the_line_of_the_file() {
        assert_eq!(parse(Path::new("f"), "a: 1\nb: c: d\n", 5).unwrap_err().place, "line 6");
    }

    #[test]
    fn bombs_are_refused_by_the_limit_that_they_pass() {
        let repeated = |value: String| format!("a: &a {value}\nb: [{}]", "*a,".repeat(5000));
        let level = |n: usize| format!("a{}: &a{} [{}]\n", n + 1, n + 1, format!("*a{n},").repeat(9));
        for (text, limit) in [
            (
                format!("a0: &a0 [{}]\n{}", "x,".repeat(99), (0..12).map(level).collect::<String>()),
                "50000 values",
            ),
            (repeated("z".repeat(20_000)), "4 MiB"),
            (repeated(format!("0.{}", "1".repeat(20_000))), "4 MiB"),
            (repeated(format!("!{} z", "z".repeat(20_000))), "4 MiB"),
            ("[".repeat(500_000), "10000 opening brackets"),
            ("[']',".repeat(9000), "32 levels"),
            ("- ".repeat(5000), "32 levels"),
            ("? ".repeat(500_000), "100000 separators"),
            ("&a [*a]".into(), "32 levels"),
            ((0..1001).map(|n| format!("k{n}: v\n")).collect(), "1000 keys"),
        ] {
            let problem = parse(Path::new("f"), &text, 1).unwrap_err().to_string();
            assert!(problem.contains(limit), "{limit}: {problem}");
        }
        node(&(0..1000).map(|n| format!("k{n}: [v]\n")).collect::<String>());
    }

    #[test]
    fn quoted_text_reads_back() {
        for text in ["plain", "a: b", "null", "- x", "two\nlines", "#1", "it's \"so\"", "a, b]", ""] {
            assert_eq!(node(&format!("[{}]", quote(text))), Node::List(vec![Node::Text(text.into())]));
        }
    }

    #[test]
    fn a_hash_in_plain_prose_is_kept() {
        for (typed, meant) in [
            ("Look at issue #12 but do not close it", "Look at issue #12 but do not close it"),
            ("#12 is \"open\"", "#12 is \"open\""),
            ("Look at\r\n  #12 and\r\n  # a remark\r\n\r\n  at #13\r\n", "Look at #12 and\nat #13"),
            ("\n  Look at #12", "Look at #12"),
            ("\"Look\" # a remark", "Look"),
            ("# a remark\n  Look", "Look"),
            ("|\n  Look at #12\n  prompt: a #1", "Look at #12\nprompt: a #1\n"),
        ] {
            let text = keep_hashes(&format!("# A job\nname: a # b\nPrompt: {typed}\nat: 1\n"), "prompt");
            assert_eq!(node(&text), node(&format!("name: a\nPrompt: {}\nat: 1", quote(meant))), "{typed}");
        }
        let broken = keep_hashes("prompt: a #1\n  b\nc: d: e\n", "prompt");
        assert_eq!(parse(Path::new("f"), &broken, 1).unwrap_err().place, "line 3");
    }
}
