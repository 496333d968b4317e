//! What a run works with: one org's settings and board, and the process's shared parts.

use std::sync::Arc;

use tokio::sync::Notify;

use super::RunHandle;
use super::live::{LiveRuns, Needs, Reservation};
use crate::base::clock::{Clock, Time};
use crate::base::keyed_locks::KeyedLocks;
use crate::base::mcp::Tools;
use crate::base::process::descendants::RUN_VARIABLE;
use crate::base::process::{Group, ProcessTable, SystemProcesses, Vars, keep_awake};
use crate::config::schema::Schema;
use crate::config::{Config, Org, Problem};
use crate::model::{Address, Kind, Provider, Run, RunKey};
use crate::services::board::{self, Board, Tracker};
use crate::services::forge::{self, Forge};
use crate::services::lease::{self, LeaseBackend};
use crate::services::memory::interface::{ConfiguredMemory, Memory};
use crate::services::outbox::Outbox;
use crate::services::runner::claude::runner::Claude;
use crate::services::runner::codex::runner::Codex;
use crate::services::runner::interface::Runner;
use crate::services::workspace::interface::{GitWorkspaces, Workspaces};
use crate::store::Store;
use crate::store::folder::{RunFolder, StateFolder};

/// The run on the other end of a connection to the worker's tools.
#[derive(Clone)]
pub struct Caller {
    pub context: Context,
    /// As it was when its session started.
    pub run: Run,
    pub handle: RunHandle,
}

type OpenBoard = dyn Fn(&Config, &Org, &Schema) -> Result<Board, Problem> + Send + Sync;

type OpenForge = dyn Fn(&Config, &Org) -> Result<Option<Arc<dyn Forge>>, Problem> + Send + Sync;

/// What all orgs share. It outlives a reload of the settings.
#[derive(Clone)]
pub struct Shared {
    pub store: Store,
    pub clock: Clock,
    pub live: LiveRuns,
    pub tools: fn(Caller) -> Arc<dyn Tools>,
    pub runners: Vec<Arc<dyn Runner>>,
    pub processes: Arc<dyn ProcessTable>,
    pub workspaces: Arc<dyn Workspaces>,
    pub memory: Arc<dyn Memory>,
    pub open_board: Arc<OpenBoard>,
    pub open_forge: Arc<OpenForge>,
    /// Notified when a tool has sent mail or changed a reminder, so that the event loop reacts at once.
    pub mail: Arc<Notify>,
    pub lane_locks: KeyedLocks,
}

#[derive(Clone)]
pub struct Context {
    pub shared: Shared,
    pub config: Arc<Config>,
    org_index: usize,
    /// An org whose schema or token is at fault can still run commands.
    pub bindings: Result<(Arc<Schema>, Board), Problem>,
    /// `None` with `claim: solo`.
    pub lease_backend: Option<Arc<dyn LeaseBackend>>,
    /// `None` without `follow`.
    pub followed_forge: Result<Option<Arc<dyn Forge>>, Problem>,
}

impl Shared {
    /// With the real services.
    pub fn new(store: Store, live: LiveRuns, tools: fn(Caller) -> Arc<dyn Tools>) -> Shared {
        Shared {
            store,
            clock: Clock::System,
            live,
            tools,
            runners: vec![Arc::new(Claude), Arc::new(Codex)],
            processes: Arc::new(SystemProcesses),
            workspaces: Arc::new(GitWorkspaces),
            memory: Arc::new(ConfiguredMemory),
            open_board: Arc::new(board::open),
            open_forge: Arc::new(forge::open),
            mail: Arc::default(),
            lane_locks: KeyedLocks::default(),
        }
    }

    pub fn runner(&self, provider: Provider) -> anyhow::Result<&dyn Runner> {
        let found = self.runners.iter().find(|runner| runner.provider() == provider);
        found
            .map(|runner| &**runner)
            .ok_or_else(|| anyhow::anyhow!("there is no runner for {}", provider.title()))
    }
}

impl Context {
    /// Reads the org's schema, and makes no request.
    pub fn open(shared: &Shared, config: &Arc<Config>, org: &Org) -> Context {
        let mut lease_backend = None;
        let bindings = Schema::load(&org.schema_file()).and_then(|schema| {
            let board = (shared.open_board)(config, org, &schema)?;
            lease_backend = lease::open(config, &schema, &board)?;
            Ok((Arc::new(schema), board))
        });
        let org_index = config.orgs.iter().position(|other| other.name == org.name).unwrap_or_default();
        let followed_forge = org.follow_interval().map_or(Ok(None), |_| (shared.open_forge)(config, org));
        Context {
            shared: shared.clone(),
            config: config.clone(),
            org_index,
            bindings,
            lease_backend,
            followed_forge,
        }
    }

    pub fn org(&self) -> &Org {
        &self.config.orgs[self.org_index]
    }

    pub fn store(&self) -> &Store {
        &self.shared.store
    }

    pub fn now(&self) -> Time {
        self.shared.clock.now()
    }

    pub fn schema(&self) -> Result<&Schema, Problem> {
        self.bindings.as_ref().map(|(schema, _)| &**schema).map_err(Problem::clone)
    }

    pub fn board(&self) -> Result<&Board, Problem> {
        self.bindings.as_ref().map(|(_, board)| board).map_err(Problem::clone)
    }

    pub fn tracker(&self) -> Result<&dyn Tracker, Problem> {
        self.board().map(|board| &*board.tracker)
    }

    pub fn outbox(&self) -> Result<Outbox<'_>, Problem> {
        let Shared { store, clock, lane_locks, .. } = &self.shared;
        Ok(Outbox {
            store,
            clock,
            lane_locks,
            org: &self.org().name,
            board: self.board()?,
            lease_backend: self.lease_backend.as_deref(),
        })
    }

    pub fn address(&self, lane: &str) -> Result<Address, Problem> {
        Ok(Address { org: self.org().name.clone(), board: self.tracker()?.key(), lane: lane.to_string() })
    }

    pub fn folder_of(&self, run: &Run) -> RunFolder {
        StateFolder(&self.config.state_dir).run(&run.id)
    }

    /// The environment of every child of this run.
    pub fn vars_for(&self, run: &Run) -> Result<Vars, Problem> {
        let mut vars = self.config.child_vars(self.org())?;
        vars.set(RUN_VARIABLE, &run.id);
        run.session_id.iter().for_each(|id| vars.set("AGENT_WORKER_SESSION_ID", id));
        if run.holds_token {
            self.config.add_board_token(self.org(), &mut vars);
        }
        Ok(vars)
    }

    /// The machine stays awake until this is dropped.
    pub fn keep_awake(&self) -> Option<Arc<Group>> {
        self.config.keep_awake.then(|| keep_awake::hold(&self.config.vars))?
    }

    /// Reserves a task without a slot. `None` while something else has it.
    pub fn reserve_task(&self, id: &str) -> Option<Reservation> {
        self.shared.live.reserve(RunKey::new(&self.org().name, Kind::Task, id), Needs::default())
    }
}
