//! What a refresh did.

use serde::Serialize;

#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub org: String,
    /// In the index, afterwards.
    pub documents: u32,
    pub sources: Vec<SourceCounts>,
    /// Files and pages that were left out, each with the reason.
    pub skipped: Vec<String>,
    pub warnings: Vec<String>,
    /// Sources that may be out of date, each with the cause.
    pub failures: Vec<String>,
    /// Whether a failure lies in the configuration or the bindings.
    #[serde(skip)]
    pub is_misconfigured: bool,
}

#[derive(Debug, Default, Serialize)]
pub struct SourceCounts {
    pub source: &'static str,
    pub read: usize,
    pub unchanged: usize,
    pub dropped: usize,
}

/// A callback that receives a short progress message.
pub type Progress<'a> = &'a dyn Fn(&str);
