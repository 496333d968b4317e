//! Error replies, and the checks that every endpoint shares.

use serde_json::{Value, json};

pub type Answer<T = Value> = Result<T, Refusal>;

#[derive(Debug)]
pub struct Refusal {
    pub status: u16,
    pub code: &'static str,
    pub message: String,
}

impl Refusal {
    pub fn new(status: u16, code: &'static str, message: impl Into<String>) -> Self {
        Refusal { status, code, message: message.into() }
    }

    pub fn json(&self) -> Value {
        json!({"object": "error", "status": self.status, "code": self.code, "message": self.message})
    }
}

pub fn invalid(message: impl Into<String>) -> Refusal {
    Refusal::new(400, "validation_error", message)
}

pub fn not_found(kind: &str, id: &str) -> Refusal {
    let hint = "Make sure the relevant pages and databases are shared with your integration.";
    Refusal::new(404, "object_not_found", format!("Could not find {kind} with ID: {id}. {hint}"))
}

pub fn require(holds: bool, message: &str) -> Answer<()> {
    if holds { Ok(()) } else { Err(invalid(message)) }
}

pub fn permit(allowed: bool) -> Answer<()> {
    let refusal = || Refusal::new(403, "restricted_resource", "Insufficient permissions for this endpoint.");
    allowed.then_some(()).ok_or_else(refusal)
}

/// With or without dashes, in lower case only.
pub fn id(text: &str) -> Answer<String> {
    let well_formed = matches!(text.len(), 32 | 36) && text == text.to_lowercase();
    let parsed = uuid::Uuid::try_parse(text).ok().filter(|_| well_formed);
    parsed.map(|id| id.to_string()).ok_or_else(|| invalid(format!("`{text}` should be a valid uuid.")))
}

pub fn string<'a>(value: &'a Value, what: &str) -> Answer<&'a str> {
    value.as_str().ok_or_else(|| invalid(format!("{what} should be a string, instead was `{value}`.")))
}

pub fn array<'a>(value: &'a Value, what: &str) -> Answer<&'a [Value]> {
    let items = value.as_array().ok_or_else(|| invalid(format!("{what} should be an array.")))?;
    require(items.len() <= 100, &format!("{what}.length should be ≤ `100`, instead was `{}`.", items.len()))?;
    Ok(items)
}

pub fn only_keys(value: &Value, known: &[&str]) -> Answer<()> {
    let fields = value.as_object().ok_or_else(|| invalid(format!("`{value}` should be an object.")))?;
    match fields.keys().find(|key| !known.contains(&key.as_str())) {
        Some(key) => Err(invalid(format!("body failed validation: {key} should be not present."))),
        None => Ok(()),
    }
}

/// The plain text of a rich text array.
pub fn rich_text(value: &Value) -> Answer<String> {
    let piece = |item: &Value| {
        if item.get("mention").is_some() {
            return Ok("@mention".to_string());
        }
        let content = string(&item["text"]["content"], "text.content")?;
        let link = item["text"]["link"]["url"].as_str().unwrap_or_default();
        let fits = [content, link].iter().all(|text| text.encode_utf16().count() <= 2000);
        require(fits, "text.content.length should be ≤ `2000`.")?;
        Ok(content.to_string())
    };
    array(value, "rich_text")?.iter().map(piece).collect()
}
