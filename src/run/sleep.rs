//! Measures how long the machine slept, or the worker was stopped, during a run.

use std::time::Duration;

use anyhow::Result;

use super::Shared;
use crate::base::clock::{self, awake};
use crate::store::{Db, facts};

/// A smaller difference between the clocks is a busy machine.
const SHORTEST: Duration = Duration::from_secs(1);

fn fact(run_id: &str) -> String {
    format!("asleep/{run_id}")
}

/// Runs `work`, and stores the total whenever it grows, so that it is known after a crash too.
pub async fn measure<T>(shared: &Shared, run_id: &str, work: impl Future<Output = T>) -> T {
    let (started_at, started, mut stored) = (shared.clock.now(), awake::Instant::now(), Duration::ZERO);
    let mut work = std::pin::pin!(work);
    loop {
        let result = tokio::time::timeout(awake::TICK, &mut work).await;
        let asleep = clock::between(started_at, shared.clock.now()).saturating_sub(started.elapsed());
        if asleep > stored + SHORTEST
            && shared.store.write(|db| facts::set(db, &fact(run_id), &asleep)).is_ok()
        {
            stored = asleep;
        }
        if let Ok(value) = result {
            return value;
        }
    }
}

/// Returns the total and forgets it.
pub fn take(db: &Db, run_id: &str) -> Result<Duration> {
    let asleep = facts::get(db, &fact(run_id))?;
    facts::clear(db, &fact(run_id))?;
    Ok(asleep.unwrap_or_default())
}
