//! Finds a run's processes without `/proc`.
//!
//! The only marker here is the variable, and macOS hides the variables of its own programs. So a process also
//! counts if its parent does, or if it is in a session of the run. Each child of the worker starts a session,
//! and only its descendants can be in it.

use std::collections::HashSet;
use std::io;
use std::time::{SystemTime, UNIX_EPOCH};

use nix::unistd::Pid;
use parking_lot::Mutex;
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use super::descendants::RUN_VARIABLE;

/// They are remembered because the process that showed whose they are may end first.
static SESSIONS: Mutex<Vec<Session>> = Mutex::new(Vec::new());

struct Session {
    id: i32,
    run_id: String,
    /// When it was last known to be the run's, in Unix seconds. Its id can be reused once it is empty.
    seen_at: u64,
}

struct Process {
    pid: i32,
    parent: i32,
    session: i32,
    started_at: u64,
    run_id: Option<String>,
}

pub(super) fn remember_session(leader: Pid, run_id: String) {
    SESSIONS.lock().push(Session { id: leader.as_raw(), run_id, seen_at: now() });
}

pub(super) fn of_run(run_id: &str) -> io::Result<Vec<Pid>> {
    let mut sessions = SESSIONS.lock();
    let found = members(&list()?, run_id, Pid::this().as_raw(), &mut sessions, now());
    Ok(found.into_iter().map(Pid::from_raw).collect())
}

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}

fn list() -> io::Result<Vec<Process>> {
    let mut system = System::new().map_err(|error| io::Error::other(error.to_string()))?;
    let wanted = ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
    // A failed listing is only an empty one.
    if system.process(sysinfo::Pid::from_u32(std::process::id())).is_none() {
        return Err(io::Error::other("the system's list lacks the worker itself"));
    }
    let number = |pid: Option<sysinfo::Pid>| pid.map_or(0, |pid| pid.as_u32().cast_signed());
    let prefix = format!("{RUN_VARIABLE}=");
    let alive = system.processes().values().filter(|process| process.status() != ProcessStatus::Zombie);
    let described = alive.map(|process| Process {
        pid: number(Some(process.pid())),
        parent: number(process.parent()),
        session: number(process.session_id()),
        started_at: process.start_time(),
        run_id: process
            .environ()
            .iter()
            .find_map(|entry| Some(entry.to_str()?.strip_prefix(&prefix)?.into())),
    });
    Ok(described.collect())
}

/// The run's processes. It also brings `sessions` up to date.
fn members(all: &[Process], run_id: &str, own_pid: i32, sessions: &mut Vec<Session>, now: u64) -> Vec<i32> {
    sessions.retain(|known| all.iter().any(|it| it.session == known.id && it.started_at <= known.seen_at));
    let mut of_run: HashSet<_> =
        sessions.extract_if(.., |known| known.run_id == run_id).map(|it| it.id).collect();
    let (alive, mut found) = (HashSet::<i32>::from_iter(all.iter().map(|it| it.pid)), HashSet::new());
    loop {
        let before = found.len();
        for process in all.iter().filter(|process| process.pid != own_pid) {
            let is_linked = || found.contains(&process.parent) || of_run.contains(&process.session);
            if process.run_id.as_ref().map_or_else(is_linked, |id| id == run_id) {
                found.insert(process.pid);
                // The variable can reach a stranger's session, as through `open`, so a live leader must count too.
                if process.session > 1
                    && (process.session == process.pid || !alive.contains(&process.session))
                {
                    of_run.insert(process.session);
                }
            }
        }
        if found.len() == before {
            break;
        }
    }
    sessions.extend(of_run.into_iter().map(|id| Session { id, run_id: run_id.into(), seen_at: now }));
    found.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const WORKER: i32 = 5;

    /// Each row is a process's id, parent, session and visible run. All started at second 100.
    fn found(rows: &[(i32, i32, i32, &str)], sessions: &mut Vec<Session>) -> Vec<i32> {
        let all = Vec::from_iter(rows.iter().map(|&(pid, parent, session, run)| Process {
            pid,
            parent,
            session,
            started_at: 100,
            run_id: (!run.is_empty()).then(|| run.into()),
        }));
        let mut found = members(&all, "a", WORKER, sessions, 100);
        found.sort();
        found
    }

    #[test]
    fn hidden_processes_are_found_by_parent_and_session_also_after_the_marked_one_has_ended() {
        let mut sessions = Vec::new();
        let rows =
            [(13, 1, 11, ""), (12, 1, 10, ""), (11, 10, 11, ""), (10, WORKER, 10, "a"), (20, 1, 20, "")];
        assert_eq!(found(&rows, &mut sessions), [10, 11, 12, 13]);
        assert_eq!(found(&[rows[0], rows[4]], &mut sessions), [13]);
        assert!(found(&[rows[4]], &mut sessions).is_empty() && sessions.is_empty());
    }

    #[test]
    fn a_strangers_session_another_run_and_the_workers_own_children_are_spared() {
        let terminal = [(30, 1, 30, ""), (31, 30, 30, "a"), (32, 30, 30, "")];
        let launchd = [(40, 1, 1, "a"), (41, 1, 1, "")];
        let others = [(50, 31, 50, "b"), (WORKER, 31, WORKER, "a"), (6, WORKER, 6, "")];
        assert_eq!(found(&[&terminal[..], &launchd, &others].concat(), &mut Vec::new()), [31, 40]);
    }

    #[test]
    fn a_session_id_that_was_reused_is_not_the_runs() {
        let seen_at = |seen_at| vec![Session { id: 10, run_id: "a".into(), seen_at }];
        assert_eq!(found(&[(11, 1, 10, "")], &mut seen_at(100)), [11]);
        assert!(found(&[(11, 1, 10, "")], &mut seen_at(99)).is_empty());
    }
}
