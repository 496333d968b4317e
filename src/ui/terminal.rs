//! Terminal input and output. Output masks secrets, removes escape codes, and ignores a closed pipe.

use std::io::{Read, Write};

use anyhow::{Context, Result};
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::base::text::{cut, encoding, fence, secrets};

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
    print_cells(&headings, &mut rows.into_iter().flatten());
}

/// `cells` come row by row.
fn print_cells(headings: &[&str], cells: &mut dyn Iterator<Item = String>) {
    let cells = cells.map(|cell| fence::printable(&cut::line(&cell, 200)));
    let cells: Vec<_> = headings.iter().map(|heading| heading.to_string()).chain(cells).collect();
    let rows = || cells.chunks(headings.len());
    let widths: Vec<_> =
        (0..headings.len()).map(|column| rows().map(|row| row[column].width()).max().unwrap_or(0)).collect();
    let pad = |(cell, width): (&String, &usize)| format!("{cell}{}", " ".repeat(width + 2 - cell.width()));
    let lines = rows().map(|row| row.iter().zip(&widths).map(pad).collect::<String>().trim_end().to_string());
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

/// Standard input as text. `None` if it has too many bytes to be `limit` characters.
pub fn piped(limit: usize) -> Result<Option<String>> {
    // A character has up to four bytes, and a byte-order mark and a line ending may be added.
    let (most, mut bytes) = (4 * (limit + 2), Vec::new());
    std::io::stdin().take(most as u64 + 1).read_to_end(&mut bytes).context("cannot read standard input")?;
    Ok((bytes.len() <= most).then(|| encoding::unix_newlines(&encoding::decode(&bytes).0)))
}
