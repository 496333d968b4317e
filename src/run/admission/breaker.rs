//! Pauses work when several runs fail for the same outside reason, and then allows only occasional probe runs.

use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::pause::{self, Cause, Pause};
use crate::base::clock::{self, Time};
use crate::model::{Ending, Fault, Provider, Run};
use crate::store::{Db, facts};

const FACT: &str = "breaker";
/// How many different tasks or jobs must fail for the same reason.
const TRIPS_AT: usize = 3;
const FIRST_PROBE: Duration = Duration::from_secs(60);
const SLOWEST_PROBE: Duration = Duration::from_secs(1800);

/// Failures in a row for one reason.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Streak {
    #[serde(default)]
    provider: Provider,
    fault: Fault,
    /// `None` for a fault that all orgs share.
    org: Option<String>,
    subjects: Vec<String>,
    failed_probes: u32,
}

/// Records a session's ending. Returns whether it failed in a known outage.
pub fn follow(db: &Db, run: &Run, now: Time) -> Result<bool> {
    let before: Vec<Streak> = facts::get(db, FACT)?.unwrap_or_default();
    let mut streaks = before.clone();
    let tripped = record_ending(&mut streaks, run);
    if streaks != before {
        facts::set(db, FACT, &streaks)?;
        let is_tripped = |pause: &Pause| {
            streaks.iter().any(|streak| {
                (streak.provider, &streak.org) == (pause.provider, &pause.org)
                    && streak.subjects.len() >= TRIPS_AT
            })
        };
        pause::lift(db, now, |pause| pause.cause == Cause::Outage && !is_tripped(pause))?;
    }
    let Some(streak) = tripped else { return Ok(false) };
    let cause = run.ending.as_ref().map(|ending| ending.reason_on(run.provider)).unwrap_or_default();
    let pause = Pause {
        cause: Cause::Outage,
        reason: format!("{TRIPS_AT} runs in a row failed for the same reason: {cause}"),
        until: Some(clock::after(now, clock::backoff(FIRST_PROBE, streak.failed_probes, SLOWEST_PROBE))),
        org: streak.org,
        provider: streak.provider,
        model: None,
    };
    pause::start(db, pause, now).map(|()| true)
}

/// Returns the run's streak if that has tripped.
fn record_ending(streaks: &mut Vec<Streak>, run: &Run) -> Option<Streak> {
    let outside = match run.ending {
        Some(Ending::Fault(fault @ (Fault::UnknownModel | Fault::Billing), _)) => {
            Some((fault, Some(run.org.clone())))
        }
        Some(Ending::Fault(
            fault @ (Fault::Api | Fault::Rejected | Fault::CliStart | Fault::CliCrash | Fault::Stall),
            _,
        )) => Some((fault, None)),
        _ => None,
    };
    let Some((fault, org)) = outside else {
        streaks.retain(|streak| {
            !run.worked
                || streak.provider != run.provider
                || streak.org.as_ref().is_some_and(|org| *org != run.org)
        });
        return None;
    };
    let is_its =
        |streak: &Streak| (streak.provider, streak.fault, &streak.org) == (run.provider, fault, &org);
    let index = streaks.iter().position(is_its).unwrap_or(streaks.len());
    if index == streaks.len() {
        streaks.push(Streak { provider: run.provider, fault, org, subjects: Vec::new(), failed_probes: 0 });
    }
    let (streak, subject) = (streaks.get_mut(index)?, format!("{}/{}", run.org, run.subject));
    if streak.subjects.len() < TRIPS_AT && !streak.subjects.contains(&subject) {
        streak.subjects.push(subject);
    }
    (streak.subjects.len() >= TRIPS_AT).then(|| {
        streak.failed_probes = streak.failed_probes.saturating_add(1);
        streak.clone()
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Kind;
    use crate::store::Store;

    const NOW: Time = Time::UNIX_EPOCH;

    fn ended(store: &Store, org: &str, subject: &str, ending: Ending) -> Vec<(Option<String>, u64)> {
        let worked = ending == Ending::Finished;
        let run = Run { ending: Some(ending), worked, ..Run::new(Kind::Task, org, subject, "", NOW) };
        store.write(|db| follow(db, &run, NOW)).unwrap();
        let wait = |pause: Pause| (pause.org, clock::between(NOW, pause.until.unwrap()).as_secs());
        store.read(pause::all).unwrap().into_iter().map(wait).collect()
    }

    #[test]
    fn three_different_tasks_trip_it_and_probes_slow_down_until_one_works() {
        let store = Store::in_memory().unwrap();
        let fail = |subject| ended(&store, "a", subject, Ending::fault(Fault::Api, "500"));
        assert!(["1", "1", "1", "2"].map(fail).iter().all(Vec::is_empty));
        assert_eq!(["3", "1", "4"].map(fail), [60, 120, 240].map(|wait| vec![(None, wait)]));
        assert_eq!(ended(&store, "b", "9", Ending::Finished), []);
        assert_eq!(fail("1"), []);
    }

    #[test]
    fn an_orgs_unknown_model_pauses_that_org_alone() {
        let store = Store::in_memory().unwrap();
        for subject in ["1", "2", "3"] {
            ended(&store, "a", subject, Ending::fault(Fault::UnknownModel, "404"));
        }
        assert_eq!(ended(&store, "b", "9", Ending::Finished), [(Some("a".into()), 60)]);
    }
}
