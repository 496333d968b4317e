//! What can happen to the worker from outside. A new kind of trouble is a new row.

use std::time::Duration;

use tokio::sync::{mpsc, oneshot};

use super::world::{Editor, ORGS, Outside, ROUND_TRIP, World, trace};
use crate::config::schema::Stage;
use crate::daemon::Asked;
use crate::daemon::control::{Call, Command};
use crate::model::{Address, Kind, Provider, RunKey, Stop};
use crate::run::admission::pause::{self, Cause, Pause};
use crate::run::attention::questions;
use crate::sabotage;
use crate::services::board::Tracker;
use crate::store::{inbox, outbox, requests, tasks};
use crate::work::agent::mail;

/// Longer than a run's `timeout` and `stall_after`.
const LONG_SLEEP: Duration = Duration::from_secs(3 * 3600);

/// Whoever uses the board and the worker's commands.
pub struct Person {
    pub outside: Outside,
    pub signals: mpsc::UnboundedSender<Asked>,
    pub commands: mpsc::UnboundedSender<Call>,
}

/// Each with its weight. It is given one of the cards. `None` is a crash.
#[expect(clippy::type_complexity)]
pub const EVENTS: &[(&str, u32, Option<fn(&Person, usize)>)] = &[
    ("crash: at an await", 6, None),
    (
        "crash: after a transaction",
        6,
        Some(|person, _| sabotage::FUSE.set(Some(person.outside.world().rng.u32(1..=4)))),
    ),
    (
        "person: stops the worker",
        2,
        Some(|person, _| {
            (0..person.outside.world().rng.u32(1..=2)).for_each(|_| drop(person.signals.send(Asked::Stop)))
        }),
    ),
    (
        "person: moves a card",
        5,
        Some(|person, card| {
            let stage = person.outside.world().rng.choice(Stage::ALL).unwrap();
            person.edit(card, stage, false)
        }),
    ),
    ("person: sets Ready", 5, Some(|person, card| person.edit(card, Stage::Ready, false))),
    (
        "person: trashes or restores",
        2,
        Some(|person, card| {
            let (stage, is_trashed) = {
                let page = &person.outside.world().cards[card];
                (page.card.stage.unwrap(), page.is_trashed)
            };
            person.edit(card, stage, !is_trashed)
        }),
    ),
    ("person: cancel", 1, Some(|person, card| person.stop(person.key(card), Stop::Cancelled))),
    (
        "person: release",
        1,
        Some(|person, card| {
            person.stop(person.key(card), Stop::Released);
            let page = &mut person.outside.world().cards[card];
            (page.was_released_by_command, page.releases) = (true, page.releases + 1);
        }),
    ),
    (
        "person: cancels any live run",
        1,
        Some(|person, _| {
            let key = person.outside.world().processes.last().map(|process| process.run.key());
            key.into_iter().for_each(|key| person.stop(key, Stop::Cancelled))
        }),
    ),
    (
        "person: answers",
        5,
        Some(|person, card| {
            let Outside { store, clock, .. } = &person.outside;
            for open in store.read(|db| requests::open_in(db, &questions::scope(&person.key(card)))).unwrap()
            {
                let answered = store.write(|db| questions::answer(db, open.id, "This.", clock.now()));
                person.outside.world().cards[card].was_answered |= answered.is_ok();
            }
            person.command(Command::Wake)
        }),
    ),
    (
        "person: mails an agent",
        3,
        Some(|person, _| {
            let mut world = person.outside.world();
            let text = format!("letter {}.", world.mail.len());
            person
                .outside
                .store
                .write(|db| mail::from_person(db, &inbox::mailbox("lead"), None, &text))
                .unwrap();
            world.mail.push(text);
            person.command(Command::Wake)
        }),
    ),
    (
        "person: pause",
        1,
        Some(|person, _| {
            let until = Some(person.outside.world().in_up_to(Duration::from_secs(200)));
            let pause = Pause {
                cause: Cause::Operator,
                reason: String::new(),
                until,
                org: None,
                provider: Provider::Claude,
                model: None,
            };
            person.outside.store.write(|db| pause::start(db, pause, person.outside.clock.now())).unwrap()
        }),
    ),
    (
        "person: resume",
        1,
        Some(|person, _| {
            person.outside.world().account_closed_until.clear();
            person.outside.store.write(|db| pause::lift(db, person.outside.clock.now(), |_| true)).unwrap();
            person.command(Command::Wake)
        }),
    ),
    ("forge: news on a pull request", 6, Some(|person, card| person.outside.world().act_on_pull(card))),
    (
        "host: a repository breaks",
        3,
        Some(|person, _| {
            let mut world = person.outside.world();
            world.repo_broken_until = world.in_up_to(Duration::from_secs(400));
        }),
    ),
    (
        "host: is suspended",
        1,
        Some(|person, _| {
            person.outside.world().skip(LONG_SLEEP);
            person.outside.clock.advance(LONG_SLEEP, true)
        }),
    ),
    ("host: is stopped by a signal", 1, Some(|person, _| person.outside.world().freeze = Some(LONG_SLEEP))),
    (
        "board: In progress is renamed for a while",
        2,
        Some(|person, _| {
            let mut world = person.outside.world();
            world.renamed_until = world.in_up_to(Duration::from_secs(300));
        }),
    ),
    (
        "board: outage",
        2,
        Some(|person, _| {
            let mut world = person.outside.world();
            world.down_until = world.in_up_to(Duration::from_secs(180));
        }),
    ),
    (
        "board: rate limit",
        2,
        Some(|person, _| {
            let mut world = person.outside.world();
            world.rate_limited_until = world.in_up_to(Duration::from_secs(60)).max(world.rate_limited_until);
        }),
    ),
];

impl Person {
    fn key(&self, card: usize) -> RunKey {
        RunKey::new(ORGS[self.outside.world().cards[card].org], Kind::Task, &format!("card-{card}"))
    }

    fn command(&self, command: Command) {
        let _ = self.commands.send((command, oneshot::channel().0));
    }

    fn stop(&self, RunKey { org, kind, subject }: RunKey, stop: Stop) {
        self.command(Command::Stop { org, kind, subject, stop })
    }

    fn edit(&self, index: usize, stage: Stage, is_trashed: bool) {
        let RunKey { org, subject: lane, .. } = self.key(index);
        let address = Address { org, board: self.outside.key(), lane };
        let is_involved = self.outside.store.read(|db| {
            Ok(tasks::get(db, &address)?.claim.is_some()
                || outbox::next_in_lane(db, &address.org, &address.lane)?.is_some())
        });
        let world: &mut World = &mut self.outside.world();
        if stage == Stage::Blocked && !world.has_blocked_stage {
            return;
        }
        world.set_stage(index, stage, Editor::Person);
        let is_being_claimed = world.since(world.cards[index].read_as_ready_at) <= ROUND_TRIP;
        let page = &mut world.cards[index];
        page.is_trashed = is_trashed;
        page.is_persons_own = stage == Stage::InProgress && !is_involved.unwrap() && !is_being_claimed;
        if is_trashed {
            trace!(world, "card-{index} is trashed");
        }
    }
}
