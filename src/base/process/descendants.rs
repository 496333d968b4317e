//! Finds and ends every process of a run, by markers that they inherit rather than by process id.
//!
//! One marker is a variable. `env -i`, and servers that rewrite their title, lose it, so the other is a number
//! kept in a resource limit that Linux inherits but no longer enforces. `portable.rs` does without that one.

use std::io;
use std::time::Duration;

use nix::sys::signal::Signal;
use nix::unistd::Pid;
use sha2::{Digest, Sha256};
use tokio::time::{Instant, sleep};

pub const RUN_VARIABLE: &str = "AGENT_WORKER_RUN_ID";

/// Claude Code saves its session's cost on SIGTERM, so that comes first.
const ESCALATION: [(Signal, Duration); 2] =
    [(Signal::SIGTERM, Duration::from_secs(3)), (Signal::SIGKILL, Duration::from_secs(5))];

/// The machine's processes.
pub trait ProcessTable: Send + Sync {
    /// The live processes that carry this run's marker.
    fn of_run(&self, run_id: &str) -> io::Result<Vec<Pid>>;

    fn signal(&self, pid: Pid, signal: Signal);
}

pub(super) fn limit_marker(run_id: &str) -> u64 {
    let hash = Sha256::digest(run_id).iter().take(7).fold(0, |marker, byte| marker << 8 | u64::from(*byte));
    hash | 1 << 60
}

/// Runs between fork and exec. Where it fails, the variable is the only marker.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub(super) fn set_marker(marker: u64) {
    #[cfg(target_os = "linux")]
    {
        use nix::sys::resource::{Resource, getrlimit, setrlimit};
        let _ = getrlimit(Resource::RLIMIT_LOCKS)
            .and_then(|(_, hard)| setrlimit(Resource::RLIMIT_LOCKS, marker, hard));
    }
}

/// Returns how many processes it had to end. A listing that fails is tried again, and logged if it never succeeds.
pub async fn end(table: &dyn ProcessTable, run_id: &str) -> usize {
    let mut ended = std::collections::HashSet::new();
    let mut alive = Ok(Vec::new());
    for (signal, wait) in ESCALATION {
        let deadline = Instant::now() + wait;
        let mut pause = Duration::from_millis(2);
        while Instant::now() < deadline {
            alive = table.of_run(run_id);
            if alive.as_ref().is_ok_and(Vec::is_empty) {
                return ended.len();
            }
            for &pid in alive.iter().flatten() {
                if ended.insert(pid) || signal == Signal::SIGKILL {
                    table.signal(pid, signal);
                }
            }
            sleep(pause).await;
            pause = (pause * 2).min(Duration::from_millis(100));
        }
    }
    match alive {
        Ok(alive) => tracing::warn!("run {run_id}: processes {alive:?} could not be ended"),
        Err(error) => tracing::error!("run {run_id}: its processes may still be running: {error}"),
    }
    ended.len()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::process::Spawn;
    use crate::base::process::SystemProcesses;
    use crate::base::process::Vars;

    /// Each listing in turn, from the last. A signal does nothing.
    struct Listings(parking_lot::Mutex<Vec<io::Result<Vec<Pid>>>>);

    impl ProcessTable for Listings {
        fn of_run(&self, _: &str) -> io::Result<Vec<Pid>> {
            self.0.lock().pop().unwrap()
        }

        fn signal(&self, _: Pid, _: Signal) {}
    }

    #[tokio::test(start_paused = true)]
    async fn a_failed_listing_is_not_taken_for_an_empty_one() {
        let listings = vec![Ok(vec![]), Ok(vec![Pid::from_raw(7)]), Err(io::Error::other("busy"))];
        assert_eq!(end(&Listings(listings.into()), "run").await, 1);
    }

    #[tokio::test]
    async fn escapees_are_ended_and_other_runs_are_not() {
        let [run, other] = [(); 2].map(|()| uuid::Uuid::new_v4().to_string());
        for id in [&run, &other] {
            let mut vars = Vars::default();
            vars.set(RUN_VARIABLE, id);
            let script = "setsid sleep 60 >/dev/null 2>&1 & env -i nohup sleep 60 >/dev/null 2>&1 &";
            Spawn::new(&["sh", "-c", script], "/".as_ref(), &vars)
                .output(Duration::from_secs(60), 100)
                .await
                .unwrap();
        }
        assert_eq!(end(&SystemProcesses, &run).await, 2);
        assert_eq!([&run, &other].map(|id| SystemProcesses.of_run(id).unwrap().len()), [0, 2]);
        end(&SystemProcesses, &other).await;
    }
}
