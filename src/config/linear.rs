//! The `linear` key.

use super::table::{Read, Table};
use super::values::base_url;

#[derive(Clone, Debug, PartialEq)]
pub struct LinearSettings {
    /// Without `/graphql` or a trailing slash.
    pub base_url: String,
}

impl LinearSettings {
    pub fn read(mut table: Table) -> Read<LinearSettings> {
        let base_url = base_url(&mut table)?
            .map_or("https://api.linear.app".into(), |url| url.trim_end_matches("/graphql").into());
        table.finish().map(|()| LinearSettings { base_url })
    }
}
