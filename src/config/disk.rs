//! The `disk` section.

use std::time::Duration;

use super::table::{Read, Table};

#[derive(Clone, Debug, PartialEq)]
pub struct DiskSettings {
    /// In bytes. With less, no session starts.
    pub min_free: u64,
    pub keep_runs: Duration,
}

impl DiskSettings {
    pub(super) fn read(mut table: Table) -> Read<DiskSettings> {
        let min_free =
            table.parsed("min_free", "a size such as 500MB or 2GiB", parse_size)?.unwrap_or(1 << 30);
        let keep_runs = table.duration("keep_runs")?.unwrap_or(Duration::from_secs(30 * 86_400));
        table.finish().map(|()| DiskSettings { min_free, keep_runs })
    }
}

/// Only zero may go without a unit, since `500` could mean anything.
fn parse_size(text: &str) -> Option<u64> {
    let text = text.trim().to_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let number = number.trim().parse::<f64>().ok().filter(|number| *number >= 0.0)?;
    let Some(letter) = unit.chars().next() else { return (number == 0.0).then_some(0) };
    let power = "kmgt".find(letter)? as i32 + 1;
    let base: f64 = match &unit[1..] {
        "b" => 1000.0,
        "" | "i" | "ib" => 1024.0,
        _ => return None,
    };
    Some((number * base.powi(power)) as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_need_a_unit() {
        let good = ["0", "500MB", " 1.5 GiB ", "2g"].map(parse_size);
        assert_eq!(good, [0, 500_000_000, 3 << 29, 2 << 30].map(Some));
        assert_eq!(["500", "-1G", "GB", "1 gallon", "1é", ""].map(parse_size), [None; 6]);
    }
}
