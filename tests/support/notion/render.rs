//! Objects in the shape that Notion answers with.

use chrono::{DateTime, SecondsFormat, Utc};
use serde_json::{Map, Value, json};

use super::refusal::{Answer, invalid, require};
use super::world::{Bot, Column, Comment, Page, Source, Version, World};

pub fn time(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Millis, true)
}

pub fn url(id: &str) -> String {
    format!("https://app.notion.com/p/{}", id.replace('-', ""))
}

pub fn user(id: &str) -> Value {
    json!({"object": "user", "id": id})
}

pub fn rich_text(text: &str) -> Value {
    let characters: Vec<char> = text.chars().collect();
    let piece = |piece: &[char]| {
        let text = String::from_iter(piece);
        json!({"type": "text", "text": {"content": text, "link": null}, "plain_text": text, "href": null})
    };
    characters.chunks(1000).map(piece).collect()
}

pub fn list(kind: &str, results: Vec<Value>, next: Option<String>) -> Value {
    json!({"object": "list", "results": results, "has_more": next.is_some(), "next_cursor": next,
           "type": kind, kind: {}})
}

pub fn page_size(asked: &Value) -> Answer<usize> {
    let size = if asked.is_null() {
        Some(100)
    } else {
        asked.as_u64().or(asked.as_str().and_then(|text| text.parse().ok()))
    };
    size.filter(|size| (1..=100).contains(size))
        .map(|size| size as usize)
        .ok_or_else(|| invalid("page_size should be ≤ `100`."))
}

/// One page of a short list. `paging` holds `start_cursor` and `page_size`.
pub fn paged(kind: &str, all: Vec<Value>, paging: &Value) -> Answer {
    let size = page_size(&paging["page_size"])?;
    let start = match paging["start_cursor"].as_str() {
        None => 0,
        Some(cursor) => cursor.strip_prefix("c:").and_then(|at| at.parse().ok()).unwrap_or(usize::MAX),
    };
    require(start <= all.len(), "The start_cursor provided is invalid.")?;
    let next = (start + size < all.len()).then(|| format!("c:{}", start + size));
    Ok(list(kind, all.into_iter().skip(start).take(size).collect(), next))
}

pub fn option_id(column: &Column, name: &str) -> String {
    let bits = column
        .id
        .bytes()
        .chain(name.bytes())
        .fold(0u64, |bits, byte| bits.wrapping_mul(131).wrapping_add(byte.into()));
    format!("00000000-0000-4000-9000-{:012x}", bits & 0xffff_ffff_ffff)
}

fn option(column: &Column, name: &str) -> Value {
    json!({"id": option_id(column, name), "name": name, "color": "default"})
}

pub fn strings(cell: &Value) -> Vec<&str> {
    match cell {
        Value::Array(items) => items.iter().filter_map(Value::as_str).collect(),
        other => other.as_str().into_iter().filter(|text| !text.is_empty()).collect(),
    }
}

/// A relation into a database that is not shared looks empty.
pub fn related<'a>(world: &World, bot: &Bot, column: &Column, cell: &'a Value) -> Vec<&'a str> {
    let shared = column.target.as_ref().is_some_and(|target| world.source(target).is_seen_by(bot));
    if shared { strings(cell) } else { Vec::new() }
}

pub fn property(world: &World, bot: &Bot, column: &Column, cell: &Value) -> Value {
    let kind = column.kind.as_str();
    let value = match kind {
        "title" | "rich_text" => rich_text(cell.as_str().unwrap_or_default()),
        "status" | "select" => strings(cell).first().map_or(Value::Null, |name| option(column, name)),
        "multi_select" => strings(cell).iter().map(|name| option(column, name)).collect(),
        "files" => strings(cell).into_iter().map(super::files::object).collect(),
        "relation" => {
            let ids = related(world, bot, column, cell);
            let first: Value = ids.iter().take(25).map(|id| json!({"id": id})).collect();
            return json!({"id": column.id, "type": kind, kind: first, "has_more": ids.len() > 25});
        }
        _ => cell.clone(),
    };
    json!({"id": column.id, "type": kind, kind: value})
}

/// `only` holds column ids; empty means all.
pub fn page(world: &World, bot: &Bot, page: &Page, version: &Version, only: &[String]) -> Value {
    let mut properties = Map::new();
    let mut parent = json!({"type": "workspace", "workspace": true});
    if let Some(source) = page.source.as_ref().map(|id| world.source(id)) {
        parent =
            json!({"type": "data_source_id", "data_source_id": source.id, "database_id": source.database});
        for column in source.columns.iter().filter(|column| only.is_empty() || only.contains(&column.id)) {
            properties.insert(column.name.clone(), property(world, bot, column, version.cell(&column.id)));
        }
    } else {
        let title = rich_text(version.cell("title").as_str().unwrap_or_default());
        properties.insert("title".into(), json!({"id": "title", "type": "title", "title": title}));
    }
    let mut object = json!({
        "object": "page", "id": page.id, "created_time": time(page.created),
        "last_edited_time": time(version.edited), "created_by": user(&page.creator),
        "last_edited_by": user(&version.editor), "cover": null, "icon": null, "parent": parent,
        "in_trash": version.in_trash, "is_archived": version.archived, "is_locked": false,
        "url": url(&page.id), "public_url": null,
    });
    object["properties"] = properties.into();
    object
}

pub fn source(world: &World, source: &Source) -> Value {
    let describe = |column: &Column| {
        let options: Value = column.options.iter().map(|name| option(column, name)).collect();
        let details = match (column.kind.as_str(), &column.target) {
            ("status", _) => json!({"options": options, "groups": []}),
            ("select" | "multi_select", _) => json!({"options": options}),
            (_, Some(target)) => {
                json!({"data_source_id": target, "database_id": world.source(target).database,
                                        "type": "single_property", "single_property": {}})
            }
            _ => json!({}),
        };
        let kind = column.kind.as_str();
        let described =
            json!({"id": column.id, "name": column.name, "description": null, "type": kind, kind: details});
        (column.name.clone(), described)
    };
    json!({
        "object": "data_source", "id": source.id, "title": rich_text(&source.name), "in_trash": false,
        "parent": {"type": "database_id", "database_id": source.database}, "url": url(&source.database),
        "properties": source.columns.iter().map(describe).collect::<Map<_, _>>(),
    })
}

pub fn database(sources: &[&Source]) -> Value {
    let listed: Value = sources.iter().map(|source| json!({"id": source.id, "name": source.name})).collect();
    json!({"object": "database", "id": sources[0].database, "title": rich_text(&sources[0].name),
           "is_inline": false, "in_trash": false, "is_locked": false, "data_sources": listed,
           "url": url(&sources[0].database)})
}

pub fn comment(world: &World, comment: &Comment) -> Value {
    let kind = if world.positions.contains_key(&comment.parent) { "page_id" } else { "block_id" };
    let is_bot = world.bots.iter().any(|bot| bot.id == comment.author);
    let (by, name) = if is_bot { ("integration", "Example Connection") } else { ("user", "Example User") };
    let mut object = json!({
        "object": "comment", "id": comment.id, "parent": {"type": kind, kind: comment.parent},
        "discussion_id": comment.discussion, "created_time": time(comment.created),
        "last_edited_time": time(comment.created), "created_by": user(&comment.author),
        "rich_text": rich_text(&comment.text), "display_name": {"type": by, "resolved_name": name},
    });
    if !comment.files.is_empty() {
        let attached =
            |link: &String| json!({"category": "image", "file": super::files::object(link)["file"]});
        object["attachments"] = comment.files.iter().map(attached).collect();
    }
    object
}
