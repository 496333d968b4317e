//! The worker's guarantees, checked against what the simulated world saw. Each exception is a documented limit.

use std::time::Duration;

use super::world::{
    ATTEMPTS, BROKEN_REPO, Editor, JOB_INTERVAL, ORGS, POISON, POLL, Page, QUERY_LAG, ROUND_TRIP, Step, World,
};
use crate::base::clock;
use crate::config::Config;
use crate::config::schema::Stage::{self, Blocked, Done, InProgress, Ready, Review, Unreleased};
use crate::model::{Address, Ending, Fault, Kind, Outcome, RequestKind, Run};
use crate::run::journal;
use crate::services::forge::PullState;
use crate::store::{Store, inbox, outbox, requests, runs, tasks, watched};
use crate::work::agent::history;

/// The shortest default of `timeout` and `stall_after`. A slow session may really reach it.
const SHORTEST_LIMIT: Duration = Duration::from_secs(600);

impl World {
    fn awake_time_of(&self, run: &Run) -> Duration {
        let ended_at = run.ended_at.unwrap_or(self.now());
        let sleeps = self.sleeps.iter().filter(|(from, _)| (run.started_at..ended_at).contains(from));
        // The worker's clock counts the first two ticks of each freeze.
        let unnoticed = sleeps.map(|(_, span)| span.saturating_sub(2 * clock::awake::TICK));
        clock::between(run.started_at, ended_at).saturating_sub(unnoticed.sum())
    }

    pub fn check_move(&mut self, index: usize, to: Stage) {
        let page = &self.cards[index];
        let (from, pull) = (page.card.stage.unwrap(), page.pull.as_ref());
        let is_race = page.editor != Editor::Worker && self.since(page.edited_at) <= ROUND_TRIP;
        let is_allowed = match (from, to) {
            (Ready, InProgress) => true,
            (Review, InProgress) if pull.is_some_and(|pull| pull.calls_for_rounds() > 0) => true,
            (Review | Blocked, Done) => pull.is_some_and(|pull| pull.end == Some(PullState::Merged)),
            (Blocked | Review, InProgress) => page.was_answered,
            (Unreleased | InProgress | Review | Blocked, Ready) if page.was_released_by_command => true,
            (InProgress, Ready) if page.is_in_round => false,
            (InProgress, Ready | Review | Blocked) => !page.is_persons_own,
            (Ready, Review | Blocked) => page.was_released_by_session,
            _ => false,
        };
        let lacks_report = page.awaits_report && matches!(to, Review | Blocked);
        if !is_allowed && !is_race {
            self.breach(format!("overwritten: card-{index} was {from:?}, and the worker set {to:?}"));
        }
        if lacks_report {
            self.breach(format!("out of order: card-{index} is handed back before its report"));
        }
        let page = &mut self.cards[index];
        page.awaits_report = to == InProgress;
        page.is_in_round = (from, to) == (Review, InProgress) && !is_race && !page.was_answered;
    }

    pub fn check_retry_after(&mut self, name: &str) {
        if self.retry_afters.iter().any(|(asked, _, until)| asked == name && self.now() < *until) {
            self.breach(format!("impatient: {name} is written again before its Retry-After"));
        }
    }

    pub fn check_start(&mut self, run: &Run) {
        if run.kind == Kind::Subagent {
            return;
        }
        let (key, others) =
            (run.key(), self.processes.iter().filter(|process| process.run.kind != Kind::Subagent));
        let faults = [
            (self.processes.iter().any(|process| process.run.key() == key), "run twice: two live sessions"),
            (others.count() >= self.slots, "too many sessions: no slot was free"),
            (
                run.task_id().is_some_and(|id| self.cards[World::index(id)].is_persons_own),
                "not ours: a person has taken it",
            ),
            // With more slots, a run may have been admitted before another met the limit.
            (
                self.slots == 1
                    && self.account_closed_until.get(&run.provider).is_some_and(|end| self.now() < *end),
                "not paused: the usage limit has not reset",
            ),
        ];
        for (_, fault) in faults.into_iter().filter(|(holds, _)| *holds) {
            self.breach(format!("{fault}, for {key}"));
        }
    }

    pub fn check_released(&mut self, index: usize, claim: &String) {
        let page = &mut self.cards[index];
        if !page.claims_that_worked.contains(claim) {
            page.claims_that_worked.push(claim.clone());
        }
        if page.claims_that_worked.len() > page.releases {
            self.breach(format!("run twice: card-{index} is worked on more often than it was released"));
        }
    }

    pub fn check_stopped_in_time(&mut self, run: &Run) {
        let Some(id) = run.task_id() else { return };
        let page = &self.cards[World::index(id)];
        let is_taken =
            page.editor == Editor::Person && (page.is_trashed || page.card.stage != Some(InProgress));
        let visible_since = page.edited_at.max(run.started_at).max(self.last_failed_read);
        if is_taken && self.since(visible_since) > POLL + ROUND_TRIP {
            self.breach(format!(
                "not stopped: {} ran on for over a poll after a person moved it",
                run.subject
            ));
        }
    }

    fn is_at_rest(&self, store: &Store, page: &Page) -> bool {
        let is_done = |id: &String| {
            let blocker = &self.cards[World::index(id)];
            blocker.card.stage == Some(Done) && !blocker.is_trashed
        };
        match page.card.stage {
            _ if page.is_trashed => true,
            Some(Ready) => page.card.route.filled.is_empty() || !page.card.blocked_by.iter().all(is_done),
            Some(InProgress) => {
                page.editor == Editor::Person
                    || page.move_was_refused
                    || page.was_let_go
                    || has_alert(store, page)
            }
            _ => true,
        }
    }
}

/// The first piece of work that is still unfinished, if any.
pub fn unfinished(store: &Store, world: &World) -> Option<String> {
    if let Some(page) = world.cards.iter().find(|page| !world.is_at_rest(store, page)) {
        return Some(format!("{} stays {:?}", page.card.id, page.card.stage));
    }
    let left_over = |org| {
        store.read(|db| {
            Ok([
                (tasks::claimed(db, org)?.len(), "a claim is open"),
                (outbox::pending(db, org)?.len(), "a write is unsent"),
                (runs::live(db)?.len(), "a run has no outcome"),
                (inbox::agents_with_mail(db)?.len(), "mail is unread"),
            ])
        })
    };
    ORGS.into_iter()
        .flat_map(|org| left_over(org).unwrap())
        .find(|(count, _)| *count > 0)
        .map(|(_, what)| what.into())
        .or_else(|| world.cards.iter().find_map(|page| super::forge::unfinished(store, page)))
}

pub fn check_records(config: &Config, store: &Store, world: &mut World) {
    let mut runs = store.read(|db| runs::newest(db, None)).unwrap();
    runs.reverse();
    let (tasks, others): (Vec<_>, Vec<_>) = runs.into_iter().partition(|run| run.kind == Kind::Task);
    let left = world.processes.iter().map(|process| format!("process left: of run {}", process.run.id));
    let breaches: Vec<_> = left
        .chain(entries(world))
        .chain(reports(world, &tasks))
        .chain(claims(&tasks))
        .chain(wrongly_blamed(world, &tasks))
        .chain(wrongly_blamed(world, &others))
        .chain(jobs(world, &others))
        .chain(mail(config, store, world))
        .collect();
    breaches.into_iter().for_each(|breach| world.breach(breach));
}

fn jobs(world: &World, runs: &[Run]) -> impl Iterator<Item = String> {
    let occurrences = world.since(world.started_at).div_duration_f64(JOB_INTERVAL) as usize + 1;
    let count =
        |org: &str| runs.iter().filter(|run| run.kind == Kind::Job && run.org == org && run.worked).count();
    ORGS.into_iter().filter(move |org| count(org) > occurrences).map(|org| format!("job run twice: in {org}"))
}

/// Each letter is in its agent's history exactly once.
fn mail(config: &Config, store: &Store, world: &World) -> impl Iterator<Item = String> {
    let path = history::path(&config.state_dir, "lead");
    history::flush(store, &path, "lead").unwrap();
    let text = std::fs::read_to_string(path).unwrap_or_default();
    world.mail.iter().filter_map(move |letter| match text.matches(letter).count() {
        0 => Some(format!("mail lost: {letter}")),
        1 => None,
        _ => Some(format!("mail doubled: {letter}")),
    })
}

fn entries(world: &World) -> impl Iterator<Item = String> {
    world.sessions.iter().filter_map(|(id, session)| {
        let token = journal::token(id);
        let found: Vec<_> =
            world.entries.iter().map(|(entry, _)| entry).filter(|entry| entry.token == token).collect();
        let is_refused = world.refused.contains(&token);
        let text = session.journalled.as_ref().filter(|text| !text.contains(POISON) && !is_refused);
        let fault = match found[..] {
            [] if (session.worked && session.is_task || session.journalled.is_some()) && !is_refused => {
                "entry lost"
            }
            [_, ..] if !session.worked => "entry without work",
            [_, _, ..] if world.query_lag <= QUERY_LAG => "entry doubled",
            [entry] if text.is_some_and(|text| entry.draft || entry.body != *text) => "entry outdated",
            _ => return None,
        };
        Some(format!("{fault}: {token}"))
    })
}

fn reports(world: &World, runs: &[Run]) -> impl Iterator<Item = String> {
    let lost = runs.iter().filter(|run| run.report.is_some()).filter_map(|run| {
        let marker = format!("run:{}", run.id);
        let is_there =
            world.cards[World::index(&run.subject)].notes.iter().any(|note| note.starts_with(&marker));
        (!is_there && !world.refused.iter().any(|name| name.starts_with(&marker)))
            .then(|| format!("report lost: {marker}"))
    });
    let doubled = world.cards.iter().flat_map(|page| {
        let twins = page.notes.iter().enumerate().filter(|(index, note)| page.notes[..*index].contains(note));
        twins.map(|(_, note)| format!("comment doubled: {note}"))
    });
    lost.chain(doubled)
}

fn claims(runs: &[Run]) -> impl Iterator<Item = String> {
    runs.iter().enumerate().filter_map(|(index, run)| {
        let earlier = || runs[..index].iter().filter(|other| other.claim_id == run.claim_id);
        let is_final = |run: &Run| {
            use Ending::*;
            run.outcome != Some(Outcome::Waiting)
                && matches!(
                    run.ending,
                    Some(Finished | TurnLimit | CostLimit | TokenLimit | TimeLimit | Failed(_))
                )
        };
        let paid_faults = earlier().filter(|run| run.worked && matches!(run.ending, Some(Ending::Fault(..))));
        // Leaving a runner that is down is free, once.
        let free = usize::from(
            run.org == "beta" && earlier().any(|it| it.ending.as_ref().is_some_and(Ending::blames_runner)),
        );
        let fault = if earlier().any(is_final) {
            "run twice"
        } else if paid_faults.count() >= ATTEMPTS + free {
            "too many attempts"
        } else {
            return None;
        };
        Some(format!("{fault}: run {} follows the end of its claim", run.id))
    })
}

fn has_alert(store: &Store, page: &Page) -> bool {
    let open = store.read(requests::open).unwrap();
    open.iter().any(|alert| alert.kind == RequestKind::Alert && alert.title.contains(&page.card.id))
}

/// A card that the worker put In progress has a next step, or a person has been told.
pub fn check_none_is_forgotten(store: &Store, world: &mut World) {
    let has_next_step = |page: &Page| {
        let address =
            Address { org: ORGS[page.org].into(), board: "simulated".into(), lane: page.card.id.clone() };
        store.read(|db| {
            Ok(tasks::get(db, &address)?.claim.is_some()
                || outbox::next_in_lane(db, &address.org, &address.lane)?.is_some()
                || outbox::set_aside_in(db, &address.org)?.iter().any(|item| item.address == address)
                || watched::all(db, &address.org)?.iter().any(|card| card.address == address))
        })
    };
    let forgotten = world.cards.iter().find(|page| {
        page.card.stage == Some(InProgress) && !world.is_at_rest(store, page) && !has_next_step(page).unwrap()
    });
    if let Some(id) = forgotten.map(|page| page.card.id.clone()) {
        world.breach(format!("forgotten: {id} is In progress, and nobody was told"));
    }
}

/// Neither a broken repository nor a sleeping machine is a run's own fault.
fn wrongly_blamed(world: &World, runs: &[Run]) -> impl Iterator<Item = String> {
    runs.iter().filter_map(|run| {
        let came_from_session =
            world.streams.get(&run.id).into_iter().flatten().any(
                |step| matches!(step, Step::Ended { ending, .. } if Some(ending) == run.ending.as_ref()),
            );
        match &run.ending {
            Some(Ending::Failed(reason)) if reason.contains(BROKEN_REPO) => Some("blamed for the host"),
            Some(Ending::TimeLimit | Ending::Fault(Fault::Stall, _))
                if !came_from_session && world.awake_time_of(run) < SHORTEST_LIMIT =>
            {
                Some("blamed for sleep")
            }
            _ => None,
        }
        .map(|fault| format!("{fault}: run {}", run.id))
    })
}
