//! Fuzz targets for what the CLI writes.

use std::io::Read;

use serde_json::Value;

use super::event::Event;
use super::signature::Signature;
use super::transcript::{Reader, Step};
use crate::base::text::secrets;
use crate::model::Ending;
use crate::services::runner::Progress;

pub fn stream(bytes: &[u8]) {
    let mut progress = Progress::default();
    let is_json = |line: &[u8]| serde_json::from_slice::<Value>(line).is_ok();
    for line in bytes.split(|byte| *byte == b'\n') {
        let stored = secrets::mask_json(&String::from_utf8_lossy(line));
        assert!(!is_json(line) || is_json(stored.as_bytes()), "masking broke a line: {stored}");
        for event in Event::parse(line) {
            progress.take(&event);
            if let Event::Result(result) = event {
                assert!(progress.ending.is_some() && !progress.is_in_tool_call(), "a result ends the turn");
                assert!(
                    !result.is_error || progress.ending != Some(Ending::Finished),
                    "an error is no success"
                );
            }
        }
    }
    for action in &progress.actions {
        assert!(action.chars().count() <= 160 && !action.contains(char::is_control), "{action:?}");
    }
}

pub fn transcript(bytes: &[u8]) {
    let (steps, skipped) = steps_of(bytes);
    assert!(steps.len() + skipped <= bytes.split(|byte| *byte == b'\n').count());
    for step in &steps {
        if let Step::Answer { calls, .. } = step {
            calls.iter().for_each(|call| drop(Signature::of(call, "/a".as_ref())));
        }
    }
    let next_line = b"\n{\"type\":\"user\",\"message\":{\"content\":\"last\"}}";
    let (mut longer, _) = steps_of(bytes.chain(&next_line[..]));
    assert_eq!(longer.pop(), Some(Step::Prompt("last".into())), "a bad line hid the next one");
    assert_eq!(longer, steps);
}

fn steps_of(source: impl Read) -> (Vec<Step>, usize) {
    let mut reader = Reader::new(source);
    (std::iter::from_fn(|| reader.next_step().ok().flatten()).collect(), reader.skipped)
}
