//! Removes from an issue's text what its rendered page hides, since nobody has read that before a release.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd};
use regex_lite::{Captures, Regex};

use crate::base::sort;
use crate::base::text::fence;

type Spanned<'a> = (Event<'a>, Range<usize>);
type Edit = (Range<usize>, String);

/// A comment or declaration, or else a tag with its start, its attributes and its end.
static HTML: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(concat!(
        r"(?is)<!--.*?(?:-->|$)|<\?.*?(?:\?>|$)|<!\[CDATA\[.*?(?:\]\]>|$)|<![^>]*>?",
        r#"|(</?[a-z][^\s/>]*)((?:=\s*"[^"]*"|=\s*'[^']*'|[^>])*)(>?)"#
    ))
    .ok()
});
static ADDRESS: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"(?i)\s(?:href|src)\s*=\s*(?:"[^"\s]*"|'[^'\s]*'|[^\s"']+)"#).ok());

/// Code is shown as typed, so it stays.
pub fn visible(markdown: &str) -> String {
    // An invisible character decides what is markup: the page has it, and the session's text does not.
    let as_rendered = without_hidden_markup(markdown);
    without_hidden_markup(&without_invisible(&as_rendered)).trim().to_string()
}

/// A title is not Markdown, so only characters can hide in it.
pub fn visible_title(title: &str) -> String {
    without_invisible(title).replace('\n', " ").trim().to_string()
}

/// Joiners and style selectors shape emoji and some scripts, so two of them may follow a character outside ASCII.
fn without_invisible(text: &str) -> String {
    let mut allowed = 0;
    let is_kept = |c: &char| match c {
        '\u{200c}' | '\u{200d}' | '\u{fe0e}' | '\u{fe0f}' => {
            allowed -= 1;
            allowed >= 0
        }
        _ => {
            allowed = if c.is_ascii() { 0_i64 } else { 2 };
            true
        }
    };
    fence::printable(text).chars().filter(|c| !is_ignorable(*c)).filter(is_kept).collect()
}

/// The rest of Unicode's default ignorable characters, which `fence::printable` keeps.
fn is_ignorable(c: char) -> bool {
    matches!(c,
        '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}' | '\u{180b}'..='\u{180f}'
        | '\u{200e}' | '\u{200f}' | '\u{2061}'..='\u{206f}' | '\u{3164}' | '\u{fe00}'..='\u{fe0d}' | '\u{ffa0}'
        | '\u{fff0}'..='\u{fffb}' | '\u{1bca0}'..='\u{1bca3}' | '\u{1d173}'..='\u{1d17a}' | '\u{e0080}'..='\u{e0fff}')
}

fn without_hidden_markup(text: &str) -> String {
    let parser = Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES);
    let events: Vec<_> = parser.into_offset_iter().collect();
    let mut edits = link_definitions(text, &events);
    edits.extend(unused_footnotes(&events));
    edits.extend((0..events.len()).filter_map(|at| edit_at(text, &events, at)));
    sort::by_key(&mut edits, |(range, _)| (range.start, usize::MAX - range.end));
    let (mut shown, mut at) = (String::new(), 0);
    for (range, replacement) in edits {
        if range.start >= at {
            shown.extend([&text[at..range.start], &replacement]);
            at = range.end;
        }
    }
    shown + &text[at..]
}

fn edit_at(text: &str, events: &[Spanned], at: usize) -> Option<Edit> {
    let (event, range) = events[at].clone();
    let source = &text[range.clone()];
    match event {
        Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => Some((range, visible_html(source))),
        Event::Start(Tag::Image { dest_url, .. }) => Some((range, format!("![]({dest_url})"))),
        Event::Start(Tag::Link { link_type: LinkType::Autolink | LinkType::Email, .. }) => None,
        Event::Start(Tag::Link { link_type, dest_url, title, .. }) => {
            let (label, has_image) = link_label(&events[at + 1..]);
            if label.trim().is_empty() && !has_image {
                return Some((range, label));
            }
            // Its definition is left out, so it gets the address.
            (link_type != LinkType::Inline || !title.is_empty())
                .then(|| (range, format!("[{label}]({dest_url})")))
        }
        // Only the language shows.
        Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => {
            let line = source.lines().next()?;
            let info = line.trim_start_matches(['`', '~']).trim_start();
            let rest = &info[info.find(char::is_whitespace)?..];
            let end = range.start + line.len();
            Some((end - rest.len()..end, String::new()))
        }
        // A row shows no more cells than the table's head has.
        Event::End(TagEnd::TableRow) => {
            let rest = events[at.checked_sub(1)?].1.end..range.start + source.trim_end().len();
            text.get(rest.clone())?.contains(char::is_alphanumeric).then(|| (rest, "|".into()))
        }
        _ => None,
    }
}

/// The words up to the link's end or its first image, and whether it has one.
fn link_label(events: &[Spanned]) -> (String, bool) {
    let mut label = String::new();
    for (event, _) in events {
        match event {
            Event::Text(words) | Event::Code(words) => label += words,
            Event::Start(Tag::Image { .. }) => return (label, true),
            Event::End(TagEnd::Link) => break,
            _ => {}
        }
    }
    (label, false)
}

/// They are what lies between the blocks. The parser's own list has only the first of each name.
fn link_definitions(text: &str, events: &[Spanned]) -> Vec<Edit> {
    let shown = events.iter().filter_map(|(event, range)| match event {
        Event::Start(Tag::BlockQuote(_) | Tag::List(_) | Tag::Item) | Event::End(_) => None,
        Event::Start(Tag::FootnoteDefinition(_)) => {
            Some(range.start..range.start + text[range.clone()].find("]:")?)
        }
        _ => Some(range.clone()),
    });
    let definition_in = |gap: Range<usize>| {
        let between = text.get(gap.clone())?;
        let start = between.find('[')?;
        // The marks of a list or a quote may follow on later lines.
        let last =
            between.rfind(|c: char| !(c.is_whitespace() || c.is_ascii_digit() || "-+*>.)".contains(c)))?;
        let end = between[last..].find('\n').map_or(between.len(), |end| last + end);
        Some((gap.start + start..gap.start + end, String::new()))
    };
    let (mut edits, mut at) = (Vec::new(), 0);
    for range in shown {
        edits.extend(definition_in(at..range.start));
        at = at.max(range.end);
    }
    edits.extend(definition_in(at..text.len()));
    edits
}

/// The page shows the first footnote of each name that the text itself refers to.
fn unused_footnotes(events: &[Spanned]) -> Vec<Edit> {
    let (mut used, mut footnotes) = (HashSet::new(), Vec::<(String, Range<usize>)>::new());
    for (event, range) in events {
        match event {
            Event::Start(Tag::FootnoteDefinition(name)) => {
                footnotes.push((name.to_lowercase(), range.clone()))
            }
            Event::FootnoteReference(name)
                if footnotes.last().is_none_or(|(_, last)| last.end <= range.start) =>
            {
                used.insert(name.to_lowercase());
            }
            _ => {}
        }
    }
    footnotes
        .into_iter()
        .filter(|(name, _)| !used.remove(name))
        .map(|(_, range)| (range, String::new()))
        .collect()
}

/// Without comments and declarations. A tag keeps only its address.
fn visible_html(html: &str) -> String {
    let (Some(markup), Some(address)) = (&*HTML, &*ADDRESS) else { return String::new() };
    let shown = |found: &Captures| match found.get(1) {
        Some(start) => {
            let address = address.find(&found[2]).map_or("", |address| address.as_str());
            format!("{}{address}{}", start.as_str(), &found[3])
        }
        None => String::new(),
    };
    markup.replace_all(html, shown).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_the_page_hides_is_removed() {
        for (typed, shown) in [
            ("a <!-- secret --> b", "a  b"),
            ("a\n\n<!--\nsecret\n\nmore\n-->\n\nb", "a\n\n\n\nb"),
            ("a\n\n<!\u{200b}-- secret", "a"),
            ("a `\u{200b}`` <!-- secret --> ```", "a ```  ```"),
            ("a\n\n[//]: # (secret)", "a"),
            ("[a]: u\n[a]: secret\n\n- b\n- [a]: secret\n- c", "- b\n- \n- c"),
            ("![secret](x.png) <img alt='secret' src=y.png>", "![](x.png) <img src=y.png>"),
            ("a <a name='se>cret' href=\"u\" secret>b</a>", "a <a href=\"u\">b</a>"),
            ("a\n\n<![CDATA[ > secret ]]>\n\n<!DOCTYPE secret>", "a"),
            ("[see](u \"secret\") [it][1]\n\n[1]: v 'secret'", "[see](u) [it](v)"),
            ("a[](secret)[ ](<a secret>)b", "a b"),
            ("a[^1]\n\n[^1]: b c\n\n[^2]: a secret[^2]", "a[^1]\n\n[^1]: b c"),
            ("| a |\n|---|\n| b | secret |\n| c |", "| a |\n|---|\n| b |\n| c |"),
            ("```sh secret\r\na\r\n```", "```sh\na\n```"),
            ("a\u{e0041}\u{2062}\u{200c}\u{200d}\u{fe00}\u{3164}b", "ab"),
        ] {
            assert_eq!(visible(typed), shown);
        }
    }

    #[test]
    fn what_the_page_shows_stays() {
        for typed in [
            "`<!-- a -->`\n```\n<!-- b -->\n[c]: d\n```",
            "- [ ] a \\[b] [c](d)\n- [x] Vec<u8>\n\n> [!NOTE]\n> <https://example.com>",
            "| a | b |\n|---|---|\n| c |\n| `d` | [e](f) |",
            "\u{2764}\u{fe0f}\u{200d}\u{1f525} \u{645}\u{6cc}\u{200c}\u{631}",
        ] {
            assert_eq!(visible(typed), typed);
        }
    }
}
