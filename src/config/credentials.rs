//! Recognises the worker's own credentials, also when the configuration no longer names them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::FILE_LIMIT;
use crate::base::sort;
use crate::base::text::{file, secret_values, words};

/// The SHA-256 hashes of the values that a configuration names or has named.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Credentials(BTreeSet<String>);

fn record(state_dir: &Path) -> PathBuf {
    state_dir.join("credentials.sha256")
}

fn hash(value: &str) -> String {
    words::digest(value.trim(), 64)
}

impl Credentials {
    pub fn load(state_dir: &Path) -> Credentials {
        let text = file::read_text(&record(state_dir), FILE_LIMIT).unwrap_or_default();
        Credentials(sort::collect(text.lines().map(String::from)))
    }

    /// For the holder of the state folder, whenever it takes up a configuration.
    pub fn save(&self, state_dir: &Path) {
        let (path, text) = (record(state_dir), Vec::from_iter(self.0.iter().cloned()).join("\n"));
        if *self != Credentials::load(state_dir)
            && let Err(error) = file::write_atomic(&path, text.as_bytes())
        {
            tracing::warn!("cannot write {}: {error}", path.display());
        }
    }

    pub fn add(&mut self, value: &str) {
        self.0.insert(hash(value));
    }

    pub fn has(&self, value: &str) -> bool {
        !self.0.is_empty() && self.0.contains(&hash(value))
    }
}

pub fn is_notion_token(name: &str, value: &str) -> bool {
    let has_shape = value.starts_with("ntn_") || (value.starts_with("secret_") && value.len() == 50);
    has_shape || (name.to_uppercase().contains("NOTION") && secret_values::is_secret(name, value))
}
