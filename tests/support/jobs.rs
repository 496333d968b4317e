//! Job files, and a polling worker.

use std::path::PathBuf;

use serde_json::Value;

use super::{Running, World};

impl World {
    pub fn job_file(&self, name: &str) -> PathBuf {
        self.path("jobs").join(name)
    }

    /// Writes `<name>.yaml`, and points `jobs_dir` at its folder.
    pub fn add_job(&mut self, name: &str, keys: &str) -> &mut World {
        std::fs::create_dir_all(self.path("jobs")).unwrap();
        super::write_file(&self.job_file(&format!("{name}.yaml")), format!("name: {name}\n{keys}\n"));
        let folder = self.path("jobs");
        self.configure(&format!("jobs_dir: {}", folder.display()))
    }

    /// Its row of `jobs --json`.
    pub fn job(&self, name: &str) -> Value {
        let jobs = self.run(&["jobs", "--json"]).exits(0).json();
        jobs.as_array().unwrap().iter().find(|job| job["name"] == name).cloned().unwrap_or_default()
    }

    /// `run`, polling five times a second.
    pub fn daemon(&mut self) -> Running {
        let daemon = self.configure("poll_seconds: 0.2").spawn(&["run"]);
        daemon.wait_for_output("started as pid");
        daemon
    }
}
