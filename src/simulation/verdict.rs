//! The contract, judged by what the world saw. Each exception is a limit that CONTRACTS.md states.

use super::world::{ATTEMPTS, Editor, POISON, POLL, Page, ROUND_TRIP, SETTLE, World};
use crate::config::schema::Stage::{self, Blocked, Done, InProgress, Ready, Review};
use crate::model::{Ending, Outcome, Run};
use crate::run::{Context, journal};
use crate::store::{outbox, runs, tasks};

impl World {
    pub fn check_move(&mut self, index: usize, to: Stage) {
        let page = &self.cards[index];
        let from = page.card.stage.unwrap();
        let is_race = page.editor != Editor::Worker && self.since(page.edited_at) <= ROUND_TRIP;
        let is_allowed = match (from, to) {
            (Ready, InProgress) => true,
            (Blocked | Review, InProgress) => page.was_answered,
            (InProgress | Review | Blocked, Ready) if page.was_released_by_command => true,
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
        self.cards[index].awaits_report = to == InProgress;
    }

    pub fn check_patience(&mut self, name: &str) {
        if self.told_to_wait.iter().any(|(told, _, until)| told == name && self.now() < *until) {
            self.breach(format!("impatient: {name} is written again before its Retry-After"));
        }
    }

    pub fn check_start(&mut self, index: usize) {
        if self.processes.iter().any(|process| process.card == index) {
            self.breach(format!("run twice: card-{index} has two live sessions"));
        }
        if self.cards[index].is_persons_own {
            self.breach(format!("not ours: card-{index} is run, though a person has taken it"));
        }
        if self.now() < self.account_closed_until {
            self.breach(format!("not paused: card-{index} is run before the usage limit resets"));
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
        let page = &self.cards[World::index(&run.subject)];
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

    fn is_at_rest(&self, page: &Page) -> bool {
        let is_done = |id: &String| {
            let blocker = &self.cards[World::index(id)];
            blocker.card.stage == Some(Done) && !blocker.is_trashed
        };
        match page.card.stage {
            _ if page.is_trashed => true,
            Some(Ready) => page.card.route.filled.is_empty() || !page.card.blocked_by.iter().all(is_done),
            Some(InProgress) => page.editor == Editor::Person || page.move_was_refused,
            _ => true,
        }
    }
}

/// What has not come to rest, if anything.
pub fn unrest(context: &Context, world: &World) -> Option<String> {
    if let Some(page) = world.cards.iter().find(|page| !world.is_at_rest(page)) {
        return Some(format!("{} stays {:?}", page.card.id, page.card.stage));
    }
    let org = &context.org().name;
    let left_over = context.store().read(|db| {
        Ok([
            (tasks::claimed(db, org)?.len(), "a claim is open"),
            (outbox::pending(db, org)?.len(), "a write is unsent"),
            (runs::live(db)?.len(), "a run has no outcome"),
        ])
    });
    left_over.unwrap().into_iter().find(|(count, _)| *count > 0).map(|(_, what)| what.into())
}

pub fn check_records(context: &Context, world: &mut World) {
    let mut runs = context.store().read(|db| runs::newest(db, None)).unwrap();
    runs.reverse();
    let left = world.processes.iter().map(|process| format!("process left: of run {}", process.run));
    let breaches: Vec<_> =
        left.chain(entries(world)).chain(reports(world, &runs)).chain(claims(&runs)).collect();
    breaches.into_iter().for_each(|breach| world.breach(breach));
}

fn entries(world: &World) -> impl Iterator<Item = String> {
    world.sessions.iter().filter_map(|(id, session)| {
        let token = journal::token(id);
        let found: Vec<_> =
            world.entries.iter().map(|(entry, _)| entry).filter(|entry| entry.token == token).collect();
        let is_refused = world.refused.contains(&token);
        let text = session.journalled.as_ref().filter(|text| !text.contains(POISON) && !is_refused);
        let fault = match found[..] {
            [] if session.worked && !is_refused => "entry lost",
            [_, ..] if !session.worked => "entry without work",
            [_, _, ..] if world.query_lag <= SETTLE => "entry doubled",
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
                && matches!(run.ending, Some(Finished | TurnLimit | CostLimit | TimeLimit | Failed(_)))
        };
        let paid_faults = earlier().filter(|run| run.worked && matches!(run.ending, Some(Ending::Fault(..))));
        let fault = if earlier().any(is_final) {
            "run twice"
        } else if paid_faults.count() >= ATTEMPTS {
            "too many attempts"
        } else {
            return None;
        };
        Some(format!("{fault}: run {} follows the end of its claim", run.id))
    })
}
