//! What a page's Markdown only points to: sub-pages, databases, and blocks that Notion left out.

use super::replies::Markdown;
use crate::base::text::cut;
use crate::config::link;

/// Something that can be read with a request of its own.
pub struct Part {
    pub id: String,
    /// Starts a sentence.
    pub name: String,
}

/// The parts that can be read, and a sentence for each one that cannot. `text` is the page's, without signatures.
pub fn outside(text: &str, page: &Markdown) -> (Vec<Part>, Vec<String>) {
    let (mut parts, mut missing, mut in_code) = (Vec::new(), Vec::new(), false);
    let left_out: Vec<_> = page.unknown_block_ids.iter().filter_map(|id| link::dashed(id)).collect();
    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty()).peekable();
    while let Some(line) = lines.next() {
        in_code ^= line.starts_with("```");
        let Some(tag) = line.strip_prefix('<').filter(|_| !in_code) else { continue };
        let (url, title) = (attribute(tag, "url").unwrap_or_default(), title(tag));
        let is_empty = tag.ends_with("/>")
            || tag.contains("></")
            || lines.peek().is_some_and(|next| next.starts_with("</synced"));
        let place = cut::line(url, 300);
        match tag.split([' ', '>', '/']).next().unwrap_or_default() {
            "page" => match link::page_id(url) {
                Some(id) => parts.push(Part { id, name: format!("The sub-page \"{title}\"") }),
                None => missing.push(format!("The sub-page \"{title}\" was not read.")),
            },
            "database" => missing.push(format!("The rows of the database \"{title}\" were not read.")),
            "meeting-notes" => missing.push("The transcript of a meeting note was not read.".into()),
            // Those that Notion lists are read below.
            "unknown"
                if url.rsplit('#').next().and_then(link::dashed).is_some_and(|id| left_out.contains(&id)) => {
            }
            "unknown" => {
                let kind = cut::line(attribute(tag, "alt").unwrap_or("unknown"), 40);
                missing.push(format!("Notion gives no text for a block of the type `{kind}`: {place}"));
            }
            name if name.starts_with("synced") && is_empty => {
                missing.push(format!("A synced block is empty, or its original is not shared: {place}"));
            }
            _ => {}
        }
    }
    if page.truncated && left_out.is_empty() {
        missing.push("Notion sent only a part of the text.".into());
    }
    parts.extend(left_out.into_iter().map(|id| Part { name: format!("The block {id}"), id }));
    (parts, missing)
}

fn attribute<'a>(tag: &'a str, name: &str) -> Option<&'a str> {
    tag.split_once(&format!(" {name}=\""))?.1.split('"').next()
}

fn title(tag: &str) -> String {
    let inside =
        tag.split_once('>').map_or("", |(_, rest)| rest.rsplit_once("</").map_or(rest, |(inside, _)| inside));
    cut::line(inside, 120)
}
