//! The event loop's state. The files beside this one hold what it does.

use std::collections::HashMap;

use anyhow::Result;
use tokio::task::{Id, JoinSet};
use tokio::time::Instant;

use super::admission_cache::AdmissionCache;
use super::alerts::Alerts;
use super::board_poller::{BoardPoller, PollResult};
use super::job_queue::{DueJob, JobQueue};
use super::pending_command::PendingCommand;
use super::rotation::{Candidate, Rotation};
use super::{Frontend, Settings};
use crate::base::clock::Time;
use crate::model::{Run, RunKey};
use crate::run::live::LiveRuns;
use crate::work::agent::turn::ChatMessage;
use crate::work::task::pull_request::forge_poll::ForgePoll;

pub struct Worker {
    pub settings: Settings,
    /// False when it only carries out the commands that it was given, and then ends.
    pub is_daemon: bool,
    pub alerts: Alerts,
    pub(super) pollers: HashMap<String, BoardPoller>,
    pub(super) job_queue: JobQueue,
    /// Messages from people, each until its turn starts.
    pub(super) chats: Vec<(Candidate, ChatMessage)>,
    /// Agents whose turn could not even start. They wait for a poll.
    pub(super) turn_failed_at: HashMap<String, Instant>,
    pub(super) rotation: Rotation,
    pub(super) runs: JoinSet<Result<Option<Run>>>,
    /// What each of `runs` was started for.
    pub(super) started: HashMap<Id, Started>,
    pub(super) polls: JoinSet<(PollResult, Result<()>)>,
    pub(super) polled_orgs: HashMap<Id, String>,
    pub(super) forge_polls: JoinSet<ForgePoll>,
    pub(super) forge_polled_orgs: HashMap<Id, String>,
    pub(super) commands: Vec<PendingCommand>,
    /// When something that is held back may start.
    pub(super) retry_at: Option<Instant>,
    pub(super) next_start_at: Option<Instant>,
    /// For each org, the reason to wait that was logged last.
    pub(super) logged_waits: HashMap<String, String>,
    pub(super) admission: AdmissionCache,
    pub(super) frontends: Vec<Box<dyn Frontend>>,
    pub(super) warnings: Vec<String>,
    pub(super) stop_signals: u32,
    pub(super) reload_at: Instant,
    /// Both clocks at the last tick. They drift apart in a suspend, or when the time is set.
    pub(super) last_tick: (Instant, Time),
}

pub(super) struct Started {
    pub candidate: Candidate,
    /// `None` for `cancel` and `release`, which reserve their task themselves.
    pub key: Option<RunKey>,
    pub due_job: Option<DueJob>,
}

impl Worker {
    pub fn new(settings: Settings, is_daemon: bool, frontends: Vec<Box<dyn Frontend>>) -> Worker {
        Worker {
            reload_at: Instant::now() + settings.config.poll,
            last_tick: (Instant::now(), settings.shared.clock.now()),
            alerts: Alerts::new(&settings.shared),
            settings,
            is_daemon,
            frontends,
            pollers: HashMap::new(),
            job_queue: JobQueue::default(),
            chats: Vec::new(),
            turn_failed_at: HashMap::new(),
            rotation: Rotation::default(),
            runs: JoinSet::new(),
            started: HashMap::new(),
            polls: JoinSet::new(),
            polled_orgs: HashMap::new(),
            forge_polls: JoinSet::new(),
            forge_polled_orgs: HashMap::new(),
            commands: Vec::new(),
            retry_at: None,
            next_start_at: None,
            logged_waits: HashMap::new(),
            admission: AdmissionCache::default(),
            warnings: Vec::new(),
            stop_signals: 0,
        }
    }

    pub(super) fn live(&self) -> &LiveRuns {
        &self.settings.shared.live
    }

    pub(super) fn running_jobs(&self) -> impl Iterator<Item = &DueJob> {
        self.started.values().flat_map(|started| &started.due_job)
    }
}
