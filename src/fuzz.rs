//! The fuzz targets by name. Each takes any bytes, and panics when an invariant is broken.

use crate::services::runner::{self, claude, codex};
use crate::services::{board, telegram};
use crate::{base, config, ops, run, work};

pub type Target = fn(&[u8]);

/// A target's seeds and past findings are in `fuzz/inputs/<name>`.
pub const TARGETS: [(&str, Target); 16] = [
    ("stream", claude::fuzz::stream),
    ("task_file", board::folder::fuzz::task_file),
    ("schema", config::fuzz::schema),
    ("link", config::fuzz::link),
    ("transcript", claude::fuzz::transcript),
    ("codex_stream", codex::fuzz::stream),
    ("telegram_update", telegram::fuzz::update),
    ("telegram_split", telegram::fuzz::split),
    ("job", work::job::fuzz::job),
    ("diff", ops::diff::fuzz::diff),
    ("issue_text", board::fuzz::issue_text),
    ("card_settings", config::fuzz::card_settings),
    ("yaml_edit", config::fuzz::yaml_edit),
    ("shell_split", runner::fuzz::shell_split),
    ("shell_hosts", run::approval::fuzz::shell_hosts),
    ("mask", base::text::fuzz::mask),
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
