//! Fuzz targets for what the operator writes.

use std::path::Path;

use super::link;
use super::schema::{Schema, Stage};
use crate::base::text::encoding;

pub fn schema(bytes: &[u8]) {
    let text = encoding::unix_newlines(&encoding::decode(bytes).0);
    match Schema::parse(Path::new("/layer/_schema.md"), &text) {
        Ok(schema) => {
            assert!(!schema.workplace_path.is_empty());
            for stage in Stage::ALL {
                assert_eq!(
                    schema.stages.of(schema.stages.name(stage)),
                    Some(stage),
                    "two stages share a name"
                );
            }
        }
        Err(problem) => assert!(problem.to_string().contains("_schema.md"), "{problem}"),
    }
}

pub fn link(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let _ = link::is_notion(&text);
    let (collection, page) = (link::collection_id(&text), link::page_id(&text));
    assert!(collection.is_none() || page.is_some());
    // An id goes into the path of a request.
    for id in collection.into_iter().chain(page) {
        assert!(id.len() == 36 && id.chars().all(|c| matches!(c, '0'..='9' | 'a'..='f' | '-')), "{id}");
        assert_eq!(link::page_id(&format!("https://notion.so/Title-{id}")), Some(id));
    }
}
