//! Errors that say how to fix them.

use std::path::{Path, PathBuf};

/// A mistake in a file that a person wrote: where it is, what is wrong and how to fix it.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{}; {fix}", self.finding())]
pub struct Problem {
    pub file: PathBuf,
    /// A key or a line; empty when the whole file is meant.
    pub place: String,
    pub cause: String,
    pub fix: String,
}

impl Problem {
    pub fn new(
        file: &Path,
        place: impl Into<String>,
        cause: impl Into<String>,
        fix: impl Into<String>,
    ) -> Self {
        Problem { file: file.to_path_buf(), place: place.into(), cause: cause.into(), fix: fix.into() }
    }

    pub fn unreadable(file: &Path, error: &std::io::Error, fix_if_missing: &str) -> Self {
        match error.kind() {
            std::io::ErrorKind::NotFound => Problem::new(file, "", "there is no such file", fix_if_missing),
            std::io::ErrorKind::FileTooLarge => Problem::new(file, "", error.to_string(), "shorten it"),
            _ => Problem::new(
                file,
                "",
                format!("cannot read it: {error}"),
                "check the path and its permissions",
            ),
        }
    }

    /// Everything but the fix.
    pub fn finding(&self) -> String {
        let place = if self.place.is_empty() { String::new() } else { format!("{}: ", self.place) };
        format!("{}: {place}{}", self.file.display(), self.cause)
    }
}

/// A mistake on the command line. Like a `Problem`, it exits with 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub String);

/// An error with a known fix that is not about a place in a file.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{cause}; {fix}")]
pub struct Fixable {
    pub cause: String,
    pub fix: String,
}

impl Fixable {
    pub fn new(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Fixable { cause: cause.into(), fix: fix.into() }
    }
}
