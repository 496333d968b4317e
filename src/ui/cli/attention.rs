//! `attention`, `attention answer` and `attention dismiss`.

use anyhow::Result;
use clap::{Args, Subcommand};

use crate::base::text::{cut, words};
use crate::config::Config;
use crate::ops::report::{self, needs, wording};
use crate::ops::steering;
use crate::run::{approval, view};
use crate::store::{Store, requests, runs};
use crate::ui::terminal;

const MOST_LISTED: u32 = 200;

#[derive(Args)]
pub struct Options {
    #[command(subcommand)]
    command: Option<Command>,
    /// List the latest 200, closed ones too
    #[arg(long)]
    all: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Answer a question, or say `approve` or `deny` to an approval
    Answer {
        /// Its number or its key
        request: String,
        #[arg(required = true)]
        text: Vec<String>,
    },
    /// Take an alert off the lists until it says something new
    Dismiss {
        /// Its number or its key
        request: String,
    },
}

pub async fn run(config: &Config, options: Options) -> Result<()> {
    let store = Store::open_if_present(&config.state_dir)?;
    if let Some(Command::Dismiss { request }) = &options.command {
        steering::refuse_sessions("attention dismiss")?;
        let request = steering::dismiss(&store, request, None)?;
        outln!("Dismissed alert {}: {}", request.id, request.title);
        return Ok(());
    }
    if let Some(Command::Answer { request, text }) = options.command {
        steering::refuse_sessions("attention answer")?;
        let request = steering::answer(config, &store, &request, &text.join(" ")).await?;
        outln!("Answered {} {}: {}", request.kind.name(), request.id, request.title);
        return Ok(());
    }
    let requests =
        store.read(|db| if options.all { requests::newest(db, MOST_LISTED) } else { requests::open(db) })?;
    let asker = |id: &Option<String>| store.read(|db| runs::get(db, id.as_deref().unwrap_or_default()));
    let listed =
        requests.iter().map(|request| Ok((request, asker(&request.run_id)?))).collect::<Result<Vec<_>>>()?;
    if options.json {
        return terminal::json(
            &listed.iter().map(|(request, run)| view::request(request, run.as_ref())).collect::<Vec<_>>(),
        );
    }
    if listed.is_empty() {
        match needs::of(&report::gather(config, &store, chrono::Utc::now())?).total() {
            0 => terminal::line("Nothing needs you."),
            count => outln!(
                "No request is open. `agent-worker status` shows {} for you.",
                words::count(count, "other thing")
            ),
        }
    }
    for (request, run) in listed {
        let (id, is_open) = (request.id, request.closed_at.is_none());
        let state = match (is_open, request.is_dismissed) {
            (true, false) => String::new(),
            (true, true) => " (dismissed)".into(),
            (false, _) => format!(" ({})", request.state()),
        };
        outln!("{id}  {}{state}: {}", request.kind.name(), cut::line(&request.title, 1000));
        let mut lines: Vec<_> = approval::wording::body(request).lines().map(String::from).collect();
        lines.extend(run.map(|run| format!("From {}", run.label())));
        let expiry = request.expires_at.filter(|_| is_open);
        lines.extend(expiry.map(|at| format!("Expires {}", wording::time(at, config.timezone))));
        let command = wording::answer_command(request.kind.name(), id).filter(|_| is_open);
        let by = request.answered_by.as_ref().map_or(String::new(), |name| format!(" from {name}"));
        lines.extend(command.or_else(|| Some(format!("Answer{by}: {}", cut::line(request.answer()?, 200)))));
        lines.iter().for_each(|line| outln!("    {line}"));
    }
    Ok(())
}
