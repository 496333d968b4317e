//! `cost`: prints the sums as a table, CSV or JSON.

use anyhow::Result;

use crate::base::text::{cut, words};
use crate::config::Config;
use crate::model::Provider;
use crate::ops::report::cost::{NO_BILL, Options, json, sum};
use crate::store::costs::Row;
use crate::ui::terminal;

pub fn run(config: &Config, options: &Options) -> Result<()> {
    if options.json {
        return terminal::json(&json(config, options)?);
    }
    let (group, rows, total) = sum(config, options)?;
    if options.csv {
        terminal::line("key,org,title,runs,unpriced,list_price_usd");
        rows.iter().for_each(|row| terminal::line(&csv_line(row)));
    } else if rows.is_empty() {
        let is_all = options.scope.is_everything();
        terminal::line(if is_all { "No run has a cost yet." } else { "No such run has a cost." });
    } else {
        table(config, &group, &rows, &total);
    }
    Ok(())
}

fn table(config: &Config, group: &str, rows: &[Row], total: &Row) {
    let dollars = |row: &Row| format!("${:.4}", row.cost_usd);
    let cells = |name: String, row: &Row| {
        let cost = if row.unpriced == row.runs { "-".into() } else { dollars(row) };
        [name, row.runs.to_string(), row.unpriced.to_string(), cost]
    };
    let name = |row: &Row| match (&row.org, &row.title) {
        _ if row.key.is_empty() => format!("(no {group})"),
        (Some(org), Some(title)) => format!("{org}/{} {}", row.key, cut::line(title, 50)),
        (Some(org), None) => format!("{org}/{}", row.key),
        (None, _) => row.key.clone(),
    };
    let with_steps = |row: &Row| {
        let steps = row.steps.iter().map(|step| cells(format!("└ {}", cut::line(&step.key, 60)), step));
        Vec::from_iter([cells(name(row), row)].into_iter().chain(steps))
    };
    let lines = rows.iter().flat_map(with_steps).chain([cells("Total".into(), total)]);
    terminal::table([group.to_uppercase().as_str(), "RUNS", "UNPRICED", "COST"], lines);
    outln!("\n{NO_BILL}");
    if total.unpriced > 0 {
        let runs = words::count(total.unpriced as usize, "run");
        let who = if config.runners() == [Provider::Claude] { "Claude Code" } else { "The runners" };
        outln!("{who} reported no price for {runs}, so the true figure may be higher.");
    }
}

fn csv_line(row: &Row) -> String {
    let texts = [Some(&row.key), row.org.as_ref(), row.title.as_ref()];
    let texts = texts.map(|text| csv_text(text.map_or("", String::as_str))).join(",");
    format!("{texts},{},{},{:.4}", row.runs, row.unpriced, row.cost_usd)
}

/// A spreadsheet would take a cell that starts with one of these signs for a formula, even in quotes.
fn csv_text(text: &str) -> String {
    let is_sign = |c: char| "=+-@＝＋－＠".contains(c);
    // Where the separator is `;`, a spreadsheet starts a new cell after one.
    let guard = |part: &str| {
        let first = part.chars().find(|c| c.is_alphanumeric() || is_sign(*c));
        if first.is_some_and(is_sign) { format!("'{part}") } else { part.to_string() }
    };
    let text = cut::line(text, 2000).split(';').map(guard).collect::<Vec<_>>().join(";");
    if text.contains([',', '"', ';']) { format!("\"{}\"", text.replace('"', "\"\"")) } else { text }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_is_never_a_formula() {
        assert_eq!(
            ["2027-01-04", "\t=1+1", "@a, \"b\"", "a;-2", "one\r\n+two"].map(csv_text),
            ["2027-01-04", "'=1+1", "\"'@a, \"\"b\"\"\"", "\"a;'-2\"", "one +two"]
        );
    }
}
