//! More workers in one world. They share its orgs and services, and nothing else.

use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use super::{Finished, Run, Running, World, read_file, write_file};

pub struct Host<'a> {
    world: &'a World,
    folder: PathBuf,
}

impl World {
    /// It gets the configuration as it is now, with its own state, workspaces and checkouts.
    pub fn add_host(&self, name: &str) -> Host<'_> {
        let folder = self.path(name);
        let org = folder.join("agents").join(&self.name);
        std::fs::create_dir_all(&org).unwrap();
        std::os::unix::fs::symlink(self.layer(), org.join("agent-context")).unwrap();
        super::git(&org, &["clone", "-q", self.site.git(&["remote", "get-url", "origin"]).trim(), "site"]);

        let mut config: Value = serde_yaml::from_str(&read_file(&self.config_file())).unwrap();
        for (key, name) in
            [("constellation_root", "agents"), ("state_dir", "state"), ("workspaces_dir", "workspaces")]
        {
            config[key] = json!(name);
        }
        write_file(&folder.join("config.yaml"), serde_yaml::to_string(&config).unwrap());
        Host { world: self, folder }
    }
}

impl Host<'_> {
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.world.command(env!("CARGO_BIN_EXE_agent-worker"));
        command.env("AGENT_WORKER_CONFIG", self.folder.join("config.yaml")).args(args);
        command
    }

    #[track_caller]
    pub fn run(&self, args: &[&str]) -> Finished {
        Running::start(&mut self.command(args)).wait()
    }

    pub fn daemon(&self) -> Running {
        Running::start(&mut self.command(&["run"]))
    }

    /// Newest first.
    #[track_caller]
    pub fn runs(&self) -> Vec<Run> {
        serde_json::from_value(self.run(&["runs", "--json"]).exits(0).json()).unwrap()
    }

    /// Those of its runs, newest first.
    #[track_caller]
    pub fn outcomes(&self) -> Vec<String> {
        self.runs().iter().map(|run| run.outcome().to_string()).collect()
    }
}
