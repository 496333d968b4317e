//! Builds the overview from the store and local files. No query grows with the history.

use anyhow::Result;

use super::shape::RunnerState;
use super::{OpenRequest, OrgState, Overview, Reason, Running, Unsent, queue};
use crate::base::clock::{self, Time};
use crate::base::sort;
use crate::config::{Config, Org};
use crate::model::{Kind, Person, Provider, Request, RequestKind, Run};
use crate::run::Shared;
use crate::run::admission::choice::Choice;
use crate::run::admission::conditions::{self, Conditions};
use crate::run::admission::{budget, pause, windows};
use crate::run::live::LiveRuns;
use crate::services::memory;
use crate::services::runner::activity;
use crate::store::folder::StateFolder;
use crate::store::holder::{self, State};
use crate::store::tally::Tally;
use crate::store::{Db, Store, outbox, requests, runs, unmerged};
use crate::work::job::{self, listing};
use crate::work::task::backlog;
use crate::work::tools;

const MOST_REQUESTS: usize = 100;

pub fn gather(config: &Config, store: &Store, now: Time) -> Result<Overview> {
    gather_for(config, store, &Person::default(), now)
}

/// It has only the requests and the reasons that `reader` may see. `for_person` filters the rest.
pub(super) fn gather_for(config: &Config, store: &Store, reader: &Person, now: Time) -> Result<Overview> {
    let worker = store.read(|db| holder::find(db, &config.state_dir))?;
    let live = store.read(runs::live)?;
    let shared = Shared::new(store.clone(), LiveRuns::of_holder(&config.state_dir), tools::for_caller);
    let orgs = config.orgs.iter().map(|org| org_state(config, &shared, org, worker.state, reader, now));
    let orgs = orgs.collect::<Result<_>>()?;

    let set = job::load(config);
    let mut jobs = listing::all(config, &set, store, now)?;
    sort::by_key(&mut jobs, |job| (!job.due, job.next.unwrap_or(Time::MAX_UTC)));

    let mut open = store.read(requests::open)?;
    open.retain(|request| reader.may_see(request.org.as_deref()));
    sort::by_key(&mut open, |request| request.kind == RequestKind::Alert);
    let running = live.iter().map(|run| running(config, run, worker.state, &open, now)).collect();
    store.read(|db| {
        let (agents, agent_problems) =
            super::agents::all(config, db, Some(clock::midnight(now, config.timezone)), now)?;
        Ok(Overview {
            at: now,
            worker,
            running,
            attention_total: open.len(),
            attention: open
                .into_iter()
                .take(MOST_REQUESTS)
                .map(|open| open_request(db, open))
                .collect::<Result<_>>()?,
            to_review: super::review::known(config, db)?,
            not_merged: unmerged::all(db)?,
            orgs,
            jobs,
            job_problems: set.problems.iter().map(ToString::to_string).collect(),
            agents,
            agent_problems,
            pauses: pause::all(db)?.into_iter().filter(|pause| pause.holds_at(now)).collect(),
            today: Tally::of_started(db, clock::midnight(now, config.timezone))?,
            budgets: budget::meters(db, config, &config.orgs, now)?,
            windows: windows::current(db, now)?,
        })
    })
}

fn org_state(
    config: &Config,
    shared: &Shared,
    org: &Org,
    worker: State,
    reader: &Person,
    now: Time,
) -> Result<OrgState> {
    let (name, memory) = (&org.name, memory::glance(config, org, now));
    let conditions = Conditions::of(config, shared, org)?;
    let held = conditions::admit(&conditions, now).err().map(|held| Reason::of(&held, reader));
    let state = |choice: &Choice| RunnerState {
        name: choice.runner,
        held: conditions::admit_on(&conditions, choice, now).err().map(|held| Reason::of(&held, reader)),
    };
    let runners =
        conditions.choices.iter().filter(|_| org.runners() != [Provider::Claude]).map(state).collect();
    shared.store.read(|db| {
        let queue = queue::of_org(db, name, backlog::get(db, name)?, held.as_ref(), worker, now)?;
        Ok(OrgState { name: name.clone(), held, runners, queue, unsent: unsent(db, name)?, memory })
    })
}

fn running(config: &Config, run: &Run, worker: State, open: &[Request], now: Time) -> Running {
    let folder = StateFolder(&config.state_dir).run(&run.id);
    let latest = activity::of_stream(&folder.events()).or_else(|| activity::of_output(&folder.output()));
    let approval = open
        .iter()
        .find(|request| request.kind == RequestKind::Approval && request.run_id.as_ref() == Some(&run.id));
    let doing = match (approval, &latest) {
        _ if worker == State::Down => "left unfinished; the next start recovers it".into(),
        (Some(request), _) => format!("waits for approval {}", request.id),
        _ if run.ending.is_some() => "handing back".into(),
        (None, Some(latest)) => latest.doing.clone(),
        (None, None) if run.kind == Kind::Task => "preparing its workspace".into(),
        (None, None) => "no output yet".into(),
    };
    Running {
        id: run.id.clone(),
        kind: run.kind.name(),
        org: run.org.clone(),
        title: run.heading(),
        url: run.url.clone(),
        started_at: run.started_at,
        seconds: clock::between(run.started_at, now).as_secs(),
        doing,
        active_at: latest.map(|latest| latest.at),
    }
}

fn open_request(db: &Db, request: Request) -> Result<OpenRequest> {
    let Request { id, kind, scope, org, title, body, run_id, opened_at, expires_at, .. } = request;
    let asked_by = run_id.as_ref().map(|id| runs::get(db, id)).transpose()?.flatten().map(|run| run.title);
    Ok(OpenRequest {
        id,
        kind: kind.name(),
        scope,
        org,
        title,
        body,
        run_id,
        asked_by,
        opened_at,
        expires_at,
    })
}

fn unsent(db: &Db, org: &str) -> Result<Unsent> {
    let pending = outbox::pending(db, org)?;
    Ok(Unsent {
        pending: pending.len(),
        set_aside: outbox::set_aside_in(db, org)?.len(),
        oldest: pending.first().map(|item| item.queued_at),
        error: pending.into_iter().find_map(|item| item.error),
    })
}
