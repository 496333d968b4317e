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
