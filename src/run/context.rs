//! What a run works with: one org's settings and board, and the process's shared parts.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};

use super::Control;
use super::recover::{Leftovers, OnThisMachine};
use crate::base::clock::{Clock, Time};
use crate::base::mcp::Tools;
use crate::base::process::Vars;
use crate::base::process::descendants::RUN_VARIABLE;
use crate::config::schema::Schema;
use crate::config::{Config, Org, Problem};
use crate::model::{Address, Run};
use crate::services::board::{self, Board, Tracker};
use crate::services::lease::{self, LeaseBackend};
use crate::services::outbox::{Outbox, Turns};
use crate::store::Store;
use crate::store::folder::{RunFolder, StateFolder};

/// The run on the other end of a connection to the worker's tools.
#[derive(Clone)]
pub struct Caller {
    pub context: Context,
    /// As it was when its session started.
    pub run: Run,
    pub control: Arc<Control>,
}

/// Outlives a reload of the settings.
#[derive(Clone)]
pub struct Shared {
    pub store: Store,
    pub clock: Clock,
    pub tools: fn(Caller) -> Arc<dyn Tools>,
    pub leftovers: Arc<dyn Leftovers>,
    pub seats: super::seats::Seats,
    turns: Turns,
    /// Notified when a tool has left mail or changed a reminder, so that the loop looks at once.
    pub mail: Arc<tokio::sync::Notify>,
    held: Arc<Mutex<HashSet<String>>>,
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
}

/// While it lives, nothing else in this process acts on the same task or agent.
pub struct Hold(Arc<Mutex<HashSet<String>>>, String);

impl Shared {
    pub fn new(store: Store, clock: Clock, tools: fn(Caller) -> Arc<dyn Tools>) -> Shared {
        Shared {
            store,
            clock,
            tools,
            leftovers: Arc::new(OnThisMachine),
            seats: Default::default(),
            turns: Turns::default(),
            mail: Arc::default(),
            held: Arc::default(),
        }
    }
}

impl Context {
    /// Reads the org's schema, and makes no request.
    pub fn open(shared: &Shared, config: &Arc<Config>, org: &Org) -> Context {
        let mut lease_backend = None;
        let bindings = Schema::load(&org.schema_file()).and_then(|schema| {
            let board = board::open(config, org, &schema)?;
            lease_backend = lease::open(config, &schema, &board)?;
            Ok((Arc::new(schema), board))
        });
        Context { lease_backend, ..Context::with(shared, config, org, bindings) }
    }

    pub fn with(
        shared: &Shared,
        config: &Arc<Config>,
        org: &Org,
        bindings: Result<(Arc<Schema>, Board), Problem>,
    ) -> Context {
        let org_index = config.orgs.iter().position(|other| other.name == org.name).unwrap_or_default();
        Context { shared: shared.clone(), config: config.clone(), org_index, bindings, lease_backend: None }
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
        let Shared { store, clock, turns, .. } = &self.shared;
        Ok(Outbox {
            store,
            clock,
            turns,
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
            self.config
                .notion_token(self.org())
                .into_iter()
                .for_each(|token| vars.set(&self.org().notion_token_env, token));
        }
        Ok(vars)
    }

    /// `None` while something else holds it.
    pub fn hold(&self, subject: &str) -> Option<Hold> {
        let key = format!("{}/{subject}", self.org().name);
        let is_new = self.shared.held.lock().unwrap_or_else(PoisonError::into_inner).insert(key.clone());
        is_new.then(|| Hold(self.shared.held.clone(), key))
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).remove(&self.1);
    }
}
