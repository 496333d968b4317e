//! Reads JSON from outside within a bound on memory, which tiny values would otherwise take 100 times over.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

/// A field of the outermost object may use half of what is left, so that a huge one does not crowd out the next.
const ROOM: usize = 400_000;
/// A map's first allocation is as large as this many plain values.
const OBJECT_COST: usize = 8;

/// The value, and whether it is whole. What does not fit is checked and left out.
pub fn parse(bytes: &[u8]) -> serde_json::Result<(Value, bool)> {
    parse_within(bytes, ROOM)
}

/// `room` is a number of values.
pub fn parse_within(bytes: &[u8], room: usize) -> serde_json::Result<(Value, bool)> {
    let (mut source, mut reader) =
        (serde_json::Deserializer::from_slice(bytes), Reader { room, depth: 0, is_whole: true });
    let value = reader.deserialize(&mut source)?;
    source.end().map(|()| (value, reader.is_whole))
}

/// Empty for anything but an array.
pub fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

struct Reader {
    room: usize,
    depth: usize,
    is_whole: bool,
}

impl<'de> DeserializeSeed<'de> for &mut Reader {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, source: D) -> Result<Value, D::Error> {
        self.room = self.room.saturating_sub(1);
        self.depth += 1;
        let value = source.deserialize_any(&mut *self);
        self.depth -= 1;
        value
    }
}

macro_rules! visit_scalars {
    ($($method:ident: $kind:ty),*) => {
        $(fn $method<E: Error>(self, value: $kind) -> Result<Value, E> {
            Ok(value.into())
        })*
    };
}

impl<'de> Visitor<'de> for &mut Reader {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E: Error>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut source: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while self.room > 0 {
            let Some(item) = source.next_element_seed(&mut *self)? else { return Ok(items.into()) };
            items.push(item);
        }
        while source.next_element::<IgnoredAny>()?.is_some() {
            self.is_whole = false;
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut source: A) -> Result<Value, A::Error> {
        let mut fields = Map::new();
        self.room = self.room.saturating_sub(OBJECT_COST);
        while self.room > 0 {
            let Some(name) = source.next_key()? else { return Ok(fields.into()) };
            let for_later = if self.depth == 1 { self.room / 2 } else { 0 };
            self.room -= for_later;
            fields.insert(name, source.next_value_seed(&mut *self)?);
            self.room += for_later;
        }
        while source.next_entry::<IgnoredAny, IgnoredAny>()?.is_some() {
            self.is_whole = false;
        }
        Ok(fields.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_huge_field_is_shortened_and_the_next_is_read() {
        let text = format!(r#"{{"a":[{}0],"type":{{"b":[1.5,null]}}}}"#, "0,".repeat(1000));
        let (value, is_whole) = parse_within(text.as_bytes(), 100).unwrap();
        assert!(!is_whole && value["a"].as_array().unwrap().len() < 50);
        assert_eq!(value["type"].to_string(), r#"{"b":[1.5,null]}"#);
        assert_eq!(parse(text.as_bytes()).unwrap(), (serde_json::from_str(&text).unwrap(), true));
        assert!(parse(b"[1] x").is_err());
    }
}
