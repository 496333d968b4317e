//! Labelled sections of lines that fit a terminal.

use unicode_width::UnicodeWidthStr;

use crate::base::text::{cut, secrets};

const LABEL_WIDTH: usize = 11;
const WIDTH: usize = 100;
/// The most lines that one wrapped text may take.
const MOST_LINES: usize = 3;

pub struct Screen {
    lines: Vec<String>,
    label: &'static str,
    /// Nothing is left out or cut.
    is_whole: bool,
}

impl Screen {
    pub fn new(is_whole: bool) -> Screen {
        Screen { lines: Vec::new(), label: "", is_whole }
    }

    /// Starts a section. An empty section is not printed.
    pub fn section(&mut self, label: &'static str) {
        self.label = label;
    }

    pub fn line(&mut self, text: &str) {
        self.wrapped(0, text);
    }

    /// Adds an indented line under the previous one.
    pub fn detail(&mut self, text: &str) {
        self.wrapped(2, text);
    }

    /// How many of a list to show, where one screen has room for `room`.
    pub fn room(&self, room: usize) -> usize {
        if self.is_whole { usize::MAX } else { room }
    }

    pub fn list(&mut self, lines: &[String], room: usize, command: &str) {
        lines.iter().take(self.room(room)).for_each(|line| self.line(line));
        self.more(lines.len().saturating_sub(self.room(room)), command);
    }

    pub fn more(&mut self, left_out: usize, command: &str) {
        if left_out > 0 {
            self.line(&format!("and {left_out} more; see `agent-worker {command}`"));
        }
    }

    pub fn text(self) -> String {
        self.lines.join("\n")
    }

    /// Line breaks in outside text become spaces, so that it cannot forge a section.
    fn wrapped(&mut self, indent: usize, text: &str) {
        let room = WIDTH - LABEL_WIDTH - indent - 2;
        let text = cut::line(&secrets::mask(text), if self.is_whole { 4000 } else { room * MOST_LINES - 20 });
        let mut rows = vec![String::new()];
        for word in text.split(' ') {
            match rows.last_mut() {
                Some(row) if row.is_empty() => row.push_str(word),
                Some(row) if row.width() + word.width() < room => row.extend([" ", word]),
                _ => rows.push(word.into()),
            }
        }
        for (index, row) in rows.iter().enumerate() {
            let margin = LABEL_WIDTH + if index == 0 { indent } else { 2 };
            self.lines.push(format!("{:margin$}{row}", std::mem::take(&mut self.label)));
        }
    }
}
