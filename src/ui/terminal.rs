//! Terminal output. It masks secrets, removes escape codes, and ignores a closed pipe.

use std::io::Write;

use anyhow::Result;
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::base::text::{cut, fence, secrets};

/// `println!` through [`line()`].
macro_rules! outln {
    ($($format:tt)*) => { $crate::ui::terminal::line(&format!($($format)*)) };
}

/// `eprintln!` through [`error_line`].
macro_rules! errln {
    ($($format:tt)*) => { $crate::ui::terminal::error_line(&format!($($format)*)) };
}

pub fn line(text: &str) {
    let _ = writeln!(std::io::stdout(), "{}", fence::masked(text));
}

/// Part of a line, shown at once.
pub fn part(text: &str) {
    let _ = write!(std::io::stdout(), "{}", fence::masked(text));
    let _ = std::io::stdout().flush();
}

pub fn error_line(text: &str) {
    let _ = writeln!(std::io::stderr(), "{}", fence::masked(text));
}

pub fn json(value: &impl Serialize) -> Result<()> {
    let _ = writeln!(std::io::stdout(), "{}", secrets::mask_json(&serde_json::to_string_pretty(value)?));
    Ok(())
}

/// Columns lined up under their headings. Each cell is one line.
pub fn table<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
    let clean = |row: [String; N]| row.map(|cell| fence::printable(&cut::line(&cell, 200)));
    let rows: Vec<_> =
        std::iter::once(headings.map(String::from)).chain(rows.into_iter().map(clean)).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
    let pad = |(cell, width): (&String, usize)| format!("{cell}{}", " ".repeat(width + 2 - cell.width()));
    let lines =
        rows.iter().map(|row| row.iter().zip(widths).map(pad).collect::<String>().trim_end().to_string());
    line(&lines.collect::<Vec<_>>().join("\n"));
}

pub fn table_or<const N: usize>(
    if_empty: &str,
    headings: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) {
    let mut rows = rows.peekable();
    if rows.peek().is_some() { table(headings, rows) } else { line(if_empty) }
}

pub fn warnings(all: impl IntoIterator<Item = impl std::fmt::Display>) {
    all.into_iter().for_each(|warning| errln!("warning: {warning}"));
}
