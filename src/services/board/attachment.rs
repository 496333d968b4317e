//! A file that a card holds or points to.

use crate::base::text::words;

#[derive(Clone, Debug, PartialEq)]
pub struct Attachment {
    /// The name to show.
    pub name: String,
    /// The same on every read, and no secret.
    pub key: String,
    pub origin: Origin,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    /// Kept by the board, where its content never changes. The address may be signed, so it is never shown.
    Upload(String),
    /// In the board's folder, where it may change. The key is its path.
    Local,
    /// On some other site, and never fetched. The key is its address.
    Elsewhere,
}

impl Attachment {
    pub fn elsewhere(address: &str) -> Attachment {
        Attachment { name: address.into(), key: address.into(), origin: Origin::Elsewhere }
    }
}

pub fn too_large(limit: u64) -> String {
    format!("it is larger than the limit of {}", words::bytes(limit))
}
