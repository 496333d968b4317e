//! What each event means for a claim, as a pure function.

use std::time::Duration;

use crate::base::clock::{self, Time};
use crate::base::text::words;
use crate::config::schema::Stage;
use crate::model::{Claim, Ending, Fault, Outcome, Phase, Provider, Request, Stop, Used};
use crate::run::attention::questions;

const LONGEST_BACKOFF: Duration = Duration::from_secs(600);

#[derive(Clone, Debug)]
pub enum Event {
    /// The card was no longer Ready, so it was never ours.
    Denied,
    /// The card is ours, but no run will start on it.
    GiveBack,
    /// The card is ours, and its first run starts later. A round does this where another claim is given back.
    Kept,
    Started {
        run: String,
    },
    Ended(End),
    /// Between runs, a person moved or trashed the card.
    Moved,
    /// Between runs, a person ran `cancel`.
    Cancelled,
    Answered,
}

#[derive(Clone, Debug)]
pub struct End {
    pub ending: Ending,
    pub at: Time,
    /// This run's share; its `attempts` is ignored.
    pub used: Used,
    pub flags: Vec<String>,
    /// The session's open questions.
    pub questions: Vec<Request>,
    pub card: CardState,
    pub attempts: u32,
    pub backoff: Duration,
    /// The fault is one that other tasks meet too.
    pub in_outage: bool,
    pub runner: Provider,
    /// Another runner of the task's that could start now.
    pub spare: Option<Provider>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum CardState {
    /// In progress, or unreadable: the outbox checks the stage again before it writes.
    #[default]
    Ours,
    MovedByPerson,
    /// It has another id or board now, and the next poll moves the task there.
    Renamed,

    /// Another host holds it now.
    TakenOver,
    MovedBySession(Option<Stage>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Step {
    /// `None` ends the claim, and with it the session's time to write its own entry.
    pub claim: Option<Claim>,
    pub result: Option<(Outcome, String)>,
    pub report: bool,
    /// From the stage that the card is expected in, to its next.
    pub move_card: Option<(Stage, Stage)>,
    pub replace_session: bool,
}

pub fn step(mut claim: Claim, event: Event, now: Time) -> Step {
    let is_waiting = matches!(claim.phase, Phase::Waiting { .. });
    let held_in = if is_waiting { Stage::Blocked } else { Stage::InProgress };
    match event {
        Event::Answered => Step {
            claim: Some(Claim { phase: Phase::Due { at: now }, ..claim }),
            move_card: Some((held_in, Stage::InProgress)),
            ..Step::default()
        },
        Event::Kept => {
            Step { claim: Some(Claim { phase: Phase::Due { at: now }, ..claim }), ..Step::default() }
        }
        Event::Denied | Event::Moved => Step::default(),
        Event::GiveBack => Step { move_card: Some((held_in, Stage::Ready)), ..Step::default() },
        Event::Cancelled => Step {
            result: Some((Outcome::Cancelled, Ending::Stopped(Stop::Cancelled).reason())),
            report: true,
            move_card: Some((held_in, Stage::Blocked)),
            ..Step::default()
        },
        Event::Started { run } => {
            Step { claim: Some(Claim { phase: Phase::Running { run }, ..claim }), ..Step::default() }
        }
        Event::Ended(end) => {
            claim.used.time += end.used.time;
            claim.used.cost_usd += end.used.cost_usd;
            claim.used.tokens = claim.used.tokens.saturating_add(end.used.tokens);
            claim.used.prompted |= end.used.prompted;
            claim.used.worked |= end.used.worked;
            after_run(claim, &end, now)
        }
    }
}

fn after_run(mut claim: Claim, end: &End, now: Time) -> Step {
    let reason = end.ending.reason_on(end.runner);
    let resume = |claim: Claim, outcome, at| Step {
        claim: Some(Claim { phase: Phase::Due { at }, ..claim }),
        result: Some((outcome, reason.clone())),
        ..Step::default()
    };
    let give_back = |claim: Claim, outcome| {
        // Only a person's `release` sets the card of a round to Ready.
        let is_kept = claim.is_round && end.ending != Ending::Stopped(Stop::Released);
        let event = if is_kept { Event::Kept } else { Event::GiveBack };
        Step { result: Some((outcome, reason.clone())), ..step(claim, event, now) }
    };
    let hand_back = |outcome, reason, to| {
        let move_card = match end.card {
            // Only a person releases a task, so a session's own move to Ready is undone.
            CardState::MovedBySession(Some(Stage::Ready)) => Some((Stage::Ready, to)),
            CardState::MovedBySession(_) => None,
            _ => Some((Stage::InProgress, to)),
        };
        Step { result: Some((outcome, reason)), report: true, move_card, ..Step::default() }
    };
    let fail = |reason| hand_back(Outcome::Failed, reason, Stage::Blocked);

    match (&end.ending, end.card) {
        (_, CardState::TakenOver) => Step {
            result: Some((Outcome::Cancelled, "Another host holds the card now.".into())),
            ..Step::default()
        },
        (_, CardState::Renamed) => Step {
            result: Some((Outcome::Interrupted, "Its card was renamed or moved to another board.".into())),
            ..resume(claim, Outcome::Interrupted, now)
        },
        (_, CardState::MovedByPerson) => {
            let result = (Outcome::Cancelled, Ending::Stopped(Stop::CardMoved).reason());
            Step { result: Some(result), report: claim.used.worked, ..Step::default() }
        }
        (Ending::Finished, _) if !end.questions.is_empty() => {
            let phase =
                Phase::Waiting { questions: end.questions.iter().map(|question| question.id).collect() };
            Step {
                claim: Some(Claim { phase, ..claim }),
                ..hand_back(Outcome::Waiting, questions::reason(&end.questions), Stage::Blocked)
            }
        }
        (Ending::Finished, _) if end.flags.is_empty() => {
            hand_back(Outcome::Done, String::new(), Stage::Review)
        }
        (Ending::Finished, _) => hand_back(Outcome::Flagged, end.flags.join(" "), Stage::Review),
        (
            Ending::TurnLimit
            | Ending::CostLimit
            | Ending::TokenLimit
            | Ending::TimeLimit
            | Ending::Failed(_),
            _,
        ) => fail(reason.clone()),
        (Ending::Stopped(Stop::Cancelled), _) => {
            hand_back(Outcome::Cancelled, reason.clone(), Stage::Blocked)
        }
        (_, CardState::MovedBySession(_)) => {
            fail(format!("The session moved the card and then did not finish. {reason}"))
        }

        (Ending::UsageLimit { .. } | Ending::LoginRefused(_) | Ending::BudgetSpent | Ending::Held(_), _) => {
            if claim.used.worked || end.spare.is_some() {
                resume(claim, Outcome::Paused, now)
            } else {
                give_back(claim, Outcome::Paused)
            }
        }
        (Ending::Stopped(Stop::Released), _) => give_back(claim, Outcome::Cancelled),
        (Ending::SessionLost, _) => {
            Step { replace_session: true, ..resume(claim, Outcome::Interrupted, now) }
        }
        // A card that was moved away and back again is still ours.
        (Ending::Stopped(Stop::Shutdown | Stop::CardMoved | Stop::LeaseLost), _) => {
            resume(claim, Outcome::Interrupted, now)
        }
        (Ending::Fault(Fault::Crash, _), _) if !claim.used.prompted => give_back(claim, Outcome::Interrupted),
        // Free of an attempt only once for each runner, so that two which are down end the claim.
        (Ending::Fault(..), _) if end.spare.is_some_and(|spare| !claim.used.down.contains(&spare)) => {
            claim.used.down.push(end.runner);
            resume(claim, Outcome::Interrupted, now)
        }
        (Ending::Fault(..), _) if end.in_outage && !claim.used.worked => {
            give_back(claim, Outcome::Interrupted)
        }
        // A run that got answers from the model was paid for, so it uses an attempt even in an outage.
        (Ending::Fault(..), _) if end.in_outage && !end.used.worked => {
            resume(claim, Outcome::Interrupted, now)
        }
        (Ending::Fault(Fault::Rejected, _), _) if claim.used.has_restarted => {
            fail(format!("The API refused a fresh session too. {reason}"))
        }
        (Ending::Fault(Fault::Rejected, _), _) => {
            claim.used.has_restarted = true;
            Step { replace_session: true, ..resume(claim, Outcome::Interrupted, now) }
        }
        (Ending::Fault(..), _) => {
            claim.used.attempts += 1;
            if claim.used.attempts >= end.attempts {
                return fail(format!(
                    "It gave up after {}. {reason}",
                    words::count(claim.used.attempts as usize, "attempt")
                ));
            }
            let at = clock::after(end.at, clock::backoff(end.backoff, claim.used.attempts, LONGEST_BACKOFF));
            resume(claim, Outcome::Interrupted, at)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Time = Time::UNIX_EPOCH;

    fn ended(ending: Ending, worked: bool, attempts_used: u32, card: CardState) -> Step {
        ended_beside(None, ending, worked, Used { attempts: attempts_used, ..Used::default() }, card)
    }

    fn ended_beside(
        spare: Option<Provider>,
        ending: Ending,
        worked: bool,
        used: Used,
        card: CardState,
    ) -> Step {
        let claim =
            Claim { id: "c".into(), phase: Phase::Running { run: "r".into() }, used, is_round: false };
        let used = Used { worked, prompted: worked, ..Used::default() };
        let end = End {
            ending,
            at: NOW,
            used,
            flags: Vec::new(),
            questions: Vec::new(),
            card,
            attempts: 3,
            backoff: Duration::from_secs(30),
            in_outage: false,
            runner: Provider::Claude,
            spare,
        };
        step(claim, Event::Ended(end), NOW)
    }

    #[test]
    fn each_ending_has_its_outcome_and_stage() {
        use Outcome::*;
        use Stage::{Blocked, Ready, Review};
        let limit = Ending::UsageLimit { resets_at: None, message: String::new() };
        let api = Ending::fault(Fault::Api, "500");
        for (ending, worked, used, outcome, stage, attempts_after) in [
            (Ending::Finished, true, 0, Done, Some(Review), None),
            (Ending::TurnLimit, true, 0, Failed, Some(Blocked), None),
            (api.clone(), true, 0, Interrupted, None, Some(1)),
            (api, true, 2, Failed, Some(Blocked), None),
            (Ending::Stopped(Stop::Shutdown), true, 1, Interrupted, None, Some(1)),
            (limit.clone(), false, 0, Paused, Some(Ready), None),
            (limit, true, 2, Paused, None, Some(2)),
            (Ending::fault(Fault::Crash, ""), false, 0, Interrupted, Some(Ready), None),
        ] {
            let step = ended(ending.clone(), worked, used, CardState::Ours);
            let found = (
                step.result.unwrap().0,
                step.move_card.map(|(_, to)| to),
                step.claim.map(|claim| claim.used.attempts),
            );
            assert_eq!(found, (outcome, stage, attempts_after), "{ending:?}");
        }
    }

    #[test]
    fn a_spare_runner_keeps_the_claim_and_saves_the_attempt_unless_it_was_down_too() {
        let after = |ending, down: &[Provider]| {
            let used = Used { down: down.into(), ..Used::default() };
            let claim =
                ended_beside(Some(Provider::Codex), ending, false, used, CardState::Ours).claim.unwrap();
            (claim.phase == Phase::Due { at: NOW }, claim.used.attempts, claim.used.down)
        };
        let api = || Ending::fault(Fault::Api, "500");
        assert_eq!(after(Ending::LoginRefused("401".into()), &[]), (true, 0, vec![]));
        assert_eq!(after(api(), &[]), (true, 0, vec![Provider::Claude]));
        assert_eq!(after(api(), &[Provider::Codex]), (false, 1, vec![Provider::Codex]));
    }

    #[test]
    fn a_round_is_never_given_back() {
        let claim =
            Claim { id: "c".into(), phase: Phase::Due { at: NOW }, used: Used::default(), is_round: true };
        for ending in [Ending::BudgetSpent, Ending::fault(Fault::Crash, ""), Ending::fault(Fault::Api, "500")]
        {
            let end = End {
                ending,
                at: NOW,
                used: Used::default(),
                flags: Vec::new(),
                questions: Vec::new(),
                card: CardState::Ours,
                attempts: 3,
                backoff: Duration::ZERO,
                in_outage: true,
                runner: Provider::Claude,
                spare: None,
            };
            let step = step(claim.clone(), Event::Ended(end), NOW);
            assert_eq!((step.move_card, step.claim), (None, Some(claim.clone())));
        }
    }

    #[test]
    fn the_backoff_doubles() {
        let due =
            |used| ended(Ending::fault(Fault::Stall, ""), true, used, CardState::Ours).claim.unwrap().phase;
        assert_eq!(
            [due(0), due(1)],
            [30, 60].map(|seconds| Phase::Due { at: clock::after(NOW, Duration::from_secs(seconds)) })
        );
    }

    #[test]
    fn a_persons_status_stays() {
        let step = ended(Ending::Finished, true, 0, CardState::MovedByPerson);
        assert_eq!((step.result.unwrap().0, step.move_card, step.claim), (Outcome::Cancelled, None, None));
    }

    #[test]
    fn a_session_may_move_its_card_but_not_release_it() {
        let moved =
            |stage| ended(Ending::Finished, true, 0, CardState::MovedBySession(Some(stage))).move_card;
        assert_eq!([moved(Stage::Review), moved(Stage::Ready)], [None, Some((Stage::Ready, Stage::Review))]);
    }
}
