//! Notion's replies. Only what the worker uses is decoded, so that new fields and types do no harm.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::base::clock::Time;
use crate::base::text::words;

#[derive(Deserialize)]
pub struct ErrorBody {
    #[serde(default)]
    pub message: String,
    #[serde(default)]
    pub additional_data: Value,
}

#[derive(Deserialize)]
pub struct List<T> {
    pub results: Vec<T>,
    #[serde(default)]
    pub has_more: bool,
    pub next_cursor: Option<String>,
    #[serde(default)]
    request_status: Value,
}

impl<T> List<T> {
    pub fn is_cut_short(&self) -> bool {
        self.request_status["type"] == "incomplete"
    }
}

#[derive(Deserialize)]
pub struct User {
    pub id: String,
}

/// A data source in a database's list, or an option of a column.
#[derive(Clone, Debug, Deserialize, PartialEq)]
pub struct Named {
    pub id: String,
    #[serde(default)]
    pub name: String,
}

#[derive(Deserialize)]
pub struct Database {
    pub data_sources: Vec<Named>,
    #[serde(default)]
    pub in_trash: bool,
}

#[derive(Deserialize)]
pub struct DataSource {
    pub id: String,
    #[serde(default)]
    pub in_trash: bool,
    pub properties: BTreeMap<String, Column>,
}

impl DataSource {
    pub fn column(&self, name: &str) -> Option<&Column> {
        by_name(&self.properties, name)
    }

    pub fn title_column(&self) -> Option<&Column> {
        self.properties.values().find(|column| column.kind == "title")
    }
}

/// The exact spelling wins over a loose one.
fn by_name<'a, T>(properties: &'a BTreeMap<String, T>, name: &str) -> Option<&'a T> {
    let loosely = || properties.iter().find(|(key, _)| words::same(key, name)).map(|(_, value)| value);
    properties.get(name).or_else(loosely)
}

#[derive(Clone, Debug, Deserialize, PartialEq)]
pub struct Column {
    pub id: String,
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(default, alias = "select")]
    status: Options,
    #[serde(default)]
    relation: Value,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
struct Options {
    #[serde(default)]
    options: Vec<Named>,
}

impl Column {
    pub fn is_choice(&self) -> bool {
        self.kind == "status" || self.kind == "select"
    }

    pub fn options(&self) -> &[Named] {
        &self.status.options
    }

    pub fn option(&self, name: &str) -> Option<&Named> {
        let exact = self.options().iter().find(|option| option.name == name);
        exact.or_else(|| self.options().iter().find(|option| words::same(&option.name, name)))
    }

    pub fn related_source(&self) -> Option<&str> {
        self.relation["data_source_id"].as_str()
    }

    /// `id` is a database's or a data source's.
    pub fn relates_to(&self, id: &str) -> bool {
        self.relation["data_source_id"] == id || self.relation["database_id"] == id
    }
}

/// A partial page has only its id.
#[derive(Deserialize)]
pub struct Page {
    pub id: String,
    pub url: Option<String>,
    pub created_time: Option<Time>,
    pub last_edited_time: Option<Time>,
    pub created_by: Option<User>,
    pub last_edited_by: Option<User>,
    #[serde(default)]
    parent: Value,
    #[serde(default)]
    in_trash: bool,
    #[serde(default)]
    is_archived: bool,
    #[serde(default)]
    properties: BTreeMap<String, Cell>,
}

impl Page {
    pub fn is_gone(&self) -> bool {
        self.in_trash || self.is_archived
    }

    pub fn source(&self) -> Option<&str> {
        self.parent["data_source_id"].as_str()
    }

    pub fn link(&self) -> String {
        self.url.clone().unwrap_or_else(|| page_url(&self.id))
    }

    pub fn title(&self) -> String {
        self.properties.values().find(|cell| cell.kind() == "title").map(Cell::text).unwrap_or_default()
    }

    /// The items of every files property.
    pub fn files(&self) -> Vec<Value> {
        self.properties.values().filter_map(|cell| cell.0["files"].as_array()).flatten().cloned().collect()
    }

    pub fn cells(&self) -> impl Iterator<Item = (&String, &Cell)> {
        self.properties.iter()
    }

    pub fn cell(&self, name: &str) -> Option<&Cell> {
        by_name(&self.properties, name)
    }
}

/// A property's value, or one item of a long one.
#[derive(Deserialize)]
pub struct Cell(Value);

impl Cell {
    pub fn id(&self) -> &str {
        self.0["id"].as_str().unwrap_or_default()
    }

    pub fn kind(&self) -> &str {
        self.0["type"].as_str().unwrap_or_default()
    }

    /// A relation shows 25 pages at most.
    pub fn has_more(&self) -> bool {
        self.0["has_more"] == true
    }

    /// Option names, page ids or one text. Empty for an unknown type.
    pub fn values(&self) -> Vec<String> {
        values(&self.0)
    }

    pub fn text(&self) -> String {
        self.values().concat()
    }

    /// What a person typed or chose. Empty for files, which are attachments, and for what Notion computes.
    pub fn as_entered(&self) -> String {
        let value = &self.0[self.kind()];
        let items = || value.as_array().into_iter().flatten();
        let parts: Vec<String> = match self.kind() {
            "rich_text" => vec![text_with_links(value)],
            "status" | "select" | "multi_select" | "url" => self.values(),
            "email" | "phone_number" => value.as_str().map(String::from).into_iter().collect(),
            "number" => value.as_f64().iter().map(f64::to_string).collect(),
            "checkbox" if *value == true => vec!["yes".into()],
            "date" => vec![
                ["start", "end"]
                    .iter()
                    .filter_map(|key| value[key].as_str())
                    .collect::<Vec<_>>()
                    .join(" to "),
            ],
            "place" => {
                ["name", "address"].iter().filter_map(|key| value[key].as_str()).map(String::from).collect()
            }
            "people" => items().map(|person| person["name"].as_str().unwrap_or("a person").into()).collect(),
            "relation" => {
                let pages = self.values().into_iter().map(|id| format!("{} (not read)", page_url(&id)));
                pages.chain(self.has_more().then(|| "and more".into())).collect()
            }
            _ => Vec::new(),
        };
        parts.join(", ")
    }

    pub fn number(&self) -> Option<f64> {
        let value = &self.0[self.kind()];
        value.as_f64().or(value["number"].as_f64())
    }
}

fn values(typed: &Value) -> Vec<String> {
    let kind = typed["type"].as_str().unwrap_or_default();
    let value = &typed[kind];
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter();
    let text = |value: &Value| value.as_str().map(String::from);
    let mut found = match kind {
        "title" | "rich_text" => vec![plain_text(value)],
        "status" | "select" | "multi_select" => items.filter_map(|item| text(&item["name"])).collect(),
        "relation" => items.filter_map(|item| text(&item["id"])).collect(),
        "url" | "string" => items.filter_map(text).collect(),
        "formula" | "rollup" | "array" => items.flat_map(values).collect(),
        _ => Vec::new(),
    };
    found.retain(|value| !value.trim().is_empty());
    found
}

pub fn plain_text(rich_text: &Value) -> String {
    let pieces = rich_text.as_array().map_or(std::slice::from_ref(rich_text), Vec::as_slice);
    pieces.iter().filter_map(|piece| piece["plain_text"].as_str()).collect()
}

/// Each link's address follows its text.
fn text_with_links(rich_text: &Value) -> String {
    let piece = |piece: &Value| {
        let text = piece["plain_text"].as_str().unwrap_or_default();
        match piece["href"].as_str().filter(|address| !text.contains(address)) {
            Some(address) => format!("{text} ({address})"),
            None => text.into(),
        }
    };
    rich_text.as_array().into_iter().flatten().map(piece).collect()
}

#[derive(Deserialize)]
pub struct Markdown {
    pub markdown: String,
    #[serde(default)]
    pub truncated: bool,
    #[serde(default)]
    pub unknown_block_ids: Vec<String>,
}

#[derive(Deserialize)]
pub struct Comment {
    pub id: String,
    pub created_by: Option<User>,
    pub created_time: Option<Time>,
    #[serde(default)]
    display_name: Value,
    #[serde(default)]
    rich_text: Value,
    #[serde(default)]
    pub attachments: Option<Vec<Value>>,
}

impl Comment {
    pub fn text(&self) -> String {
        plain_text(&self.rich_text)
    }

    pub fn text_with_links(&self) -> String {
        text_with_links(&self.rich_text)
    }

    /// `user` or `integration`, if Notion tells.
    pub fn author_kind(&self) -> Option<&str> {
        self.display_name["type"].as_str()
    }
}

pub fn page_url(id: &str) -> String {
    format!("https://app.notion.com/p/{}", id.replace('-', ""))
}
