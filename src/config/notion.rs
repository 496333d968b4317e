//! The `notion` key.

use std::time::Duration;

use super::table::{Read, Table};
use super::values::base_url;

#[derive(Clone, Debug, PartialEq)]
pub struct NotionSettings {
    /// Without `/v1` or a trailing slash.
    pub base_url: String,
    pub requests_per_minute: u32,
    pub settle: Duration,
    /// How long a comment may take to show.
    pub claim_wait: Duration,
}

impl NotionSettings {
    pub fn read(mut table: Table) -> Read<NotionSettings> {
        let settings = NotionSettings {
            base_url: base_url(&mut table)?
                .map_or("https://api.notion.com".into(), |url| url.trim_end_matches("/v1").into()),
            requests_per_minute: table.number("requests_per_minute", 1..=10_000_000)?.unwrap_or(150),
            settle: table.delay("settle")?.unwrap_or(Duration::from_secs(45)),
            claim_wait: claim_wait(&mut table)?,
        };
        table.finish().map(|()| settings)
    }
}

fn claim_wait(table: &mut Table) -> Read<Duration> {
    let is_usable = |wait: &Duration| !wait.is_zero() && *wait <= Duration::from_secs(30);
    let wait = table.parsed("claim_wait", "a duration above zero and up to 30s", |text| {
        super::table::parse_duration(text).filter(is_usable)
    })?;
    Ok(wait.unwrap_or(Duration::from_secs(3)))
}
