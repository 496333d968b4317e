//! The links of a Markdown text, outside its code. One pass finds them: a regex would start again at each bracket.

use std::collections::HashSet;

/// Each costs a look at the disk or the parsing of a URL.
pub const MOST: usize = 10_000;
const MEDIA_TAGS: [&str; 6] = ["img", "image", "file", "pdf", "video", "audio"];

#[derive(Debug, PartialEq)]
pub struct Link {
    pub target: String,
    /// An image or a media tag, which is shown in place.
    pub is_embed: bool,
}

/// Each link once, and at most [`MOST`].
pub fn find(markdown: &str) -> Vec<Link> {
    let (mut links, mut seen, mut in_code) = (Vec::new(), HashSet::new(), false);
    for line in markdown.lines() {
        let is_fence = ["```", "~~~"].iter().any(|fence| line.trim_start().starts_with(fence));
        in_code ^= is_fence;
        if in_code || is_fence {
            continue;
        }
        in_line(line, |target, is_embed| {
            let untitled = target.split(" \"").next().unwrap_or(target).trim();
            if links.len() < MOST && seen.insert((untitled, is_embed)) {
                links.push(Link { target: untitled.into(), is_embed });
            }
        });
    }
    links
}

fn in_line<'a>(line: &'a str, mut take: impl FnMut(&'a str, bool)) {
    if let Some(target) = definition(line) {
        return take(target, false);
    }
    // For each open bracket, whether a `!` came before it.
    let (mut open, mut rest) = (Vec::new(), line);
    while let Some(at) = rest.find(['`', '\\', '[', ']', '<']) {
        let (mark, is_embed) = (rest.as_bytes()[at], rest[..at].ends_with('!'));
        rest = &rest[at + 1..];
        let mut found = None;
        match mark {
            b'`' => rest = rest.split_once('`').map_or(rest, |(_, after)| after),
            b'\\' => rest = rest.strip_prefix(['[', ']', '\\']).unwrap_or(rest),
            b'<' => found = media_source(rest).map(|found| (found, true)),
            b'[' => match wiki_target(rest) {
                Some(target) => found = Some((target, is_embed)),
                None => open.push(is_embed),
            },
            _ => found = open.pop().and_then(|is_embed| Some((target(rest)?, is_embed))),
        }
        if let Some(((target, after), is_embed)) = found {
            take(target, is_embed);
            rest = after;
        }
    }
}

/// `[name]: target`
fn definition(line: &str) -> Option<&str> {
    let text = Some(line.trim_start_matches(' ')).filter(|text| line.len() - text.len() <= 3)?;
    let (name, rest) = text.strip_prefix('[')?.split_once(']')?;
    let target = rest.strip_prefix(':').filter(|_| !name.is_empty() && !name.contains('^'))?.trim();
    let bracketed = in_angles(target).filter(|(_, after)| after.is_empty()).map(|(target, _)| target);
    bracketed.or((!target.is_empty() && !target.contains(char::is_whitespace)).then_some(target))
}

/// The text before the first of `stops`, and the text after it, if that stop begins `end`.
fn until<'a>(text: &'a str, stops: [char; 2], end: &str) -> Option<(&'a str, &'a str)> {
    let (inside, rest) = text.split_at(text.find(stops)?);
    Some((inside, rest.strip_prefix(end)?))
}

fn in_angles(text: &str) -> Option<(&str, &str)> {
    until(text.strip_prefix('<')?, ['<', '>'], ">").filter(|(inside, _)| !inside.is_empty())
}

/// After the first bracket of `[[target|label]]`. Like the next two, it also returns what follows the link.
fn wiki_target(text: &str) -> Option<(&str, &str)> {
    let (inside, after) = until(text.strip_prefix('[')?, ['[', ']'], "]]")?;
    Some((inside.split(['|', '#']).next().filter(|target| !target.is_empty())?, after))
}

/// `(target)`, which may hold one level of parentheses.
fn target(text: &str) -> Option<(&str, &str)> {
    let text = text.strip_prefix('(')?.trim_start();
    if let Some((target, rest)) = in_angles(text)
        && let Some((_, after)) = until(rest, ['(', ')'], ")")
    {
        return Some((target, after));
    }
    let mut is_nested = false;
    for (at, mark) in text.match_indices(['(', ')']) {
        match (mark, is_nested) {
            ("(", true) => return None,
            (")", false) => return (at > 0).then(|| (&text[..at], &text[at + 1..])),
            _ => is_nested = !is_nested,
        }
    }
    None
}

/// After the `<` of a tag.
fn media_source(text: &str) -> Option<(&str, &str)> {
    let tag = &text[..text.find(['<', '>']).unwrap_or(text.len())];
    let (name, attributes) = tag.split_once(char::is_whitespace)?;
    MEDIA_TAGS.iter().find(|known| name.eq_ignore_ascii_case(known))?;
    let value = ["src=", "source="].iter().find_map(|key| Some(attributes.split_once(key)?.1))?;
    let quote = value.chars().next().filter(|quote| matches!(quote, '"' | '\''))?;
    let (source, _) = value[1..].split_once(quote).filter(|(source, _)| !source.is_empty())?;
    Some((source, &text[tag.len()..]))
}

pub fn decoded(target: &str) -> String {
    percent_encoding::percent_decode_str(target).decode_utf8_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_are_found_as_editors_write_them() {
        for (text, target, is_embed) in [
            ("See ![a [b]](shot (1).png).", "shot (1).png", true),
            ("[a](<my spec.pdf> \"Title\")", "my spec.pdf", false),
            ("[a](spec.pdf \"Title\") (really)", "spec.pdf", false),
            ("![[Pasted image.png|300]]", "Pasted image.png", true),
            ("<IMG width=\"3\" src=\"a.png\">", "a.png", true),
            ("\t<pdf src=\"file://%7B\"></pdf>", "file://%7B", true),
            ("[log]: files/run.log", "files/run.log", false),
        ] {
            assert_eq!(find(text), [Link { target: target.into(), is_embed }], "{text}");
        }
        assert_eq!(find("`[a](b)`\n```\n![a](b)\n```\n- [ ] to do (soon)"), []);
    }

    #[test]
    fn a_line_of_unfinished_links_is_read_once() {
        for unit in ["\\[`id` ", "[", "[[a", "[](", "[](<", "[]((", "<img ", "[](a()[]"] {
            let links = find(&format!("{} )) ![a](last.png)", unit.repeat(50_000)));
            assert_eq!(links.last().unwrap().target, "last.png", "{unit}");
        }
    }
}
