//! Finds the runs that have a record but no owner, and finishes them.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

use super::job;
use crate::base::clock::Time;
use crate::model::{Kind, Run, RunKey};
use crate::run::finish::finish;
use crate::run::live::{Needs, Reservation};
use crate::run::recover::{crash_ending, end_orphan};
use crate::run::{Decide, Shared, decide_by_ending};
use crate::store::{Db, runs};

/// A job's or an agent's run whose definition may be gone, so only its record counts.
struct Unowned<'a> {
    state_dir: &'a Path,
    now: Time,
}

impl Decide for Unowned<'_> {
    type Evidence = ();

    fn decide(&self, db: &Db, run: &mut Run, (): (), _: bool) -> Result<()> {
        if run.kind == Kind::Job {
            return job::perform::decide(db, run, self.now);
        }
        // A turn enters the history with its outcome, so one without an outcome is lost, unless it is a step's.
        if run.kind == Kind::Agent && !job::next_step::keep_answer(db, self.state_dir, run, self.now)? {
            run.ending = Some(crash_ending());
        }
        decide_by_ending(db, run, self.now)?;
        job::turn::record_recovered(db, run, self.now)
    }
}

/// Called at the start and at each poll. A task's outcome depends on its card, so its processes are only ended
/// here, and `task::poll` finishes it. Without `org`, it covers also the orgs that have left the configuration.
pub async fn unowned_runs(shared: &Shared, state_dir: &Path, org: Option<&str>) -> Result<()> {
    let mut by_key: BTreeMap<RunKey, Vec<Run>> = BTreeMap::new();
    for run in shared.store.read(runs::live)?.into_iter().filter(|run| org.is_none_or(|org| run.org == org)) {
        by_key.entry(run.key()).or_default().push(run);
    }
    let reserved = by_key
        .into_iter()
        .filter_map(|(key, runs)| Some((shared.live.reserve(key, Needs::default())?, runs)));
    let finish_all = |(reservation, runs): (Reservation, Vec<Run>)| async move {
        let _reserved = reservation;
        for mut run in runs {
            if run.ending.is_none() {
                tracing::warn!("{} was left unfinished", run.label());
            }
            match run.kind {
                Kind::Task => end_orphan(shared, state_dir, &mut run).await?,
                _ => {
                    end_orphan(shared, state_dir, &mut run).await?;
                    job::next_step::correct_crash_ending(shared, state_dir, &mut run).await?;
                    finish(shared, run, &Unowned { state_dir, now: shared.clock.now() }).await?;
                }
            }
        }
        Ok(())
    };
    futures_util::future::try_join_all(reserved.map(finish_all)).await.map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Ending, Outcome};
    use crate::store::Store;

    #[test]
    fn a_turn_that_ended_but_never_reached_the_history_is_interrupted() {
        let (store, now) = (Store::in_memory().unwrap(), Time::UNIX_EPOCH);
        let outcome = |kind| {
            let mut run = Run::new(kind, "acme", "lead", "lead", now);
            run.end(Ending::Finished, now);
            store
                .write(|db| Unowned { state_dir: Path::new(""), now }.decide(db, &mut run, (), false))
                .unwrap();
            run.outcome.unwrap()
        };
        assert_eq!([Kind::Agent, Kind::Job].map(outcome), [Outcome::Interrupted, Outcome::Done]);
    }
}
