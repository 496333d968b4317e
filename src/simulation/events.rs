//! What can befall the worker between two of its steps. A new kind of trouble is a new row.

use std::time::Duration;

use super::history::History;
use super::world::{Editor, ROUND_TRIP, World, tell};
use crate::base::clock::Time;
use crate::config::schema::Stage;
use crate::model::{Kind, Stop};
use crate::run::admission::pause::{self, Cause, Pause};
use crate::run::attention::questions;
use crate::sabotage;
use crate::store::{outbox, requests, tasks};

/// Each with its weight. It is given one of the cards.
#[expect(clippy::type_complexity)]
pub const EVENTS: &[(&str, u32, fn(&mut History, usize))] = &[
    ("crash: at an await", 6, |history, _| history.restart()),
    ("crash: after a transaction", 6, |history, _| {
        sabotage::FUSE.set(Some(history.outside.world().rng.u32(1..=4)))
    }),
    ("person: stops the worker", 1, |history, _| history.worker.shut_down()),
    ("person: moves a card", 5, |history, card| {
        let stage = history.outside.world().rng.choice(Stage::ALL).unwrap();
        edit(history, card, stage, false)
    }),
    ("person: sets Ready", 5, |history, card| edit(history, card, Stage::Ready, false)),
    ("person: trashes or restores", 2, |history, card| {
        let (stage, is_trashed) = {
            let page = &history.outside.world().cards[card];
            (page.card.stage.unwrap(), page.is_trashed)
        };
        edit(history, card, stage, !is_trashed)
    }),
    ("person: cancel", 1, |history, card| history.worker.command(format!("card-{card}"), Stop::Cancelled)),
    ("person: release", 1, |history, card| {
        let page = &mut history.outside.world().cards[card];
        (page.was_released_by_command, page.releases) = (true, page.releases + 1);
        history.worker.command(page.card.id.clone(), Stop::Released)
    }),
    ("person: answers", 5, |history, card| {
        let context = &history.worker.context;
        let scope = questions::scope(&context.org().name, Kind::Task, &format!("card-{card}"));
        for open in context.store().read(|db| requests::open_in(db, &scope)).unwrap() {
            let answered = context.store().write(|db| questions::answer(db, open.id, "This.", context.now()));
            history.outside.world().cards[card].was_answered |= answered.is_ok();
        }
    }),
    ("person: pause", 1, |history, _| {
        let until = Some(history.outside.world().in_up_to(Duration::from_secs(200)));
        let pause = Pause { cause: Cause::Operator, reason: String::new(), until, org: None };
        let context = &history.worker.context;
        context.store().write(|db| pause::start(db, pause, context.now())).unwrap()
    }),
    ("person: resume", 1, |history, _| {
        history.outside.world().account_closed_until = Time::default();
        let context = &history.worker.context;
        context.store().write(|db| pause::lift(db, context.now(), |_| true)).unwrap();
    }),
    ("board: outage", 2, |history, _| {
        let mut world = history.outside.world();
        world.down_until = world.in_up_to(Duration::from_secs(180));
    }),
    ("board: rate limit", 2, |history, _| {
        let mut world = history.outside.world();
        world.rate_limited_until = world.in_up_to(Duration::from_secs(60)).max(world.rate_limited_until);
    }),
];

fn edit(history: &mut History, index: usize, stage: Stage, is_trashed: bool) {
    let context = &history.worker.context;
    let address = context.address(&format!("card-{index}")).unwrap();
    let is_involved = context.store().read(|db| {
        Ok(tasks::get(db, &address)?.claim.is_some()
            || outbox::next_in_lane(db, &address.org, &address.lane)?.is_some())
    });
    let world: &mut World = &mut history.outside.world();
    if stage == Stage::Blocked && !world.has_blocked_stage {
        return;
    }
    world.set_stage(index, stage, Editor::Person);
    let is_being_claimed = world.since(world.cards[index].read_as_ready_at) <= ROUND_TRIP;
    let page = &mut world.cards[index];
    page.is_trashed = is_trashed;
    page.is_persons_own = stage == Stage::InProgress && !is_involved.unwrap() && !is_being_claimed;
    if is_trashed {
        tell!(world, "card-{index} is trashed");
    }
}
