//! The fuzz target for the masker.

use serde_json::Value;

use super::masked_stream::MaskedStream;
use super::{fence, secrets};

const SECRET: &str = "fuzzed \"pass\" phräse-93";

/// The first two bytes choose the secret's place in the rest, and the size of a stream's pieces.
pub fn mask(bytes: &[u8]) {
    let [place, size, rest @ ..] = bytes else { return };
    secrets::register(SECRET);
    let (before, after) = rest.split_at(rest.len() * usize::from(*place) / 255);
    let output = [before, SECRET.as_bytes(), after].concat();
    let text = String::from_utf8_lossy(&output);

    let mut stream = MaskedStream::default();
    let streamed: String = output.chunks(usize::from(*size) + 1).map(|piece| stream.push(piece)).collect();
    let json = secrets::mask_json(&Value::from(&*text).to_string());
    let in_json = serde_json::from_str::<String>(&json);
    assert!(in_json.is_ok(), "masking broke JSON: {json}");
    for masked in
        [secrets::mask(&text), fence::masked(&text), streamed + &stream.finish(), in_json.unwrap_or_default()]
    {
        assert!(!masked.contains(SECRET), "{masked:?}");
    }
}
