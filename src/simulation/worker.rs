//! The daemon's loop, cut down to one org and one slot. All that it calls is the real thing.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Poll, Wake, Waker};

use anyhow::Result;
use futures_util::FutureExt;

use super::world::{Outside, POLL, tell};
use crate::base::clock::{self, Time};
use crate::model::{Stop, Task};
use crate::run::admission::conditions::{self, Conditions};
use crate::run::admission::pause;
use crate::run::{Context, Control, recover};
use crate::sabotage;
use crate::store::runs;
use crate::work::task::queue::{self, Pick};
use crate::work::task::{driver, poll, steer};

type Job = Pin<Box<dyn Future<Output = Done>>>;

enum Done {
    Recovery(Result<()>),
    Look(Box<Found>, Result<()>),
    Run(Result<bool>),
    Command(Result<()>),
}

#[derive(Default)]
struct Found {
    due: Vec<Task>,
    pick: Option<Pick>,
    wake_at: Option<Time>,
}

#[derive(Default)]
struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// Dropping it is a crash.
pub struct Worker {
    pub context: Context,
    outside: Outside,
    jobs: Vec<Job>,
    woken: Arc<Woken>,
    has_recovered: bool,
    is_stopping: bool,
    /// `None` during a look.
    look_at: Option<Time>,
    found: Found,
    live: Option<(String, Arc<Control>)>,
}

impl Worker {
    pub fn start(context: Context, outside: &Outside) -> Worker {
        Worker {
            jobs: vec![Box::pin(recover(context.clone()).map(Done::Recovery))],
            look_at: Some(context.now()),
            context,
            outside: outside.clone(),
            woken: Arc::default(),
            has_recovered: false,
            is_stopping: false,
            found: Found::default(),
            live: None,
        }
    }

    /// Does all that can be done at this instant.
    pub fn step(&mut self) {
        let waker = Waker::from(self.woken.clone());
        loop {
            self.dispatch();
            let mut done = Vec::new();
            self.jobs.retain_mut(|job| {
                match job.as_mut().poll(&mut std::task::Context::from_waker(&waker)) {
                    Poll::Ready(result) => {
                        done.push(result);
                        false
                    }
                    Poll::Pending => true,
                }
            });
            if sabotage::is_dead() || (done.is_empty() && !self.woken.0.swap(false, Ordering::Relaxed)) {
                return;
            }
            done.into_iter().for_each(|done| self.take_in(done));
        }
    }

    pub fn next_look(&self) -> Option<Time> {
        self.look_at.filter(|_| self.has_recovered && !self.is_stopping)
    }

    pub fn is_idle(&self) -> bool {
        self.jobs.is_empty()
    }

    pub fn has_exited(&self) -> bool {
        self.is_stopping && self.is_idle()
    }

    pub fn shut_down(&mut self) {
        self.is_stopping = true;
        self.live.iter().for_each(|(_, control)| control.stop(Stop::Shutdown));
    }

    /// `cancel` or `release`.
    pub fn command(&mut self, id: String, stop: Stop) {
        if !self.has_recovered {
            return;
        }
        let live = self.live.as_ref().filter(|(live, _)| *live == id);
        live.iter().for_each(|(_, control)| control.stop(stop));
        let context = self.context.clone();
        let command = async move { steer::end_claim(&context, &id, stop).await.map(drop) };
        self.jobs.push(Box::pin(command.map(Done::Command)));
    }

    fn dispatch(&mut self) {
        if !self.has_recovered || self.is_stopping {
            return;
        }
        let (context, outside) = (self.context.clone(), self.outside.clone());
        if self.look_at.take_if(|at| *at <= context.now()).is_some() {
            let (context, has_slot) = (context.clone(), self.live.is_none());
            self.jobs.push(Box::pin(async move {
                let mut found = Found::default();
                let result = look(&context, has_slot, &mut found).await;
                Done::Look(Box::new(found), result)
            }));
        }
        if self.live.is_some() || (self.found.due.is_empty() && self.found.pick.is_none()) {
            return;
        }
        let pauses = context.store().read(pause::all).unwrap();
        let conditions = Conditions { pauses, free_slots: 1, ..Conditions::default() };
        let control = Arc::new(Control::default());
        if let Err(held) = conditions::admit(&conditions, context.now()) {
            // Looks that could start nothing would only make the history longer.
            self.look_at = self.look_at.map(|at| held.until().unwrap_or(at).max(at));
            self.found = Found::default();
        } else if let Some(task) = self.found.due.pop() {
            self.live = Some((task.id.clone(), control.clone()));
            let run = async move { driver::resume(&context, &control, &task.address(), &outside).await };
            self.jobs.push(Box::pin(run.map(|run| Done::Run(run.map(|run| run.is_some())))));
        } else if let Some(pick) = self.found.pick.take() {
            self.live = Some((pick.card.id.clone(), control.clone()));
            let run = async move { driver::claim(&context, &control, pick, &outside).await };
            self.jobs.push(Box::pin(run.map(|run| Done::Run(run.map(|run| run.is_some())))));
        }
    }

    fn take_in(&mut self, done: Done) {
        let now = self.context.now();
        let result = match done {
            Done::Recovery(result) => {
                self.has_recovered = true;
                result
            }
            Done::Look(found, result) => {
                self.look_at = found.wake_at.into_iter().chain([clock::after(now, POLL)]).min();
                self.found = *found;
                result
            }
            Done::Run(result) => {
                self.live = None;
                self.look_at = self.look_at.map(|at| if matches!(result, Ok(true)) { now } else { at });
                result.map(drop)
            }
            Done::Command(result) => result,
        };
        if let Err(error) = result {
            let mut world = self.outside.world();
            tell!(world, "the worker complains: {error:#}");
        }
    }
}

async fn recover(context: Context) -> Result<()> {
    for mut run in context.store().read(runs::live)? {
        recover::end_orphan(&context.shared, &context.config.state_dir, &mut run).await?;
    }
    context.store().write(|db| crate::store::outbox::hurry(db, context.now()))
}

async fn look(context: &Context, has_slot: bool, found: &mut Found) -> Result<()> {
    let unfinished = poll::unfinished(context, true).await?;
    (found.due, found.wake_at) = (unfinished.due, unfinished.wake_at);
    // Now and then the daemon picks a card while its slot is busy, and that pick goes stale.
    if has_slot || context.now().timestamp() % 4 == 0 {
        let mut cards = queue::Rest::of(queue::candidates(context).await?.cards);
        found.pick = poll::next_pick(context, &mut cards, &mut Vec::new()).await?;
    }
    Ok(())
}
