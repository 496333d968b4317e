//! What is stored of each line of the CLI's stream.

use super::event::Event;
use crate::base::text::secrets;
use crate::services::runner::child::ParsedLine;
use crate::services::runner::stream_file::Stored;

pub fn parse(line: &[u8]) -> ParsedLine<Event> {
    let (events, text) = (Event::parse(line), String::from_utf8_lossy(line));
    let stored = match events.first() {
        None => Stored::Line(secrets::mask(&text)),
        // These repeat the repository's settings, with whatever secrets they hold.
        Some(Event::Control { .. }) => Stored::Nothing,
        Some(Event::Partial(Some(piece))) => Stored::Piece(piece.clone()),
        Some(Event::Partial(None)) => Stored::NewText,
        Some(Event::Result(_)) => Stored::Result(secrets::mask_json(&text)),
        Some(_) => Stored::Line(secrets::mask_json(&text)),
    };
    ParsedLine { events, stored }
}
