//! The fuzz targets by name. Each takes any bytes, and panics when an invariant is broken.

use crate::config;
use crate::services::board;
use crate::services::runner::claude;

pub type Target = fn(&[u8]);

/// A target's seeds and past findings are in `fuzz/inputs/<name>`.
pub const TARGETS: [(&str, Target); 5] = [
    ("stream", claude::fuzz::stream),
    ("task_file", board::folder::fuzz::task_file),
    ("schema", config::fuzz::schema),
    ("link", config::fuzz::link),
    ("transcript", claude::fuzz::transcript),
];

#[test]
fn seeds_and_past_findings_break_no_invariant() {
    let inputs = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz/inputs");
    for (name, target) in TARGETS {
        let files: Vec<_> = std::fs::read_dir(inputs.join(name)).unwrap().flatten().collect();
        assert!(!files.is_empty(), "{name} has no inputs");
        for file in files {
            println!("{}", file.path().display());
            target(&std::fs::read(file.path()).unwrap());
        }
    }
}
