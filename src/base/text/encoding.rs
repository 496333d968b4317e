//! Detects a file's encoding, and writes text back in the same encoding.

use encoding_rs::{UTF_16BE, UTF_16LE, WINDOWS_1252};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Encoding {
    Utf8,
    Utf8WithBom,
    Utf16Le,
    Utf16Be,
    Windows1252,
}

/// The text without its byte order mark. Line endings stay as they are.
pub fn decode(bytes: &[u8]) -> (String, Encoding) {
    let (codec, encoding, bytes) = match bytes {
        [0xEF, 0xBB, 0xBF, rest @ ..] => (encoding_rs::UTF_8, Encoding::Utf8WithBom, rest),
        [0xFF, 0xFE, rest @ ..] => (UTF_16LE, Encoding::Utf16Le, rest),
        [0xFE, 0xFF, rest @ ..] => (UTF_16BE, Encoding::Utf16Be, rest),
        _ if std::str::from_utf8(bytes).is_ok() => (encoding_rs::UTF_8, Encoding::Utf8, bytes),
        _ => (WINDOWS_1252, Encoding::Windows1252, bytes),
    };
    (codec.decode_without_bom_handling(bytes).0.into_owned(), encoding)
}

/// The inverse of [`decode`]. A character that Windows-1252 lacks becomes a numeric reference.
pub fn encode(text: &str, encoding: Encoding) -> Vec<u8> {
    let units = || std::iter::once(0xFEFF).chain(text.encode_utf16());
    match encoding {
        Encoding::Utf8 => text.into(),
        Encoding::Utf8WithBom => format!("\u{feff}{text}").into(),
        Encoding::Utf16Le => units().flat_map(u16::to_le_bytes).collect(),
        Encoding::Utf16Be => units().flat_map(u16::to_be_bytes).collect(),
        Encoding::Windows1252 => WINDOWS_1252.encode(text).0.into_owned(),
    }
}

pub fn unix_newlines(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_round_trips() {
        use Encoding::*;
        for encoding in [Utf8, Utf8WithBom, Utf16Le, Utf16Be, Windows1252] {
            let text = "café “x”\r\n";
            assert_eq!(decode(&encode(text, encoding)), (text.to_string(), encoding));
        }
    }
}
