//! The commands and their flags.

use std::path::PathBuf;

use clap::{Parser, Subcommand};

use super::{jobs, once, runs};
use crate::ui::setup::{doctor, init};

/// Runs Claude Code or Codex on the Ready tasks of your tracker.
#[derive(Parser)]
#[command(name = "agent-worker", version, max_term_width = 80, after_help = EXIT_CODES, help_template = super::help::template())]
pub struct Arguments {
    /// The configuration file [default: $AGENT_WORKER_CONFIG, else ~/.config/agent-worker/config.yaml]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    #[command(subcommand)]
    pub command: Command,
}

const EXIT_CODES: &str = "Exit codes: 0 fine, 1 something failed or could not proceed, 2 bad usage or configuration, 3 a run was flagged.";

#[derive(Subcommand)]
pub enum Command {
    /// Poll the boards and run the jobs, until stopped
    Run,
    /// Poll once, and wait for the runs that it starts
    Once(once::Options),
    /// Set up a board and a configuration, or add an org to one
    Init(Box<init::Options>),
    /// Add a repository to an org
    #[command(subcommand)]
    Repo(init::RepoCommand),
    /// Sign a runner in
    #[command(subcommand)]
    Login(super::login::Runner),
    /// List, pair and remove the people who talk to the worker in Telegram
    People(super::people::Options),
    /// Try the whole cycle on a scratch org, with a scripted model and no account
    Demo {
        /// Use your Claude login instead of the scripted model
        #[arg(long)]
        live: bool,
    },
    /// Check the set-up, and say how to fix what is wrong
    Doctor(doctor::Options),
    /// File a task on the board
    Add(super::add::Options),
    /// List, add, run and remove scheduled jobs
    Jobs(jobs::Options),
    /// List the standing agents, with their state, unread mail and cost
    Agents(super::agents::Options),
    /// Build or refresh an org's memory index
    Mirror(crate::ui::setup::mirror::Options),
    /// Print what an org's memory holds on a subject
    Recall(super::recall::Options),
    /// Write a Draft for each local session that the activity log lacks
    Sweep(super::transcripts::Sweep),
    /// Find tool calls that local sessions repeated needlessly
    Waste(super::transcripts::Waste),
    /// Show on one screen what runs, what waits and why, what needs you, and the spend
    Status(super::status::Options),
    /// Print a short summary: what needs you, what to review, what failed, the cost
    Digest(super::digest::Options),
    /// List the cards that wait for your verdict, or go through them
    Review(super::review::Options),
    /// List runs, newest first
    Runs(crate::ops::report::runs::Selection),
    /// Show one run and its report
    Show(runs::Show),
    /// Print a run's changes, or a task's as they are now, as a patch for `git apply`
    Diff(runs::Diff),
    /// Land finished tasks on their base branch, and set their cards to Done
    Accept(super::merging::Accept),
    /// Commit and push a task's work, and open or update its pull request
    Publish(super::merging::Publish),
    /// Comment on a task and set it to Ready again, or have it start over
    SendBack(super::send_back::Options),
    /// Continue a task's session yourself, or open a shell in its workspace
    Open(super::open::Options),
    /// Show a run as a conversation, or a command job's output
    Logs(super::logs::Options),
    /// Sum what runs cost, at list price
    Cost(crate::ops::report::cost::Options),
    /// List the writes that are not on a board yet; retry or drop those set aside
    Outbox(super::outbox::Options),
    /// Free the disk space that holds no work, and list what --discard would free
    Gc(super::gc::Options),
    /// Serve status, runs, cost, memory, mail and jobs to your own Claude Code or editor, over stdio
    Mcp,
    /// Have systemd or launchd supervise the worker
    #[command(subcommand)]
    Service(crate::ui::setup::service::Action),
    /// Print a completion script for a shell
    Completions {
        /// The shell that will read it
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
    /// Print the man page; read it with `agent-worker man | man -l -`
    Man,
    /// Asks the approval gate about a tool call
    #[command(hide = true)]
    Hook { socket: PathBuf },
    /// Tells the start and stop scripts who holds the state folder
    #[command(hide = true)]
    Holder,
    /// List what waits for a person, or answer it
    Attention(super::attention::Options),
    /// Start no session until `resume`
    Pause(super::steer::Pause),
    /// Lift every pause: yours, a usage limit's, a refused login's or an outage's
    Resume,
    /// Stop a run; a task's card goes to Blocked, and its work stays
    Cancel(super::steer::Target),
    /// Set a task's card to Ready: a new or proposed one, or one that this worker has claimed
    Release(super::steer::Target),
    /// Allow what a run was denied: show the rules, and write them where they take effect
    Allow(super::allow::Options),
    /// The bundled read-only subagents
    #[command(subcommand)]
    Engines(super::engines::Command),
    /// Talk to an agent
    Chat(super::chat::Options),
    /// Mail an agent or a running task
    Send(super::steer::Mail),
    /// Connects a session to the worker's tools
    #[command(hide = true)]
    Relay { socket: PathBuf },
    /// Runs a step's command, and records its output and how it ended
    #[command(hide = true)]
    Supervise(crate::base::process::supervisor::Supervisor),
}
