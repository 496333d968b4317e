//! Request bodies. `notion-client` builds those that it can express.

use notion_client::endpoints::comments::create::request::CreateCommentRequest;
use notion_client::endpoints::databases::query::request::{
    Filter, FilterType, PropertyCondition, QueryDatabaseRequest, RichTextCondition, SelectCondition, Sort,
    SortDirection, StatusCondition, Timestamp,
};
use notion_client::endpoints::pages::update::request::UpdatePagePropertiesRequest;
use notion_client::objects::page::{PageProperty, RelationPropertyValue, SelectPropertyValue};
use notion_client::objects::parent::Parent;
use notion_client::objects::rich_text::{Link, RichText, Text};
use serde_json::{Value, json};

use super::replies::{Column, Named};
use crate::base::sort;

/// In UTF-16 code units.
const PIECE_LIMIT: usize = 2000;
const LINK_LIMIT: usize = 10;
pub const MARKDOWN_VERSION: &str = "v2";

pub fn rows_with_option(column: &Column, option: &Named, priority: Option<&Column>) -> Value {
    let condition = match column.kind.as_str() {
        "status" => PropertyCondition::Status(StatusCondition::Equals(option.name.clone())),
        _ => PropertyCondition::Select(SelectCondition::Equals(option.name.clone())),
    };
    let filter_type = FilterType::Property { property: column.name.clone(), condition };
    query(Filter::Value { filter_type }, priority)
}

pub fn rows_without_options<'a>(column: &Column, options: impl Iterator<Item = &'a Named>) -> Value {
    let without = |option: &Named| FilterType::Property {
        property: column.name.clone(),
        condition: match column.kind.as_str() {
            "status" => PropertyCondition::Status(StatusCondition::DoesNotEqual(option.name.clone())),
            _ => PropertyCondition::Select(SelectCondition::DoesNotEqual(option.name.clone())),
        },
    };
    query(Filter::And { and: options.map(without).collect() }, None)
}

pub fn edited_since(mut query: Value, since: crate::base::clock::Time) -> Value {
    let since = crate::base::clock::rfc3339(since);
    let edited = json!({"timestamp": "last_edited_time", "last_edited_time": {"on_or_after": since}});
    query["filter"] = json!({"and": [query["filter"].take(), edited]});
    query
}

pub fn rows_containing(columns: &[&Column], text: &str) -> Value {
    let contains = |column: &&Column| FilterType::Property {
        property: column.name.clone(),
        condition: PropertyCondition::RichText(RichTextCondition::Contains(text.into())),
    };
    query(Filter::Or { or: columns.iter().map(contains).collect() }, None)
}

/// Sorted, so that Notion's cap on rows drops the least urgent ones.
fn query(filter: Filter, first_by: Option<&Column>) -> Value {
    let first = first_by
        .map(|column| Sort::Property { property: column.name.clone(), direction: SortDirection::Ascending });
    let by_age = Sort::Timestamp { timestamp: Timestamp::CreatedTime, direction: SortDirection::Ascending };
    let sorts = Some(first.into_iter().chain([by_age]).collect());
    json!(QueryDatabaseRequest { filter: Some(filter), sorts, start_cursor: None, page_size: Some(100) })
}

/// A select is set by its option's id: given a name that a person has just removed, Notion would create it.
pub fn choice(column: &Column, option: &Named) -> PageProperty {
    let empty = SelectPropertyValue::default();
    match column.kind.as_str() {
        "status" => PageProperty::Status {
            id: None,
            status: Some(SelectPropertyValue { name: Some(option.name.clone()), ..empty }),
        },
        _ => PageProperty::Select {
            id: None,
            select: Some(SelectPropertyValue { id: Some(option.id.clone()), ..empty }),
        },
    }
}

pub fn text(column: &Column, text: &str) -> PageProperty {
    match column.kind.as_str() {
        "title" => PageProperty::Title { id: None, title: plain(text) },
        _ => PageProperty::RichText { id: None, rich_text: plain(text) },
    }
}

pub fn relation(page: &str) -> PageProperty {
    PageProperty::Relation {
        id: None,
        relation: vec![RelationPropertyValue { id: page.into() }],
        has_more: None,
    }
}

pub fn update(cells: Vec<(&Column, PageProperty)>) -> Value {
    let properties =
        sort::collect(cells.into_iter().map(|(column, value)| (column.name.clone(), Some(value))));
    json!(UpdatePagePropertiesRequest { properties, ..Default::default() })
}

/// The crate would leave the `null` out.
pub fn clear(column: &Column) -> Value {
    json!({"properties": {&column.name: {&column.kind: null}}})
}

pub fn create_row(source: &str, cells: Vec<(&Column, PageProperty)>, markdown: &str) -> Value {
    let parent = Parent::DataSourceId { data_source_id: source.into() };
    json!({"parent": parent, "properties": update(cells)["properties"], "markdown": markdown,
           "markdown_version": MARKDOWN_VERSION})
}

pub fn replace_body(markdown: &str) -> Value {
    json!({"type": "replace_content", "replace_content": {"new_str": markdown}, "markdown_version": MARKDOWN_VERSION})
}

pub fn comment(page: &str, text: &str) -> Value {
    let parent = Some(Parent::PageId { page_id: page.into() });
    json!(CreateCommentRequest { parent, discussion_id: None, rich_text: with_links(text) })
}

pub fn section(heading: &str, text: &str, last_line: &str) -> Value {
    let block = |kind: &str, text: &str| json!({"type": kind, kind: {"rich_text": with_links(text)}});
    json!({"children": [block("heading_3", heading), block("paragraph", text), block("paragraph", last_line)]})
}

fn piece(content: &str, link: Option<Link>) -> RichText {
    RichText::Text {
        text: Text { content: content.into(), link },
        annotations: None,
        plain_text: None,
        href: None,
    }
}

fn plain(text: &str) -> Vec<RichText> {
    let (mut pieces, mut start, mut units) = (Vec::new(), 0, 0);
    for (at, letter) in text.char_indices() {
        if units + letter.len_utf16() > PIECE_LIMIT {
            pieces.push(piece(&text[start..at], None));
            (start, units) = (at, 0);
        }
        units += letter.len_utf16();
    }
    pieces.extend((start < text.len()).then(|| piece(&text[start..], None)));
    pieces
}

/// Turns the addresses of Notion pages into links. All other text stays plain.
fn with_links(mut text: &str) -> Vec<RichText> {
    let mut pieces = Vec::new();
    for _ in 0..LINK_LIMIT {
        let start = ["https://app.notion.com/", "https://www.notion.so/"]
            .iter()
            .filter_map(|site| text.find(site))
            .min();
        let Some((before, rest)) = start.map(|start| text.split_at(start)) else { break };
        let end = rest.find(|letter: char| !letter.is_ascii_alphanumeric() && !":/.-".contains(letter));
        let (url, after) = rest
            .split_at(rest[..end.unwrap_or(rest.len()).min(PIECE_LIMIT)].trim_end_matches(['.', ':']).len());
        pieces.extend(plain(before));
        pieces.push(piece(url, Some(Link { url: url.into() })));
        text = after;
    }
    pieces.extend(plain(text));
    pieces
}
