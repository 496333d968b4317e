//! Every capture of the real CLI gets the right ending. `CODEX_SAMPLES_DIR` names their folder.

use serde_json::Value;

use super::message;
use super::tracker::Tracker;
use crate::base::process::Exit;
use crate::model::{Provider, Totals};
use crate::services::runner::stream_file::StreamFile;
use crate::services::runner::{RunnerEvent, child};

/// The ending of each turn, and the tokens that `max_tokens` counts.
fn expected(case: &str) -> (&'static [&'static str], u64) {
    match case {
        "success" => (&["Finished"], 2100),
        "approvals" => (&["Finished"], 0),
        "steer" | "local_tools" => (&["Finished"], 1400),
        "interrupt" => (&["Fault(CliCrash", "Finished"], 1400),
        "usage_limit" => (&["UsageLimit { resets_at: Some("], 0),
        "login_expired" => (&["LoginRefused"], 0),
        "server_500" => (&["Fault(Api"], 0),
        // The output of `codex exec`, which the worker never starts: a `codex.bin` that does is a failed start.
        "exec_then_resume" | "exec_usage_limit" => (&["Fault(CliStart"], 0),
        unknown => panic!("no expected ending for {unknown}"),
    }
}

#[test]
#[ignore = "needs CODEX_SAMPLES_DIR"]
fn recorded_traffic_has_typed_endings() {
    let captures = std::fs::read_dir(std::env::var("CODEX_SAMPLES_DIR").unwrap()).unwrap();
    let captures: Vec<_> = captures.map(|entry| entry.unwrap().path()).collect();
    assert!(captures.len() >= 10);
    for capture in captures {
        let case = capture.file_stem().unwrap().to_str().unwrap();
        let stored = tempfile::NamedTempFile::new().unwrap();
        let mut stream = StreamFile::create(stored.path());
        let (mut tracker, mut endings) = (Tracker::new(&Totals::default(), 100), Vec::new());
        for line in std::fs::read_to_string(&capture).unwrap().lines() {
            let record: Value = serde_json::from_str(line).unwrap();
            let parsed = message::parse(record.get("got").unwrap_or(&record).to_string().as_bytes());
            stream.keep(&parsed.stored);
            for message in parsed.events {
                if let Some(RunnerEvent::TurnEnded(ending)) = tracker.take(&message) {
                    endings.push(ending);
                }
            }
        }
        let live = tracker.progress;
        if endings.is_empty() {
            endings.push(child::early_exit(Provider::Codex, &live, Some(Exit::Code(0)), ""));
        }
        let (starts, tokens) = expected(case);
        assert_eq!((endings.len(), live.tokens), (starts.len(), tokens), "{case}: {endings:?}");
        for (ending, start) in endings.iter().zip(starts) {
            assert!(format!("{ending:?}").starts_with(start), "{case}: {ending:?}");
        }
        let replayed = Tracker::replay(stored.path(), &Totals::default());
        assert_eq!(format!("{replayed:?}"), format!("{live:?}"), "{case}");
    }
}
