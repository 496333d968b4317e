//! A page's body, as blocks and as Markdown. A block is one line, or one fenced piece of code.
//! Lines with one more leading tab are its children.

use serde_json::{Value, json};

use super::refusal::{Answer, array, invalid, require, rich_text, string};
use super::render;
use super::world::{Block, Page, World};

const PREFIXES: [(&str, &str); 7] = [
    ("heading_1", "# "),
    ("heading_2", "## "),
    ("heading_3", "### "),
    ("to_do", "- [ ] "),
    ("bulleted_list_item", "- "),
    ("quote", "> "),
    ("paragraph", ""),
];

pub fn markdown(page: &Page) -> String {
    page.blocks.iter().map(|block| block.markdown.as_str()).collect::<Vec<_>>().join("\n")
}

pub fn markdown_reply(page: &Page) -> Value {
    let lines: Vec<_> = page.blocks.iter().map(as_read).collect();
    json!({"object": "page_markdown", "id": page.id, "markdown": lines.join("\n"),
           "truncated": page.truncated, "unknown_block_ids": []})
}

fn file_link(text: &str) -> Option<&str> {
    text.strip_prefix("<file src=\"")?.split('"').next()
}

/// A file block reads back as a reference to itself, without its link.
fn as_read(block: &Block) -> String {
    let Some(link) = file_link(&block.markdown) else { return block.markdown.clone() };
    let name = link.split('?').next().unwrap().rsplit('/').next().unwrap();
    let reference = json!({"source": format!("attachment:{}:{name}", block.id),
                           "permissionRecord": {"table": "block", "id": block.id}});
    let encoded: String = url::form_urlencoded::byte_serialize(reference.to_string().as_bytes()).collect();
    format!("<file src=\"file://{encoded}\"></file>")
}

fn depth(block: &Block) -> usize {
    block.markdown.len() - block.markdown.trim_start_matches('\t').len()
}

/// One level below the page or one of its blocks.
pub fn children<'a>(page: &'a Page, parent: &str) -> Vec<&'a Block> {
    let at = page.blocks.iter().position(|block| block.id == parent);
    let (start, level) = at.map_or((0, 0), |at| (at + 1, depth(&page.blocks[at]) + 1));
    let below = page.blocks[start..].iter().take_while(|block| depth(block) >= level);
    below.filter(|block| depth(block) == level).collect()
}

fn split(markdown: &str) -> Vec<String> {
    let (mut blocks, mut in_code) = (Vec::<String>::new(), false);
    for line in markdown.lines() {
        match blocks.last_mut() {
            Some(code) if in_code => *code += &format!("\n{line}"),
            _ if line.trim().is_empty() => {}
            _ => blocks.push(line.into()),
        }
        in_code ^= line.starts_with("```");
    }
    blocks
}

/// Blocks whose text stays keep their ids.
pub fn replace(world: &mut World, at: usize, markdown: &str) {
    let mut old = std::mem::take(&mut world.pages[at].blocks);
    for markdown in split(markdown) {
        let kept = old.iter().position(|block| block.markdown == markdown).map(|kept| old.remove(kept).id);
        let id = kept.unwrap_or_else(|| world.new_id());
        world.block_pages.insert(id.clone(), at);
        world.pages[at].blocks.push(Block { id, markdown });
    }
}

/// Only v2 is taken, as by API version 2026-12-01. In it, a single newline does not end a paragraph.
pub fn checked_markdown(body: &Value, value: &Value) -> Answer<String> {
    require(body["markdown_version"] == "v2", "markdown_version should be `v2`.")?;
    let (mut text, mut in_code, mut in_paragraph) = (String::new(), false, false);
    for line in string(value, "markdown")?.lines() {
        let is_prose = !in_code && line.starts_with(char::is_alphabetic);
        text += if in_paragraph && is_prose { " " } else { "\n" };
        text += line;
        (in_code, in_paragraph) = (in_code ^ line.starts_with("```"), is_prose);
    }
    require(split(&text).len() <= 1000, "A request may create 1000 blocks at most.")?;
    Ok(text)
}

/// The page's new Markdown after a `PATCH /pages/{id}/markdown`.
pub fn patched(page: &Page, body: &Value) -> Answer<String> {
    let (kind, old) = (string(&body["type"], "type")?, markdown(page));
    let command = &body[kind];
    match kind {
        "replace_content" => checked_markdown(body, &command["new_str"]),
        "insert_content" => {
            let new = checked_markdown(body, &command["content"])?;
            Ok(if command["position"]["type"] == "start" {
                format!("{new}\n{old}")
            } else {
                format!("{old}\n{new}")
            })
        }
        "update_content" => {
            array(&command["content_updates"], "content_updates")?.iter().try_fold(old, |text, update| {
                let from = string(&update["old_str"], "old_str")?;
                require(text.matches(from).count() == 1, "old_str should match exactly once.")?;
                Ok(text.replace(from, string(&update["new_str"], "new_str")?))
            })
        }
        _ => Err(invalid(format!("`{kind}` is not a Markdown command."))),
    }
}

/// Blocks of a request, as they read back in Markdown.
pub fn from_blocks(children: &Value) -> Answer<String> {
    let lines = array(children, "children")?.iter().map(|block| {
        if block.get("divider").is_some() {
            return Ok("---".to_string());
        }
        if let Some(code) = block.get("code") {
            return Ok(format!("```\n{}\n```", rich_text(&code["rich_text"])?));
        }
        let known = PREFIXES.iter().find(|(kind, _)| block.get(kind).is_some());
        let (kind, prefix) = known.ok_or_else(|| invalid(format!("`{block}` has no block type.")))?;
        Ok(format!("{prefix}{}", escape(&rich_text(&block[kind]["rich_text"])?)))
    });
    Ok(lines.collect::<Answer<Vec<_>>>()?.join("\n"))
}

fn escape(text: &str) -> String {
    let escaped = text.chars().map(|letter| match letter {
        '\n' => "<br>".to_string(),
        _ if "\\*_~`$[]<>{}|^#".contains(letter) => format!("\\{letter}"),
        _ => letter.to_string(),
    });
    escaped.collect()
}

pub fn block(page: &Page, block: &Block) -> Value {
    let text = block.markdown.trim_start_matches('\t');
    let image = text.strip_prefix("![").and_then(|rest| rest.strip_suffix(')')?.split_once("]("));
    let (kind, details) = if let Some((caption, url)) = image {
        ("image", json!({"type": "file", "file": {"url": url}, "caption": render::rich_text(caption)}))
    } else if let Some(link) = file_link(text) {
        ("file", super::files::object(link))
    } else if text == "---" {
        ("divider", json!({}))
    } else if text.starts_with("```") {
        let code = text.split_once('\n').map_or("", |(_, code)| code.trim_end_matches("\n```"));
        ("code", json!({"rich_text": render::rich_text(code), "language": "plain text"}))
    } else {
        let (kind, prefix) = PREFIXES.iter().find(|(_, prefix)| text.starts_with(prefix)).unwrap();
        (*kind, json!({"rich_text": render::rich_text(&text[prefix.len()..])}))
    };
    json!({"object": "block", "id": block.id, "parent": {"type": "page_id", "page_id": page.id},
           "has_children": !children(page, &block.id).is_empty(), "in_trash": false, "type": kind, kind: details})
}
