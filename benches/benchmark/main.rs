//! The project's benchmark, a file for each section. `scripts/benchmark.sh` runs it.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[allow(unused_macros)]
#[path = "../../tests/support/mod.rs"]
mod support;

mod background;
mod diff;
mod growth;
mod large;
mod measure;
mod memory;
mod merging;
mod order;
mod parallel;
mod peers;
mod quota;
mod rivals;
mod scale;
mod targets;
mod task;

use std::process::ExitCode;

const SECTIONS: &[(&str, fn())] = &[
    ("peers", peers::run),
    ("task", task::run),
    ("large", large::run),
    ("parallel", parallel::run),
    ("memory", memory::run),
    ("scale", scale::run),
    ("growth", growth::run),
    ("merging", merging::run),
    ("diff", diff::run),
    ("quota", quota::run),
];

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    if arguments.first().is_some_and(|first| first == measure::AS_STOPWATCH) {
        return measure::stopwatch(&arguments[1..]);
    }
    if arguments == [peers::IN_NAMESPACE] {
        peers::measure_all();
        return ExitCode::SUCCESS;
    }
    if arguments.iter().any(|word| word == order::WRITE_ORDER) {
        order::write();
        return ExitCode::SUCCESS;
    }
    let wanted: Vec<_> = arguments.iter().map(String::as_str).filter(|word| *word != "--bench").collect();
    let names: Vec<_> = SECTIONS.iter().map(|(name, _)| *name).collect();
    if let Some(unknown) = wanted.iter().find(|word| !names.contains(word)) {
        eprintln!("there is no section `{unknown}`; use any of: {}", names.join(", "));
        return ExitCode::from(2);
    }
    if std::env::var_os("AGENT_WORKER_BIN").is_none() {
        eprintln!("Nothing was measured: run scripts/benchmark.sh, which builds the binary to measure.");
        return ExitCode::SUCCESS;
    }
    println!("{}", measure::machine());
    for (name, run) in SECTIONS.iter().filter(|(name, _)| wanted.is_empty() || wanted.contains(name)) {
        println!("\n## {name}\n");
        run();
        println!("\nLoad average at the end: {}", measure::load());
    }
    ExitCode::SUCCESS
}
