//! Masks output that arrives in pieces, by holding back what could be the start of a secret.

use super::{cut, secrets};

#[derive(Default)]
pub struct MaskedStream {
    /// The first bytes of a character.
    undecoded: Vec<u8>,
    held_back: String,
}

impl MaskedStream {
    /// Returns the text that no later piece can change.
    pub fn push(&mut self, bytes: &[u8]) -> String {
        self.undecoded.extend_from_slice(bytes);
        let unfinished = self.undecoded.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
        let rest = self.undecoded.split_off(self.undecoded.len() - unfinished);
        self.held_back += &String::from_utf8_lossy(&std::mem::replace(&mut self.undecoded, rest));

        let text = &self.held_back;
        let mut length = secrets::maskable_length(text);
        if text.len() - length > 2 * secrets::LONGEST {
            let secret = cut::around_secret(text.as_bytes(), text.len() - secrets::LONGEST);
            length = text.floor_char_boundary(secret.start);
        }
        secrets::mask(self.held_back.drain(..length).as_str())
    }

    pub fn finish(self) -> String {
        secrets::mask(&(self.held_back + &String::from_utf8_lossy(&self.undecoded)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_split_lets_a_secret_through_or_breaks_a_character() {
        secrets::register("stream pass\nphrase-7");
        let key = format!("-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----", "Ab1+".repeat(16));
        let text = format!("zoë stream pass\nphrase-7 ghp_{} x://a:pw@b\n{key}\nend\n", "a1".repeat(18));
        for size in 1..text.len() {
            let mut stream = MaskedStream::default();
            let shown: String = text.as_bytes().chunks(size).map(|piece| stream.push(piece)).collect();
            assert_eq!(shown, "zoë [masked] [masked] x://a:[masked]@b\n[masked]\nend\n", "{size}");
        }
    }

    #[test]
    fn text_without_a_gap_is_not_held_without_end() {
        let mut stream = MaskedStream::default();
        assert_eq!(stream.push(&[b'.'; 5 * secrets::LONGEST]).len(), 4 * secrets::LONGEST);
        assert_eq!(stream.finish().len(), secrets::LONGEST);
    }
}
