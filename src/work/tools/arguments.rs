//! A tool's arguments, declared once for both its schema and its checks.

use anyhow::{Result, bail};
use serde_json::{Map, Value, json};

pub struct Text {
    pub name: &'static str,
    pub about: &'static str,
    /// In characters.
    pub limit: usize,
    pub required: bool,
}

pub fn schema(arguments: &[&Text]) -> Value {
    let describe = |text: &&Text| {
        (
            text.name.into(),
            json!({"type": "string", "description": format!("{} At most {} characters.", text.about, text.limit)}),
        )
    };
    let required: Vec<_> = arguments.iter().filter(|text| text.required).map(|text| text.name).collect();
    json!({"type": "object", "properties": arguments.iter().map(describe).collect::<Map<_, _>>(), "required": required})
}

/// An optional list of short texts.
pub struct List {
    pub name: &'static str,
    pub about: &'static str,
}

const MOST_ITEMS: usize = 50;
/// In characters.
const ITEM_LIMIT: usize = 300;

pub fn with_lists(mut schema: Value, lists: &[&List]) -> Value {
    for List { name, about } in lists {
        schema["properties"][name] =
            json!({"type": "array", "items": {"type": "string"}, "description": about});
    }
    schema
}

impl List {
    /// Trimmed, without the empty ones. A single text counts as a list of one.
    pub fn read(&self, arguments: &Value) -> Result<Vec<String>> {
        let items = match &arguments[self.name] {
            Value::Null => &[],
            Value::Array(items) => &items[..],
            one => std::slice::from_ref(one),
        };
        let text = |item: &Value| {
            Some(item.as_str()?.trim().to_string()).filter(|text| text.chars().count() <= ITEM_LIMIT)
        };
        match items.iter().map(text).collect::<Option<Vec<_>>>().filter(|texts| texts.len() <= MOST_ITEMS) {
            Some(texts) => Ok(texts.into_iter().filter(|text| !text.is_empty()).collect()),
            None => bail!(
                "`{}` must be a list of at most {MOST_ITEMS} strings, each of at most {ITEM_LIMIT} characters",
                self.name
            ),
        }
    }
}

impl Text {
    pub const fn required(name: &'static str, limit: usize, about: &'static str) -> Text {
        Text { name, about, limit, required: true }
    }

    /// Trimmed; empty when an optional one is absent.
    pub fn read<'a>(&self, arguments: &'a Value) -> Result<&'a str> {
        let Text { name, limit, .. } = self;
        let text = match &arguments[name] {
            Value::Null => "",
            Value::String(text) => text.trim(),
            _ => bail!("`{name}` must be a string"),
        };
        match text.chars().count() {
            0 if self.required => bail!("`{name}` is required and cannot be empty"),
            length if length > *limit => {
                bail!("`{name}` has {length} characters, and the limit is {limit}; shorten it and call again")
            }
            _ => Ok(text),
        }
    }
}
