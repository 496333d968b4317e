//! What the stand-in knows of its project.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use super::issue::Issue;

pub const WORKER: &str = "worker";
pub const WRITER: &str = "writer";
pub const OUTSIDER: &str = "outsider";

#[derive(Default)]
pub struct Pull {
    pub branch: String,
    pub base: String,
    pub title: String,
    pub body: String,
    pub is_draft: bool,
    /// Its head when it was closed or merged.
    pub last_head: Option<String>,
    pub merged_by_method: Option<String>,
    pub reviews: Vec<Value>,
    pub inline: Vec<Value>,
}

/// An Actions job, which is also a check run and the only job of its workflow run.
pub struct Job {
    pub id: u64,
    pub commit: String,
    pub name: String,
    pub conclusion: String,
    pub log: String,
}

#[derive(Default)]
pub struct Project {
    pub bare: PathBuf,
    pub name: String,
    /// The stand-in's own.
    pub url: String,
    /// Both by number.
    pub issues: BTreeMap<u64, Issue>,
    pub pulls: BTreeMap<u64, Pull>,
    pub labels: Vec<String>,
    /// `WORKER` has no push access.
    pub is_read_only: bool,
    /// How far its clock is ahead.
    pub minutes_passed: i64,
    /// Each with its commit.
    pub statuses: Vec<(String, Value)>,
    pub jobs: Vec<Job>,
    pub forbids_squash: bool,
    pub last_id: u64,
}

pub fn user(login: &str) -> Value {
    let id = login.bytes().fold(0_u32, |id, byte| id.wrapping_mul(31).wrapping_add(byte.into()));
    json!({"login": login, "id": id, "type": if login.ends_with("[bot]") { "Bot" } else { "User" }})
}

impl Project {
    /// In whole seconds, as all of GitHub's times are.
    pub fn now(&self) -> String {
        let now = chrono::Utc::now() + chrono::TimeDelta::minutes(self.minutes_passed);
        now.to_rfc3339_opts(chrono::SecondsFormat::Secs, true)
    }

    pub fn new_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub fn pull(&mut self, number: u64) -> &mut Pull {
        self.pulls.get_mut(&number).expect("there is no such pull request")
    }

    fn git(&self, args: &[&str]) -> Option<String> {
        let mut command = Command::new("git");
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("GIT_CONFIG_NOSYSTEM", "1");
        command.args(["-c", "user.name=GitHub", "-c", "user.email=github@example.invalid"]);
        let output = command.args(args).current_dir(&self.bare).output().unwrap();
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_string())
    }

    pub fn tip(&self, branch: &str) -> Option<String> {
        self.git(&["rev-parse", "--verify", &format!("refs/heads/{branch}")])
    }

    pub fn head(&self, number: u64) -> String {
        let pull = &self.pulls[&number];
        pull.last_head.clone().or_else(|| self.tip(&pull.branch)).unwrap_or_default()
    }

    /// `None` for a conflict.
    pub fn merged_tree(&self, number: u64) -> Option<String> {
        self.git(&["merge-tree", "--write-tree", &self.pulls[&number].base, &self.head(number)])
    }

    /// `None` for a conflict.
    pub fn merge(&mut self, number: u64, method: &str, message: &str) -> Option<String> {
        let (tree, head, base) =
            (self.merged_tree(number)?, self.head(number), self.pull(number).base.clone());
        let mut args = vec!["commit-tree", &tree, "-m", message, "-p", &base];
        if method == "merge" {
            args.extend(["-p", &head]);
        }
        let commit = self.git(&args).unwrap();
        self.git(&["update-ref", &format!("refs/heads/{base}"), &commit]).unwrap();
        let pull = self.pull(number);
        (pull.last_head, pull.merged_by_method) = (Some(head), Some(method.into()));
        if base == "main" {
            let said = format!("{}\n{message}", pull.body);
            self.close_those_named(WRITER, &said);
        }
        Some(commit)
    }

    /// As in a list.
    pub fn summary(&self, number: u64) -> Value {
        let (pull, repo) = (&self.pulls[&number], json!({"id": 1, "full_name": self.name}));
        json!({
            "number": number,
            "html_url": format!("https://github.example.invalid/{}/pull/{number}", self.name),
            "state": if pull.last_head.is_some() { "closed" } else { "open" },
            "title": pull.title,
            "body": pull.body,
            "draft": pull.is_draft,
            "merged_at": pull.merged_by_method.as_ref().map(|_| "2020-01-01T00:00:00Z"),
            "head": {"ref": pull.branch, "sha": self.head(number), "repo": repo},
            "base": {"ref": pull.base, "sha": self.tip(&pull.base).unwrap_or_default(), "repo": repo},
        })
    }

    pub fn details(&self, number: u64) -> Value {
        let mut pull = self.summary(number);
        pull["merged"] = json!(!pull["merged_at"].is_null());
        pull["mergeable"] = json!((pull["state"] == "open").then(|| self.merged_tree(number).is_some()));
        pull
    }
}
