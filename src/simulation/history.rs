//! One history: a period of faults, then none until all work has finished.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use super::bench::{self, Bench};
use super::checks;
use super::events::{EVENTS, Person};
use super::world::{Outside, POLL, ROUND_TRIP, World, trace};
use crate::base::clock::{self, Time};
use crate::config::Config;
use crate::run::live::LiveRuns;
use crate::sabotage;

const TROUBLED_STEPS: std::ops::Range<u32> = 20..150;
/// Far longer than any pause or back-off.
const TIME_TO_REST: Duration = Duration::from_secs(6 * 3600);

struct History {
    outside: Outside,
    config: Config,
    steps_left: u32,
    /// Set when the calm begins.
    deadline: Option<Time>,
}

/// Returns the world as the history left it.
pub fn play(bench: &Bench, seed: u64, keeps_trace: bool) -> Outside {
    let outside = Outside::new(&bench.store, seed, keeps_trace);
    let steps_left = outside.world().rng.u32(TROUBLED_STEPS);
    let mut history = History { config: bench.reset(&outside), outside, steps_left, deadline: None };
    loop {
        // Dropping the runtime drops every future at its current await, as a crash does.
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        let is_over = runtime.block_on(history.run_worker());
        drop(runtime);
        sabotage::FUSE.set(None);
        if is_over {
            checks::check_records(&history.config, &history.outside.store, &mut history.outside.world());
            return history.outside;
        }
        history.pass_downtime();
    }
}

impl History {
    /// Runs the worker from one start to its exit or crash. Returns whether the history is over.
    async fn run_worker(&mut self) -> bool {
        let clock = self.outside.clock.clone();
        clock.advance(Duration::ZERO, true);
        let ((signals, asked), (commands, calls)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let mut worker = bench::worker(&self.config, &self.outside);
        let live = worker.settings.shared.live.clone();
        let person = Person { outside: self.outside.clone(), signals, commands };
        let died = sabotage::DIED.with(Arc::clone);
        let is_over = tokio::select! {
            biased;
            () = died.notified() => false,
            is_over = async { self.make_trouble(&person).await && self.wait_for_rest(&live).await } => is_over,
            () = async {
                if worker.start_up().await.is_ok() {
                    worker.run(asked, calls, |_| None).await;
                }
            } => false,
        };
        clock.advance(Duration::ZERO, false);
        is_over
    }

    fn pass_downtime(&mut self) {
        let mut world = self.outside.world();
        trace!(world, "the worker is gone");
        world.count("restarts");
        let now = world.now();
        // An answer that was still on its way never arrives.
        world.retry_afters.retain(|(_, asked, _)| clock::between(*asked, now) > ROUND_TRIP);
        let downtime = world.rng.choice([1, 5_000, 120_000]).unwrap();
        self.outside.clock.advance(Duration::from_millis(world.rng.u64(..=downtime)), false);
        if let Some(orphan) = world.processes.first().and_then(|process| process.run.session_id.clone())
            && world.chance(50)
        {
            world.write_own_entry(&orphan);
        }
    }

    /// A step is one wait of the board or a session. Returns false if the worker is to crash now.
    async fn make_trouble(&mut self, person: &Person) -> bool {
        let mut activity = self.outside.activity.subscribe();
        while self.steps_left > 0 {
            let _ = timeout(POLL, activity.changed()).await;
            self.steps_left -= 1;
            checks::check_none_is_forgotten(&self.outside.store, &mut self.outside.world());
            let odds = self.outside.world().odds.event;
            if !self.outside.world().chance(odds) {
                continue;
            }
            let delay = activity.borrow().mul_f64(self.outside.world().rng.f64());
            sleep(delay).await;
            let (card, happen) = {
                let mut world = self.outside.world();
                let busy = world.processes.iter().find_map(|process| process.run.task_id()).map(World::index);
                let cards = world.cards.len();
                let card = busy.filter(|_| world.chance(50)).unwrap_or_else(|| world.rng.usize(..cards));
                let (name, _, happen) = world.draw(EVENTS);
                trace!(world, "{name} (card-{card})");
                (card, happen)
            };
            let Some(happen) = happen else { return false };
            // A person's command is another process, so its transactions do not count toward the fuse.
            let fuse = sabotage::FUSE.take();
            happen(person, card);
            sabotage::FUSE.set(sabotage::FUSE.get().or(fuse));
            let freeze = self.outside.world().freeze.take();
            if let Some(span) = freeze {
                self.outside.world().skip(span);
                tokio::time::advance(span).await;
            }
        }
        true
    }

    async fn wait_for_rest(&mut self, live: &LiveRuns) -> bool {
        sabotage::FUSE.set(None);
        let deadline = *self.deadline.get_or_insert_with(|| {
            let mut world = self.outside.world();
            world.is_calm = true;
            trace!(world, "calm");
            clock::after(world.now(), TIME_TO_REST)
        });
        loop {
            sleep(POLL / 2).await;
            let mut world = self.outside.world();
            checks::check_none_is_forgotten(&self.outside.store, &mut world);
            let busy = live.handles().first().map(|handle| format!("{} is live", handle.key()));
            match busy.or_else(|| checks::unfinished(&self.outside.store, &world)) {
                None => return true,
                Some(unfinished) if world.now() > deadline => {
                    world.breach(format!("stuck: {unfinished}"));
                    return true;
                }
                Some(_) => {}
            }
        }
    }
}
