//! What a live run is doing, from the end of what it has written.

use std::path::Path;

use super::event::Event;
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
    let events = tail.rsplit(|byte| *byte == b'\n').flat_map(|line| Event::parse(line).into_iter().rev());
    Some(Activity { doing: doing(events), at })
}

/// A command's last line.
pub fn of_output(path: &Path) -> Option<Activity> {
    let (tail, at) = tail(path)?;
    let text = secrets::mask(&String::from_utf8_lossy(&tail));
    Some(Activity { doing: cut::line(text.trim_end().rsplit(['\n', '\r']).next()?, LONGEST), at })
}

fn doing(newest_first: impl Iterator<Item = Event>) -> String {
    let mut answered = Vec::new();
    for event in newest_first {
        match event {
            Event::ToolResults(results) => answered.extend(results.into_iter().map(|result| result.id)),
            Event::Answer { calls, text, .. } => match calls.last() {
                Some(call) if answered.contains(&call.id) => {
                    return format!("thinking, after {}", call.summary());
                }
                Some(call) => return call.summary(),
                None if !text.trim().is_empty() => return format!("says: {}", cut::line(&text, LONGEST)),
                None => {}
            },
            Event::Retry { .. } | Event::ApiError { .. } => return "retrying a failed API request".into(),
            Event::Result(_) => return "has answered; its work is being checked".into(),
            Event::Receipt { .. } => break,
            _ => {}
        }
    }
    "thinking".into()
}

/// `None` for a file that is missing or empty.
fn tail(path: &Path) -> Option<(Vec<u8>, Time)> {
    let tail = file::read_tail(path, TAIL).ok().filter(|tail| !tail.is_empty())?;
    Some((tail, path.metadata().ok()?.modified().ok()?.into()))
}
