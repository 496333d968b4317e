//! The names in the state folder.

use std::path::{Path, PathBuf};

#[derive(Clone, Copy)]
pub struct StateFolder<'a>(pub &'a Path);

impl StateFolder<'_> {
    pub fn database(self) -> PathBuf {
        self.0.join("state.db")
    }

    pub fn lock(self) -> PathBuf {
        self.0.join("lock")
    }

    pub fn reserve(self) -> PathBuf {
        self.0.join("reserve")
    }

    /// Held by the process that frees space.
    pub fn gc_lock(self) -> PathBuf {
        self.0.join("gc.lock")
    }

    /// The runs that have a slot. It only means something while the lock is held.
    pub fn live_runs(self) -> PathBuf {
        self.0.join("live.json")
    }

    pub fn pidfile(self) -> PathBuf {
        self.0.join("agent-worker.pid")
    }

    /// What the pidfile says, which only means something while the lock is held.
    pub fn recorded_pid(self) -> Option<u32> {
        crate::base::text::file::read_text(&self.pidfile(), 64).ok()?.trim().parse().ok()
    }

    pub fn control_socket(self) -> PathBuf {
        self.0.join("control.sock")
    }

    pub fn dashboard_token(self) -> PathBuf {
        self.0.join("dashboard.token")
    }

    pub fn jobs_json(self) -> PathBuf {
        self.0.join("jobs.json")
    }

    /// A folder for each unfinished attempt of a flow.
    pub fn flows(self) -> PathBuf {
        self.0.join("flows")
    }

    pub fn removed_jobs(self) -> PathBuf {
        self.0.join("removed-jobs")
    }

    pub fn run(self, id: &str) -> RunFolder {
        RunFolder(self.0.join("runs").join(id))
    }
}

#[derive(Clone, Debug)]
pub struct RunFolder(pub PathBuf);

impl RunFolder {
    pub fn prompt(&self) -> PathBuf {
        self.0.join("prompt.md")
    }

    pub fn events(&self) -> PathBuf {
        self.0.join("events.jsonl")
    }

    pub fn stderr(&self) -> PathBuf {
        self.0.join("stderr.txt")
    }

    /// A command job's.
    pub fn output(&self) -> PathBuf {
        self.0.join("output.txt")
    }

    /// For `tasks.after` to read.
    pub fn report(&self) -> PathBuf {
        self.0.join("report.md")
    }

    pub fn after_output(&self) -> PathBuf {
        self.0.join("after.txt")
    }

    pub fn patch(&self) -> PathBuf {
        self.0.join("changes.patch")
    }

    /// The workspace as it was when it was removed. Only a task's last run has it.
    pub fn saved(&self) -> PathBuf {
        self.0.join("saved")
    }

    /// Like `patch`, with what people changed after the run.
    pub fn final_patch(&self) -> PathBuf {
        self.saved().join("final.patch")
    }

    /// What only the live session needs. It can hold secrets, and goes when the run ends.
    pub fn live(&self) -> PathBuf {
        self.0.join("live")
    }

    pub fn socket(&self) -> PathBuf {
        self.live().join("worker.sock")
    }
}
