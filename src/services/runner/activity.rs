//! What a live run is doing, from the end of what it has written.

use std::path::Path;

use serde_json::Value;

use super::conversation_log::{ends_turn, events_of, steps};
use super::said::Kind;
use crate::base::clock::Time;
use crate::base::text::{cut, file, secrets};

const TAIL: u64 = 256 << 10;
const LONGEST: usize = 160;

pub struct Activity {
    pub doing: String,
    pub at: Time,
}

pub fn of_stream(path: &Path) -> Option<Activity> {
    let (tail, at) = tail(path)?;
    let events = tail.rsplit(|byte| *byte == b'\n').flat_map(|line| events_of(line).into_iter().rev());
    Some(Activity { doing: doing(events), at })
}

/// A command's last line.
pub fn of_output(path: &Path) -> Option<Activity> {
    let (tail, at) = tail(path)?;
    let text = secrets::mask(&String::from_utf8_lossy(&tail));
    Some(Activity { doing: cut::line(text.trim_end().rsplit(['\n', '\r']).next()?, LONGEST), at })
}

fn doing(newest_first: impl Iterator<Item = Value>) -> String {
    let mut answered = Vec::new();
    for event in newest_first {
        if ends_turn(&event) {
            return "has answered; its work is being checked".into();
        }
        for said in steps(&event).into_iter().rev() {
            match said.kind {
                Kind::Result => answered.push(said.call_id),
                Kind::Call if answered.contains(&said.call_id) => {
                    return format!("thinking, after {}", said.text);
                }
                Kind::Call => return said.text,
                Kind::Words => return format!("says: {}", cut::line(&said.text, LONGEST)),
                Kind::Prompt => return "thinking".into(),
                _ if said.is_retry => return "retrying a failed API request".into(),
                Kind::Note | Kind::Output => {}
            }
        }
    }
    "thinking".into()
}

/// `None` for a file that is missing or empty.
fn tail(path: &Path) -> Option<(Vec<u8>, Time)> {
    let tail = file::read_tail(path, TAIL).ok().filter(|tail| !tail.is_empty())?;
    Some((tail, path.metadata().ok()?.modified().ok()?.into()))
}
