//! One history: a stormy stretch, then calm until everything has come to rest.

use std::sync::Arc;
use std::time::Duration;

use super::events::EVENTS;
use super::verdict;
use super::worker::Worker;
use super::world::{ATTEMPTS, Outside, POLL, ROUND_TRIP, tell};
use crate::base::clock;
use crate::config::Config;
use crate::config::schema::Schema;
use crate::run::{Context, Shared};
use crate::sabotage;
use crate::services::board::Board;
use crate::store::Store;

const STORMY_STEPS: std::ops::Range<u32> = 20..110;
/// Far longer than any pause or back-off.
const TIME_TO_REST: Duration = Duration::from_secs(6 * 3600);

/// What the histories of one thread share, because it is costly to make.
pub struct Bench {
    store: Store,

    schema: Arc<Schema>,
    /// In the second, sessions hold the board's token.
    configs: [Arc<Config>; 2],
    _root: tempfile::TempDir,
}

pub struct History<'a> {
    bench: &'a Bench,
    pub outside: Outside,
    pub worker: Worker,
}

impl Bench {
    pub fn new() -> Bench {
        let root = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(root.path().join("acme/app")).unwrap();
        let config = |expose_token: bool| {
            let text = format!(
                "constellation_root: {0}\nstate_dir: {0}/state\nworkspaces_dir: {0}/workspaces\norgs: [{{name: acme, notion_token_env: UNUSED}}]\n\
                 poll_seconds: {1}\ntasks: {{isolation: none, attempts: {ATTEMPTS}, expose_token: {expose_token}}}",
                root.path().display(),
                POLL.as_secs()
            );
            Arc::new(Config::parse(&root.path().join("config.yaml"), &text).unwrap())
        };
        let store = Store::in_memory().unwrap();

        let schema =
            Schema::parse(&root.path().join("_schema.md"), "---\ntracker: t\nactivity_log: l\n---\n");
        Bench { store, schema: Arc::new(schema.unwrap()), configs: [false, true].map(config), _root: root }
    }

    /// Returns the world as the history left it.
    pub fn play(&self, seed: u64, keeps_story: bool) -> Outside {
        self.store.clear().unwrap();
        let outside = Outside::new(seed, keeps_story);
        let config = &self.configs[usize::from(outside.world().chance(30))];
        let mut history = History { bench: self, worker: self.start_worker(config, &outside), outside };
        history.storm();
        history.calm();
        verdict::check_records(&history.worker.context, &mut history.outside.world());
        history.outside
    }

    fn start_worker(&self, config: &Arc<Config>, outside: &Outside) -> Worker {
        let mut shared =
            Shared::new(self.store.clone(), outside.clock.clone(), crate::work::tools::for_caller);
        shared.leftovers = Arc::new(outside.clone());
        let context = Context::with(
            &shared,
            config,
            &config.orgs[0],
            Ok((self.schema.clone(), Board::of(Arc::new(outside.clone())))),
        );
        Worker::start(context, outside)
    }
}

impl History<'_> {
    /// Drops every future where it stands. Only the store and the world are left.
    pub fn restart(&mut self) {
        sabotage::FUSE.set(None);
        {
            let mut world = self.outside.world();
            tell!(world, "the worker is gone");
            world.count("restarts");
            let now = world.now();
            // An answer that was still on its way never arrives.
            world.told_to_wait.retain(|(_, told, _)| clock::between(*told, now) > ROUND_TRIP);
            let downtime = world.rng.choice([1, 5_000, 120_000]).unwrap();
            self.outside.clock.advance(Duration::from_millis(world.rng.u64(..=downtime)));
            if let Some(orphan) = world.processes.first().map(|process| process.session.clone())
                && world.chance(50)
            {
                world.write_own_entry(&orphan);
            }
        }
        self.worker = self.bench.start_worker(&self.worker.context.config, &self.outside);
    }

    fn storm(&mut self) {
        let steps = self.outside.world().rng.u32(STORMY_STEPS);
        for _ in 0..steps {
            let gap = self.step();
            let mut world = self.outside.world();
            let odds = world.odds.event;
            if !world.chance(odds) {
                self.outside.clock.advance(gap);
                continue;
            }
            self.outside.clock.advance(gap.mul_f64(world.rng.f64()));
            let cards = world.cards.len();
            let busy = world.processes.first().map(|process| process.card).filter(|_| world.chance(50));
            let card = busy.unwrap_or_else(|| world.rng.usize(..cards));
            let (name, _, happen) = world.draw(EVENTS);
            tell!(world, "{name} (card-{card})");
            drop(world);
            // A person's command is another process, whose transactions do not burn the fuse.
            let fuse = sabotage::FUSE.take();
            happen(self, card);
            sabotage::FUSE.set(sabotage::FUSE.get().or(fuse));
        }
    }

    fn calm(&mut self) {
        sabotage::FUSE.set(None);
        let deadline = {
            let mut world = self.outside.world();
            world.is_calm = true;
            tell!(world, "calm");
            clock::after(world.now(), TIME_TO_REST)
        };
        loop {
            let gap = self.step();
            let mut world = self.outside.world();
            let is_late = world.now() > deadline;
            if self.worker.is_idle() || is_late {
                match verdict::unrest(&self.worker.context, &world) {
                    None => return,
                    Some(unrest) if is_late => return world.breach(format!("stuck: {unrest}")),
                    Some(_) => {}
                }
            }
            self.outside.clock.advance(gap);
        }
    }

    /// Returns the time until the worker has something to do again.
    fn step(&mut self) -> Duration {
        let clock = self.outside.clock.clone();
        loop {
            clock.take_alarm();
            self.worker.step();
            if !sabotage::is_dead() && !self.worker.has_exited() {
                break;
            }
            self.restart();
        }
        let next = clock.take_alarm().into_iter().chain(self.worker.next_look()).min();
        next.map_or(POLL, |at| clock::between(clock.now(), at))
    }
}
