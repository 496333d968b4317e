//! `cost`.

use anyhow::Result;
use clap::{Args, ValueEnum};
use serde_json::json;

use super::scope::Scope;
use crate::base::text::{cut, words};
use crate::config::Config;
use crate::daemon::Code;
use crate::store::Store;
use crate::store::costs::{self, By, Row};
use crate::ui::terminal;

const NO_BILL: &str = "Dollars are the API's list price for the tokens used, not a bill.";

#[derive(Args)]
pub struct Options {
    /// What a row stands for
    #[arg(long, value_enum, ignore_case = true, default_value = "day")]
    by: Group,
    #[command(flatten)]
    scope: Scope,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Group {
    Day,
    Org,
    #[value(alias = "repository")]
    Repo,
    Task,
    Job,
    Agent,
    Model,
}

/// The group's name, the rows and their total.
fn sum(config: &Config, options: &Options) -> Result<(String, Vec<Row>, Row)> {
    let by = match options.by {
        Group::Day => By::Day(config.timezone),
        Group::Org => By::Org,
        Group::Repo => By::Repo,
        Group::Task => By::Task,
        Group::Job => By::Job,
        Group::Agent => By::Agent,
        Group::Model => By::Model,
    };
    let store = Store::open_if_present(&config.state_dir)?;
    let filter = options.scope.filter(config, &store)?;
    let (rows, total) = store.read(|db| Ok((costs::sum(db, by, &filter)?, costs::total(db, &filter)?)))?;
    Ok((format!("{:?}", options.by).to_lowercase(), rows, total))
}

pub fn json(config: &Config, options: &Options) -> Result<serde_json::Value> {
    let (group, rows, total) = sum(config, options)?;
    let total = json!({"runs": total.runs, "unpriced": total.unpriced, "cost_usd": total.cost_usd});
    Ok(json!({"by": group, "rows": rows, "total": total, "note": NO_BILL}))
}

pub fn run(config: &Config, options: &Options) -> Result<Code> {
    if options.json {
        terminal::json(&json(config, options)?)?;
        return Ok(Code::Fine);
    }
    let (group, rows, total) = sum(config, options)?;
    if options.csv {
        terminal::line("key,org,title,runs,unpriced,list_price_usd");
        rows.iter().for_each(|row| terminal::line(&csv_line(row)));
    } else if rows.is_empty() {
        terminal::line(if options.scope.is_everything() {
            "No run has a cost yet."
        } else {
            "No such run has a cost."
        });
    } else {
        table(&group, &rows, &total);
    }
    Ok(Code::Fine)
}

fn table(group: &str, rows: &[Row], total: &Row) {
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
    let lines = rows.iter().map(|row| cells(name(row), row)).chain([cells("Total".into(), total)]);
    terminal::table([group.to_uppercase().as_str(), "RUNS", "UNPRICED", "COST"], lines);
    terminal::line(&format!("\n{NO_BILL}"));
    if total.unpriced > 0 {
        let runs = words::count(total.unpriced as usize, "run");
        terminal::line(&format!(
            "Claude Code reported no price for {runs}, so the true figure may be higher."
        ));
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
