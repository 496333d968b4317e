//! Checks requests and answers against GitHub's OpenAPI description.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde_json::{Value, json};

static DESCRIPTION: LazyLock<Value> = LazyLock::new(|| {
    let file = std::env::var_os("GITHUB_OPENAPI").expect("GITHUB_OPENAPI is not set: use scripts/test.sh");
    serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap()
});

pub type Checked<T> = Result<T, String>;

pub fn load() {
    LazyLock::force(&DESCRIPTION);
}

fn resolve(node: &'static Value) -> &'static Value {
    node["$ref"].as_str().map_or(node, |link| resolve(DESCRIPTION.pointer(&link[1..]).unwrap()))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn alternatives(schema: &'static Value) -> impl Iterator<Item = &'static Value> {
    ["oneOf", "anyOf", "allOf"].into_iter().flat_map(|key| items(&schema[key]))
}

pub struct Operation {
    /// Such as `pulls/create`.
    pub id: &'static str,
    /// The values in the path, by name.
    pub values: HashMap<&'static str, String>,
    node: &'static Value,
}

impl Operation {
    /// Of the paths that match, the one with the fewest variables.
    pub fn find(method: &str, path: &str) -> Checked<Operation> {
        let matching = DESCRIPTION["paths"].as_object().unwrap().iter().filter_map(|(template, methods)| {
            let (mut values, mut parts) = (HashMap::new(), path.split('/'));
            for expected in template.split('/') {
                let part = parts.next()?;
                if let Some(name) = expected.strip_prefix('{') {
                    let value = percent_encoding::percent_decode_str(part).decode_utf8_lossy().into_owned();
                    values.insert(name.trim_end_matches('}'), value);
                } else if expected != part {
                    return None;
                }
            }
            let node = methods.get(method.to_lowercase()).filter(|_| parts.next().is_none())?;
            Some(Operation { id: node["operationId"].as_str()?, values, node })
        });
        matching.min_by_key(|operation| operation.values.len()).ok_or("there is no such operation".into())
    }

    pub fn check_request(&self, query: &HashMap<String, String>, body: &Value) -> Checked<()> {
        for (name, text) in query {
            let mut known = items(&self.node["parameters"]).map(resolve);
            let parameter = known.find(|known| known["in"] == "query" && known["name"] == *name);
            let schema = resolve(&parameter.ok_or(format!("there is no parameter {name}"))?["schema"]);
            let number = text.parse::<u64>().ok().filter(|_| schema["type"] == "integer");
            check(schema, &number.map_or(json!(text), Value::from), name)?;
        }
        match &self.node["requestBody"]["content"]["application/json"]["schema"] {
            Value::Null if body.is_null() => Ok(()),
            Value::Null => Err("it takes no body".into()),
            schema => check(schema, body, "body"),
        }
    }

    /// Adds the required fields that the stand-in has no use for, and checks the whole.
    pub fn answer(&self, status: u16, mut body: Value) -> Checked<Value> {
        let answer =
            self.node["responses"].get(status.to_string()).ok_or(format!("it never gives {status}"))?;
        let schema = &resolve(answer)["content"]["application/json"]["schema"];
        if !schema.is_null() {
            complete(schema, &mut body);
            check(schema, &body, "answer")?;
        }
        Ok(body)
    }
}

/// Completes and checks a value as one of the description's named schemas.
pub fn shaped(name: &str, mut value: Value) -> Checked<Value> {
    let schema =
        DESCRIPTION["components"]["schemas"].get(name).ok_or(format!("there is no schema {name}"))?;
    complete(schema, &mut value);
    check(schema, &value, name).map(|()| value)
}

fn blank(schema: &'static Value) -> Value {
    let schema = resolve(schema);
    let mut value = match schema["type"].as_str() {
        _ if schema["nullable"] == true => return Value::Null,
        _ if schema["enum"].is_array() => schema["enum"][0].clone(),
        Some("string") if schema["format"] == "date-time" => json!("2020-01-01T00:00:00Z"),
        Some("string") => json!(""),
        Some("integer" | "number") => json!(0),
        Some("boolean") => json!(false),
        Some("array") => json!([]),
        _ => alternatives(schema).next().map_or(json!({}), blank),
    };
    complete(schema, &mut value);
    value
}

fn complete(schema: &'static Value, value: &mut Value) {
    let schema = resolve(schema);
    match value {
        Value::Array(list) => list.iter_mut().for_each(|item| complete(&schema["items"], item)),
        Value::Object(fields) => {
            fields.iter_mut().for_each(|(name, field)| complete(&schema["properties"][name], field));
            for name in items(&schema["required"]).filter_map(Value::as_str) {
                fields.entry(name).or_insert_with(|| blank(&schema["properties"][name]));
            }
        }
        _ => {}
    }
}

/// Stricter than JSON Schema: a field that the description does not name is an error.
fn check(schema: &'static Value, value: &Value, place: &str) -> Checked<()> {
    let schema = resolve(schema);
    if value.is_null() && schema["nullable"] == true {
        return Ok(());
    }
    let has_type = match schema["type"].as_str() {
        Some("string") => value.is_string(),
        Some("integer") => value.is_i64(),
        Some("number") => value.is_number(),
        Some("boolean") => value.is_boolean(),
        Some("array") => value.is_array(),
        Some("object") => value.is_object(),
        _ => true,
    };
    let is_listed = schema["enum"].as_array().is_none_or(|allowed| allowed.contains(value));
    let fits_one = alternatives(schema).next().is_none()
        || alternatives(schema).any(|other| check(other, value, place).is_ok());
    if !(has_type && is_listed && fits_one) {
        return Err(format!("{place} cannot be {value}"));
    }
    items(value).try_for_each(|item| check(&schema["items"], item, place))?;
    let Some((fields, known)) = value.as_object().zip(schema["properties"].as_object()) else {
        return Ok(());
    };
    if let Some(name) = items(&schema["required"]).find(|name| !fields.contains_key(name.as_str().unwrap())) {
        return Err(format!("{place} lacks {name}"));
    }
    fields.iter().try_for_each(|(name, field)| {
        let place = format!("{place}.{name}");
        check(known.get(name).ok_or(format!("there is no {place}"))?, field, &place)
    })
}
