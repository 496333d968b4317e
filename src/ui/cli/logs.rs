//! `logs`: prints or follows a run's conversation and output.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Args;

use super::runs::Which;
use crate::base::process::output_file::OutputReader;
use crate::base::text::{cut, file, words};
use crate::config::Config;
use crate::model::Run;
use crate::ops::report::wording;
use crate::run::ledger;
use crate::services::runner::conversation_log::Reader;
use crate::services::runner::said::{Kind, Said};
use crate::store::folder::{RunFolder, StateFolder};
use crate::store::holder::is_locked;
use crate::store::{Store, runs};
use crate::ui::terminal;

const CHECK_INTERVAL: Duration = Duration::from_millis(200);
const RESULT_LINES: usize = 6;
/// A line without an end is printed when it is this long.
const LONGEST_LINE: usize = 64 << 10;
const OUTPUT_LIMIT: u64 = 4 << 20;

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    which: Which,
    /// Go on printing until the run ends
    #[arg(short, long)]
    follow: bool,
    /// Show each tool call's input, and more than the first lines of its result
    #[arg(long)]
    full: bool,
    /// Print a JSON array, or with --follow one object a line
    #[arg(long)]
    json: bool,
}

pub async fn run(config: &Config, options: &Options) -> Result<()> {
    let store = Store::open_if_present(&config.state_dir)?;
    let mut run = store.read(|db| runs::find(db, &options.which.run))?;
    let folder = StateFolder(&config.state_dir).run(&run.id);
    let (mut reader, mut kept, mut is_empty) = (Reader::new(&folder.events()), Vec::new(), true);
    let speaker = run.provider.name();
    let mut take = |said: Said| {
        is_empty = false;
        match (options.json, options.follow) {
            (true, true) => terminal::line(&serde_json::json!(said).to_string()),
            (true, false) => kept.push(said),
            (false, _) => terminal::line(&text(&said, speaker, options.full)),
        }
    };
    if !options.json {
        outln!("{}, started {}", run.label(), wording::time(run.started_at, config.timezone));
    }
    let (mut output, mut unprinted) = (OutputReader::default(), String::new());
    loop {
        reader.catch_up(&mut take).with_context(|| format!("cannot read {}", folder.events().display()))?;
        let is_last = !options.follow || run.outcome.is_some();
        unprinted += &output.read(&folder.output());
        let length =
            if is_last || unprinted.len() > LONGEST_LINE { unprinted.len() } else { whole_lines(&unprinted) };
        let lines: String = unprinted.drain(..length).collect();
        if !lines.trim().is_empty() {
            take(Said::output(&lines));
        }
        if is_last {
            break;
        }
        tokio::time::sleep(CHECK_INTERVAL).await;
        // In this order, since a worker stores the outcome before it exits.
        let has_worker = is_locked(&config.state_dir)?;
        let Some(now) = store.read(|db| runs::get(db, &run.id))? else {
            terminal::error_line("The job was skipped by its `only_if`.");
            return Ok(());
        };
        run = now;
        if run.outcome.is_none() && !has_worker {
            bail!("the worker of run {} is gone; its next start recovers the run", run.id);
        }
    }
    outputs(&run, &folder).into_iter().for_each(&mut take);
    match (options.json, options.follow) {
        (true, true) => {}
        (true, false) => terminal::json(&kept)?,
        (false, _) => terminal::line(&closing(&run, is_empty)),
    }
    Ok(())
}

/// The length through the last whole line that is not blank. Blank lines are printed with the text after them.
fn whole_lines(text: &str) -> usize {
    let lines = &text[..text.rfind('\n').map_or(0, |end| end + 1)];
    let printed = lines.trim_end().len();
    if printed == 0 { 0 } else { lines[printed..].find('\n').map_or(0, |end| printed + end + 1) }
}

/// What the runner and `after` printed outside of the conversation.
fn outputs(run: &Run, folder: &RunFolder) -> Vec<Said> {
    let read = |path: &std::path::Path| {
        file::read_text(path, OUTPUT_LIMIT).ok().filter(|text| !text.trim().is_empty())
    };
    let mut all = Vec::new();
    let stderr = Some(folder.stderr()).filter(|_| run.reason.is_some());
    let source = format!("{}'s standard error", run.provider.program());
    for (name, path) in [(source.as_str(), stderr), ("`after`", Some(folder.after_output()))] {
        if let Some(text) = path.as_deref().and_then(read) {
            all.extend([Said::note(&format!("From {name}:")), Said::output(&text)]);
        }
    }
    all
}

fn closing(run: &Run, is_empty: bool) -> String {
    let reason = wording::cause(&run.reason);
    let end = match run.outcome {
        Some(outcome) => format!("The run is {}{reason}", outcome.name()),
        None => "The run is live; --follow follows it.".into(),
    };
    let nothing = (is_empty && run.outcome.is_some())
        .then(|| "Nothing is stored: it printed nothing, or `gc` has removed it.".to_string());
    format!(
        "\n{}",
        [nothing, Some(end), ledger::cost_line(run)].into_iter().flatten().collect::<Vec<_>>().join("\n")
    )
}

/// Text is indented and only labels start a line, so that text cannot imitate another speaker.
fn text(said: &Said, speaker: &str, is_full: bool) -> String {
    let mut lines: Vec<String> = said.text.lines().map(String::from).collect();
    let (gap, label) = match said.kind {
        Kind::Output => return said.text.clone(),
        Kind::Prompt => ("\n", "worker"),
        Kind::Words => ("\n", speaker),
        Kind::Call => ("\n", "tool"),
        Kind::Result if said.is_error => ("", "error"),
        Kind::Result => ("", "result"),
        Kind::Note => ("\n", "note"),
    };
    if is_full {
        lines.extend(said.input.iter().flat_map(|input| input.lines()).map(String::from));
    } else if said.kind == Kind::Result {
        let more = lines.len().saturating_sub(RESULT_LINES);
        lines = lines.iter().take(RESULT_LINES).map(|line| cut::head(line, 200)).collect();
        lines.extend((more > 0).then(|| format!("… and {}", words::count(more, "more line"))));
    }
    let margin = if said.nested { "        | " } else { "" };
    let text = format!("{gap}{margin}{label:<8}{}", lines.join(&format!("\n{margin}{:8}", "")));
    text.lines().map(str::trim_end).collect::<Vec<_>>().join("\n")
}
