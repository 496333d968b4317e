//! Markdown from a session or a card as HTML that runs nothing and loads nothing.

use maud::{Markup, PreEscaped, html};
use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, LinkType, Options, Parser, Tag, TagEnd};

use crate::base::text::secrets;

const EXTENSIONS: Options =
    Options::ENABLE_TABLES.union(Options::ENABLE_STRIKETHROUGH).union(Options::ENABLE_TASKLISTS);

pub fn html(text: &str) -> Markup {
    // The end of each open link or image.
    let mut ends = Vec::new();
    let events =
        pulldown_cmark::TextMergeStream::new(Parser::new_ext(text, EXTENSIONS)).map(|event| match event {
            // An entity or a backslash may have hidden a secret until now.
            Event::Text(text) => Event::Text(secrets::mask(&text).into()),
            Event::Html(raw) | Event::InlineHtml(raw) => Event::Text(raw),
            Event::Start(Tag::HtmlBlock) => Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)),
            Event::Start(Tag::CodeBlock(_)) => Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)),
            Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::CodeBlock),
            Event::SoftBreak => Event::HardBreak,
            Event::Start(Tag::Heading { level, .. }) => {
                Event::Start(Tag::Heading { level: lowered(level), id: None, classes: vec![], attrs: vec![] })
            }
            Event::End(TagEnd::Heading(level)) => Event::End(TagEnd::Heading(lowered(level))),
            // The page's policy allows no inline style, which is how a column is aligned.
            Event::Start(Tag::Table(columns)) => {
                Event::Start(Tag::Table(vec![pulldown_cmark::Alignment::None; columns.len()]))
            }
            Event::Start(Tag::Link { link_type, dest_url, .. } | Tag::Image { link_type, dest_url, .. }) => {
                let url = if link_type == LinkType::Email {
                    format!("mailto:{dest_url}")
                } else {
                    secrets::mask(&dest_url)
                };
                let (start, end) = link(&url, ends.is_empty());
                ends.push(end);
                Event::InlineHtml(start.into())
            }
            Event::End(TagEnd::Link | TagEnd::Image) => {
                Event::InlineHtml(ends.pop().unwrap_or_default().into())
            }
            other => other,
        });
    let mut page = String::new();
    pulldown_cmark::html::push_html(&mut page, events);
    PreEscaped(page)
}

/// The page has its own `h1` and `h2`.
fn lowered(level: HeadingLevel) -> HeadingLevel {
    HeadingLevel::try_from(level as usize + 2).unwrap_or(HeadingLevel::H6)
}

/// What goes around a link's words. An image is a link too. Any other kind of address is shown as text.
fn link(url: &str, is_outermost: bool) -> (String, String) {
    let escaped = html! { (url) }.into_string();
    let is_safe =
        url::Url::parse(url).is_ok_and(|parsed| ["https", "http", "mailto"].contains(&parsed.scheme()));
    match (is_outermost, is_safe && (url.contains("://") || url.starts_with("mailto:"))) {
        (true, true) => {
            (format!(r#"<a href="{escaped}" title="{escaped}" rel="noreferrer">"#), " ↗</a>".into())
        }
        (true, false) => (String::new(), format!(" (<code>{escaped}</code>)")),
        (false, _) => Default::default(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(text: &str) -> String {
        html(text).into_string()
    }

    #[test]
    fn lists_tables_and_code_are_shown() {
        let page =
            shown("# Done\n\n1. *one*\n\n| a | b |\n|--:|---|\n| 1 | `2` |\n\n```sh\nls <x>\n```\nA\nB");
        for part in
            ["<h3>Done</h3>", "<li><em>one</em></li>", "<td>1</td>", "<pre><code>ls &lt;x&gt;\n", "A<br />"]
        {
            assert!(page.contains(part), "{part} is missing from {page}");
        }
    }

    #[test]
    fn html_images_and_unsafe_links_are_inert() {
        for text in [
            "<script>alert(1)</script>",
            "a <img src=x onerror=alert(1)> b",
            "[x](javascript:alert(1))",
            "[x](JaVa&#115;cript:alert(1))",
            "<data:text/html,x>",
            "[x](/api/pause)",
            "[x](http:/api/pause)",
            "[x](//example.com)",
            "![x](data:image/png;base64,AA)",
        ] {
            let page = shown(text);
            assert!(!["<script", "<img", "<a "].iter().any(|tag| page.contains(tag)), "{page}");
        }
        let page = shown(r#"![plot](https://example.com/a"b.png)"#);
        assert!(
            page.contains(r#"<a href="https://example.com/a&quot;b.png""#) && !page.contains("<img"),
            "{page}"
        );
    }
}
