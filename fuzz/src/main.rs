//! One binary for all targets; `FUZZ_TARGET` names the one to run. `scripts/fuzz.sh` builds it.
#![no_main]

use std::sync::LazyLock;

use agent_worker::fuzz::{TARGETS, Target};

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    let wanted = std::env::var("FUZZ_TARGET").unwrap_or_default();
    TARGETS.iter().find(|(name, _)| *name == wanted).expect("FUZZ_TARGET must name a folder of fuzz/inputs").1
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET(bytes));
