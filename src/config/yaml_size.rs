//! Measures a document with its aliases written out, keeping none of it, and stops at the first limit exceeded.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, EnumAccess, Error, MapAccess, SeqAccess, Visitor};

use crate::base::text::words;

const MOST_VALUES: usize = 50_000;
const MOST_KEYS: usize = 1000;
const DEPTH_LIMIT: usize = 32;
const TEXT_LIMIT: usize = 4 << 20;

#[derive(Default)]
pub struct Size {
    values: usize,
    bytes: usize,
    depth: usize,
    /// The parser does not tell how long a number's text was, so each counts as the longest possible.
    number_length: usize,
    /// The limit that was exceeded.
    pub excess: Option<String>,
}

impl Size {
    pub fn new(text: &str) -> Size {
        let numbers = text.split(|c: char| !c.is_ascii_hexdigit() && !"+-._xo".contains(c));
        Size { number_length: numbers.map(str::len).max().unwrap_or(0), ..Size::default() }
    }

    fn add<E: Error>(&mut self, bytes: usize) -> Result<(), E> {
        (self.values, self.bytes) = (self.values + 1, self.bytes + bytes);
        if self.depth > DEPTH_LIMIT {
            self.refuse(format!("{DEPTH_LIMIT} levels of nesting"))
        } else if self.values > MOST_VALUES {
            self.refuse(format!("{MOST_VALUES} values, with its aliases written out"))
        } else if self.bytes > TEXT_LIMIT {
            self.refuse(format!("{} of text, with its aliases written out", words::bytes(TEXT_LIMIT as u64)))
        } else {
            Ok(())
        }
    }

    fn refuse<E: Error>(&mut self, limit: String) -> Result<(), E> {
        Err(E::custom(self.excess.insert(limit)))
    }
}

impl<'de> DeserializeSeed<'de> for &mut Size {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, source: D) -> Result<(), D::Error> {
        source.deserialize_any(self)
    }
}

macro_rules! visit_numbers {
    ($($method:ident: $kind:ty),*) => {
        $(fn $method<E: Error>(self, _: $kind) -> Result<(), E> {
            self.add(self.number_length)
        })*
    };
}

impl<'de> Visitor<'de> for &mut Size {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value, a list or a map")
    }

    visit_numbers!(visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128, visit_f64: f64);

    fn visit_bool<E: Error>(self, _: bool) -> Result<(), E> {
        self.add(0)
    }

    fn visit_unit<E: Error>(self) -> Result<(), E> {
        self.add(0)
    }

    fn visit_none<E: Error>(self) -> Result<(), E> {
        self.add(0)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<(), E> {
        self.add(text.len())
    }

    fn visit_enum<A: EnumAccess<'de>>(self, source: A) -> Result<(), A::Error> {
        let (tag, value) = source.variant::<String>()?;
        self.add(tag.len())?;
        serde::de::VariantAccess::newtype_variant_seed(value, self)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut source: A) -> Result<(), A::Error> {
        self.depth += 1;
        self.add(0)?;
        while source.next_element_seed(&mut *self)?.is_some() {}
        self.depth -= 1;
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut source: A) -> Result<(), A::Error> {
        self.depth += 1;
        self.add(0)?;
        for _ in 0..=MOST_KEYS {
            if source.next_key_seed(&mut *self)?.is_none() {
                self.depth -= 1;
                return Ok(());
            }
            source.next_value_seed(&mut *self)?;
        }
        self.refuse(format!("{MOST_KEYS} keys in one map"))
    }
}
