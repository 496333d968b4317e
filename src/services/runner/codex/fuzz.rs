//! The fuzz target for what the CLI writes.

use serde_json::Value;

use super::conversation_log;
use super::message::{self, Message};
use super::tracker::Tracker;
use crate::base::text::secrets;
use crate::model::{Ending, Totals};
use crate::services::runner::RunnerEvent;
use crate::services::runner::stream_file::Stored;

pub fn stream(bytes: &[u8]) {
    let [mut live, mut replayed] = [(); 2].map(|()| Tracker::new(&Totals::default(), u64::MAX));
    let mut is_unmasked = true;
    for line in String::from_utf8_lossy(bytes).lines() {
        is_unmasked &= secrets::mask_json(line) == line;
        let parsed = message::parse(line.as_bytes());
        for message in &parsed.events {
            if let (Some(RunnerEvent::TurnEnded(ending)), Message::Notification { params, .. }) =
                (live.take(message), message)
            {
                assert!(live.turn.is_none() && !live.progress.is_in_tool_call(), "the turn has ended");
                assert_eq!(ending == Ending::Finished, params["turn"]["status"] == "completed");
            }
        }
        if let Stored::Line(stored) | Stored::Result(stored) = parsed.stored {
            serde_json::from_str::<Value>(&stored)
                .iter()
                .for_each(|event| drop(conversation_log::steps(event)));
            let message = Message::parse(stored.as_bytes());
            assert!(message.is_some(), "a stored line does not read back: {stored}");
            message.iter().for_each(|message| drop(replayed.take(message)));
        }
    }
    let [live, replayed] =
        [live.progress, replayed.progress].map(|progress| (progress.tokens, progress.turns, progress.ending));
    assert!(!is_unmasked || live == replayed, "the stored stream gives {replayed:?}, not {live:?}");
}
