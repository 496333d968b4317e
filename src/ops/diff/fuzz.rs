//! The fuzz target for patches.
#![allow(clippy::unwrap_used)]

use std::io::Write;

use super::section::Section;
use super::{index, lines};

pub fn diff(bytes: &[u8]) {
    let mut patch = tempfile::tempfile().unwrap();
    patch.write_all(bytes).unwrap();
    let mut end = 0;
    for file in index::read(&Section::whole(patch).unwrap()).unwrap().files {
        assert!(end <= file.section.range.start, "two files share lines");
        end = file.section.range.end;
        let alone = index::read(&file.section).unwrap().files;
        let facts = |file: &index::FileDiff| (file.path.clone(), file.kind, file.added, file.removed);
        assert_eq!(Vec::from_iter(alone.iter().map(facts)), [facts(&file)], "its neighbours changed a file");

        let page = lines::read(&file, 0).unwrap();
        assert!(page.lines.iter().all(|line| !line.text.contains('\n')), "a row has two lines");
    }
    assert!(end <= bytes.len() as u64);
}
