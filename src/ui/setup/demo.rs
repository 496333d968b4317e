//! `demo`: runs the real worker and the real Claude Code on a scratch org.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, ensure};
use nix::sys::signal::Signal;
use serde::Deserialize;
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};

use super::demo_org::{DemoOrg, TASKS, scripted_answer};
use crate::base::loopback::LoopbackServer;
use crate::base::process::{Exit, Spawn, Vars, find_program};
use crate::base::text::file;
use crate::config::environment::{self, LOGIN_TOKEN};
use crate::config::paths;
use crate::model::Provider;
use crate::services::runner::claude::inspect;
use crate::services::runner::claude::scripted_model;
use crate::ui::terminal;

const SHOWN_LIMIT: usize = 1 << 20;

const SCRIPTED: &str = "\
This demo runs the real worker and the real Claude Code, but the model is scripted: its answers are
fixed and come from this process. No account is used, and nothing is spent.
`agent-worker demo --live` does the same with your Claude login.";
const LIVE: &str =
    "This demo gives two small tasks to Claude, with your login. They count toward your plan's limits.";
const NEXT_STEP: &str = "\
To work on a board of your own, in Notion, an issue tracker or a folder, run `agent-worker init`.";

/// One row of `runs --json`.
#[derive(Deserialize)]
pub struct Run {
    pub id: String,
    title: String,
    pub outcome: Option<String>,
    pub reason: Option<String>,
    pub cost_usd: Option<f64>,
}

pub fn start_model() -> std::io::Result<LoopbackServer> {
    LoopbackServer::start(scripted_model::routes(|request| async move {
        scripted_answer(&request).respond_to(&request)
    }))
}

/// Returns the exit code of the first `once` that failed, or 0.
pub async fn run(live: bool) -> anyhow::Result<u8> {
    ensure!(
        find_program("claude", Path::new("."), &Vars::of_process()).is_some(),
        "Claude Code is not on PATH; install it with `npm install -g @anthropic-ai/claude-code`, \
         or run scripts/quickstart.sh, which gets its own copy"
    );
    let scratch = tempfile::Builder::new().prefix("agent-worker-demo-").tempdir();
    let scratch = scratch.context("cannot make a scratch folder; set TMPDIR to one that you can write to")?;
    let offline = offline_vars(scratch.path())?;
    let model = (!live).then(start_model).transpose().context("cannot start the scripted model")?;
    let keys = model.as_ref().map_or(json!({"bin": "claude"}), |model| json!({"base_url": model.url()}));
    let org = DemoOrg::create(scratch.path().into(), Provider::Claude, &keys, &offline).await?;
    let demo = Demo { org, vars: if live { operator_vars()? } else { offline } };
    // Without a mirror, each run would warn that it is missing.
    demo.ask(&["mirror"]).await?;
    let folder = scratch.keep();

    terminal::line(if live { LIVE } else { SCRIPTED });
    let mut code = 0;
    for number in 1..=TASKS.len() {
        heading(&format!("agent-worker once (task {number} of {})", TASKS.len()));
        let stopped;
        (code, stopped) = demo.run_once().await?;
        if code != 0 || stopped {
            break;
        }
    }
    demo.show_results(live).await?;
    if code == 0
        && let Some(first) = TASKS.first()
    {
        heading(&format!("agent-worker accept {}", first.id));
        terminal::line(demo.ask(&["accept", first.id]).await?.trim_end());
        terminal::line("Its card is Done. The other task waits in Review.");
    }
    heading("Next");
    outln!("Everything above is in {}; delete it when you are done.", folder.display());
    terminal::line(if code == 0 { NEXT_STEP } else { "A task did not succeed; the lines above say why." });
    Ok(code)
}

/// A scratch environment, so that none of the operator's logins or settings is read.
pub fn offline_vars(scratch: &Path) -> anyhow::Result<Vars> {
    let mut vars = Vars::of_process();
    vars.0.retain(|name, _| ["PATH", "TERM", "NO_COLOR"].contains(&name.as_str()));
    for (name, folder) in [("HOME", "home"), ("CLAUDE_CODE_TMPDIR", "tmp")] {
        std::fs::create_dir(scratch.join(folder))?;
        vars.set(name, paths::text(&scratch.join(folder)));
    }
    vars.set(LOGIN_TOKEN, "made-up-token-for-the-demo");
    inspect::keep_offline(&mut vars);
    Ok(vars)
}

/// The login may be in the operator's `env` file, which the scratch configuration does not have beside it.
fn operator_vars() -> anyhow::Result<Vars> {
    let mut vars = Vars::of_process();
    let env_file = paths::config_file(None).with_file_name("env");
    if vars.get(LOGIN_TOKEN).is_none()
        && env_file.is_file()
        && let Some(token) = environment::read_file(&env_file)?.0.get(LOGIN_TOKEN)
    {
        vars.set(LOGIN_TOKEN, token);
    }
    Ok(vars)
}

pub struct Demo {
    pub org: DemoOrg,
    pub vars: Vars,
}

impl Demo {
    pub fn worker(&self, args: &[&str]) -> Spawn {
        let config = paths::text(&self.org.config_file());
        Spawn::new(&[&["agent-worker", "--config", &config], args].concat(), &self.org.folder, &self.vars)
    }

    /// The exit code of `once`, and whether a person asked it to stop. The task's `timeout` bounds the wait.
    async fn run_once(&self) -> anyhow::Result<(u8, bool)> {
        let (mut interrupt, mut terminate) =
            (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        let mut once = self.worker(&["once"]).start(Stdio::null(), Stdio::inherit(), Stdio::inherit())?;
        let mut stopped = false;
        loop {
            // The child has no terminal, so signals are forwarded to it.
            tokio::select! {
                status = once.child.wait() => {
                    let Exit::Code(code) = Exit::from(status?) else { return Ok((1, stopped)) };
                    return Ok((u8::try_from(code).unwrap_or(1), stopped));
                }
                _ = interrupt.recv() => once.signal(Signal::SIGINT),
                _ = terminate.recv() => once.signal(Signal::SIGTERM),
            }
            stopped = true;
        }
    }

    pub async fn ask(&self, args: &[&str]) -> anyhow::Result<String> {
        let output = self.worker(args).output(Duration::from_secs(60), SHOWN_LIMIT).await?;
        ensure!(output.succeeded(), "`agent-worker {}` {}", args.join(" "), output.failure());
        Ok(output.stdout)
    }

    async fn show_results(&self, live: bool) -> anyhow::Result<()> {
        heading("The cards");
        TASKS.iter().try_for_each(|task| self.show_file(&self.org.card(task)))?;

        let runs: Vec<Run> = serde_json::from_str(&self.ask(&["runs", "--json"]).await?)?;
        heading("The changes, uncommitted, each in its own worktree");
        for run in runs.iter().rev() {
            let patch = self.ask(&["diff", &run.id]).await.unwrap_or_else(|error| error.to_string());
            outln!("{} (agent-worker diff {})\n{}", run.title, run.id, indented(&patch));
        }

        heading("The journal");
        let mut entries: Vec<_> =
            std::fs::read_dir(self.org.journal())?.flatten().map(|file| file.path()).collect();
        entries.sort();
        entries.iter().try_for_each(|entry| self.show_file(entry))?;

        heading("The cost");
        for run in runs.iter().rev() {
            let cost = run.cost_usd.map_or("unpriced".into(), |cost| format!("${cost:.4}"));
            outln!("{cost}  {}", run.title);
        }
        terminal::line(if live {
            "These are list prices; a subscription is not charged by the token."
        } else {
            "These price the scripted model's made-up token counts. Nothing was spent."
        });
        Ok(())
    }

    fn show_file(&self, path: &Path) -> anyhow::Result<()> {
        let text = file::read_text(path, SHOWN_LIMIT as u64)
            .with_context(|| format!("cannot read {}", path.display()))?;
        outln!("{}\n{}", path.strip_prefix(&self.org.folder).unwrap_or(path).display(), indented(&text));
        Ok(())
    }
}

fn indented(text: &str) -> String {
    text.lines().map(|line| format!("    {line}").trim_end().to_string() + "\n").collect()
}

fn heading(text: &str) {
    outln!("\n== {text}");
}
