//! One operator's machine: a scratch home, a configuration, orgs, and the services on loopback.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::sys::signal::{Signal, kill};
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::claude::real_claude;
use super::files::{read_file, replace_file, set_mode};
use super::model::Model;
use super::notion::Notion;
use super::org::{Board, Org};
use super::process::{Finished, Running, processes_with};

pub const LOGIN_TOKEN: &str = "made-up-login-token-for-tests";

/// Dereferences to its first org, `acme`. With `KEEP_WORLD` set, its folder outlives the test.
pub struct World {
    pub model: Model,
    pub home: PathBuf,
    /// The whole environment of what it runs.
    pub env: BTreeMap<String, String>,
    config: Value,
    orgs: Vec<Org>,
    notion: Option<Notion>,
    scratch: TempDir,
}

/// A row of `runs --json`.
#[derive(Clone, Debug, Deserialize)]
pub struct Run {
    pub id: String,
    pub kind: String,
    pub org: String,
    pub task_id: Option<String>,
    pub title: String,
    pub session_id: Option<String>,
    pub outcome: Option<String>,
    pub reason: Option<String>,
    pub cost_usd: Option<f64>,
    pub workspace: Option<PathBuf>,
    #[serde(flatten)]
    pub rest: Value,
}

impl Run {
    pub fn outcome(&self) -> &str {
        self.outcome.as_deref().unwrap_or("live")
    }

    pub fn reason(&self) -> &str {
        self.reason.as_deref().unwrap_or_default()
    }

    #[track_caller]
    pub fn workspace(&self) -> &Path {
        self.workspace.as_deref().expect("the run has no workspace")
    }

    /// `session:<id>`
    #[track_caller]
    pub fn token(&self) -> String {
        format!("session:{}", self.session_id.as_ref().expect("the run has no session"))
    }
}

impl World {
    pub fn new(board: Board) -> World {
        let keep = std::env::var_os("KEEP_WORLD").is_some();
        let scratch = tempfile::Builder::new().prefix("world-").disable_cleanup(keep).tempdir().unwrap();
        let [home, temporary, programs] = ["home", "tmp", "bin"].map(|name| {
            let folder = scratch.path().canonicalize().unwrap().join(name);
            std::fs::create_dir(&folder).unwrap();
            folder.to_str().unwrap().to_string()
        });
        let claude = real_claude();
        let path =
            format!("{programs}:{}:{}", claude.parent().unwrap().display(), std::env::var("PATH").unwrap());
        let env = [
            ("PATH", path.as_str()),
            ("HOME", &home),
            ("TMPDIR", &temporary),
            ("TZ", "UTC"),
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("CLAUDE_CODE_OAUTH_TOKEN", LOGIN_TOKEN),
            ("CLAUDE_CODE_TMPDIR", &temporary),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ("CLAUDE_CODE_MAX_RETRIES", "0"),
            ("DISABLE_AUTOUPDATER", "1"),
        ];
        let env = env.map(|(name, value)| (name.to_string(), value.to_string())).into();
        let model = Model::start();
        let config =
            json!({"constellation_root": "~/agents", "orgs": [], "claude": {"base_url": model.url()}});
        let mut world =
            World { model, home: home.into(), env, config, orgs: Vec::new(), notion: None, scratch };
        world.env.extend(std::env::vars().filter(|(name, _)| name == "AGENT_WORKER_PORTABLE"));
        // No test may reach the machine's own.
        for inhibitor in ["systemd-inhibit", "caffeinate"] {
            world.add_program(inhibitor, "exit 1");
        }
        world.add_org("acme", board);
        world
    }

    pub fn add_org(&mut self, name: &str, board: Board) -> Org {
        let (root, remotes) = (self.home.join("agents"), self.scratch.path().join("remotes"));
        let org = Org::create(name, board, &root, &remotes, || {
            self.notion.get_or_insert_with(Notion::start).clone()
        });
        let mut entry = json!({"name": name});
        merge(&mut entry, org.tracker().org_config());
        self.env.extend(org.tracker().token());
        // What the test has configured stays.
        for (key, value) in org.tracker().config().as_object().unwrap() {
            self.config.as_object_mut().unwrap().entry(key).or_insert(value.clone());
        }
        self.config["orgs"].as_array_mut().unwrap().push(entry);
        self.orgs.push(org.clone());
        self.save_config();
        org
    }

    /// Merges YAML into `config.yaml`, such as `tasks: {max_turns: 2}`. Lists replace, and `null` removes.
    pub fn configure(&mut self, yaml: &str) -> &mut World {
        merge(&mut self.config, serde_yaml::from_str(yaml).unwrap());
        self.save_config();
        self
    }

    /// The same, into one org's entry.
    pub fn configure_org(&mut self, name: &str, yaml: &str) -> &mut World {
        let orgs = self.config["orgs"].as_array_mut().unwrap();
        merge(orgs.iter_mut().find(|org| org["name"] == name).unwrap(), serde_yaml::from_str(yaml).unwrap());
        self.save_config();
        self
    }

    pub fn allow_bash(&mut self) -> &mut World {
        self.configure("tasks: {allowed_tools: [Bash]}")
    }

    fn save_config(&self) {
        replace_file(&self.config_file(), &serde_yaml::to_string(&self.config).unwrap());
    }

    pub fn set_env(&mut self, name: &str, value: &str) -> &mut World {
        self.env.insert(name.into(), value.into());
        self
    }

    /// Puts a shell script first on PATH.
    pub fn add_program(&self, name: &str, script: &str) -> PathBuf {
        let path = self.path("bin").join(name);
        // Another test's fork could inherit a handle of ours to the file, which would make it busy.
        let mut writer = Command::new("sh");
        writer.args(["-c", r#"printf '#!/bin/sh\n%s\n' "$1" >"$0""#]).arg(&path).arg(script);
        assert!(writer.status().unwrap().success());
        set_mode(&path, 0o755);
        path
    }

    /// Makes a shell script `claude.bin`. It can `exec claude "$@"`, or be a `fake_claude`.
    pub fn use_claude(&mut self, script: &str) -> &mut World {
        let program = self.add_program("other-claude", script);
        self.configure(&json!({"claude": {"bin": program}}).to_string())
    }

    /// A place for the test's own files. An empty name gives the folder that holds the whole world.
    pub fn path(&self, name: &str) -> PathBuf {
        self.home.parent().unwrap().join(name)
    }

    pub fn config_file(&self) -> PathBuf {
        self.home.join(".config/agent-worker/config.yaml")
    }

    pub fn state_dir(&self) -> PathBuf {
        self.home.join(".local/state/agent-worker")
    }

    pub fn workspaces_dir(&self) -> PathBuf {
        self.home.join(".local/share/agent-worker/workspaces")
    }

    /// `worker.log`, with its rotated parts.
    pub fn log(&self) -> String {
        let files = std::fs::read_dir(self.state_dir()).into_iter().flatten().flatten();
        let mut logs: Vec<_> = files
            .filter(|file| file.file_name().to_string_lossy().starts_with("worker.log"))
            .filter_map(|file| file.path().canonicalize().ok())
            .collect();
        logs.sort();
        logs.dedup();
        logs.iter().map(|file| read_file(file)).collect()
    }

    /// Any program, with this world's environment and nothing else.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.env).current_dir(&self.home);
        command
    }

    /// Starts `agent-worker` in the background.
    pub fn spawn(&self, args: &[&str]) -> Running {
        Running::start(self.command(env!("CARGO_BIN_EXE_agent-worker")).args(args))
    }

    /// Runs `agent-worker` to its end.
    #[track_caller]
    pub fn run(&self, args: &[&str]) -> Finished {
        self.spawn(args).wait()
    }

    #[track_caller]
    pub fn once(&self) -> Finished {
        self.run(&["once"])
    }

    /// Runs a command, whose words are split at spaces, with `--json`.
    #[track_caller]
    pub fn json(&self, command: &str) -> Value {
        self.run(&Vec::from_iter(command.split(' ').chain(["--json"]))).json()
    }

    /// The titles of the open alerts.
    pub fn alerts(&self) -> Vec<String> {
        let open = self.json("attention");
        let alerts = open.as_array().unwrap().iter().filter(|request| request["kind"] == "alert");
        alerts.map(|alert| alert["title"].as_str().unwrap().into()).collect()
    }

    /// Newest first.
    #[track_caller]
    pub fn runs(&self) -> Vec<Run> {
        serde_json::from_value(self.run(&["runs", "--json"]).exits(0).json()).unwrap()
    }

    #[track_caller]
    pub fn last_run(&self) -> Run {
        self.runs().into_iter().next().expect("there is no run")
    }

    /// Whatever was started in this world and still lives.
    pub fn processes(&self) -> Vec<nix::unistd::Pid> {
        processes_with(&format!("HOME={}", self.home.display()))
    }
}

impl std::ops::Deref for World {
    type Target = Org;

    fn deref(&self) -> &Org {
        &self.orgs[0]
    }
}

impl Drop for World {
    fn drop(&mut self) {
        for pid in self.processes() {
            let _ = kill(pid, Signal::SIGKILL);
        }
        if std::thread::panicking() {
            println!("world: {} (KEEP_WORLD=1 keeps it)", self.scratch.path().display());
            let results = self.model.requests().last().map(|request| request.tool_results());
            println!("tool results in the model's last request: {results:#?}");
        }
    }
}

fn merge(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            for (key, value) in over {
                match value {
                    Value::Null => drop(base.remove(&key)),
                    value => merge(base.entry(key).or_insert(Value::Null), value),
                }
            }
        }
        (base, over) => *base = over,
    }
}
