//! A child's environment variables.

use std::collections::BTreeMap;

use crate::base::text::{secret_values, secrets};

/// Its `Debug` form shows names only.
#[derive(Clone, Default, PartialEq)]
pub struct Vars(pub BTreeMap<String, String>);

impl Vars {
    pub fn of_process() -> Vars {
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        };
        Vars(std::env::vars_os().filter_map(text).collect())
    }

    /// An empty value counts as unset.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    pub fn set(&mut self, name: &str, value: impl Into<String>) {
        // A NUL in a card's title would make every spawn fail.
        self.0.insert(name.to_string(), value.into().replace('\0', ""));
    }

    /// Tells the masker about every value with a secret's name, and about the secrets inside other values.
    pub fn register_secrets(&self) {
        let found = self.0.iter().flat_map(|(name, value)| secret_values::in_variable(name, value));
        found.for_each(|secret| secrets::register(&secret));
    }
}

impl std::fmt::Debug for Vars {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}
