//! The demo's scratch org, and what its scripted model answers.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};
use serde_json::{Value, json};

use crate::base::process::{Spawn, Vars};
use crate::model::Provider;
use crate::services::runner::claude::scripted_model::{Answer, Request};
use crate::services::runner::codex::scripted_model as codex;

pub struct Task {
    pub id: &'static str,
    title: &'static str,
    instruction: &'static str,
    /// The scripted session replaces `old` with `new` in `file`.
    file: &'static str,
    old: &'static str,
    pub new: &'static str,
    entry: &'static str,
    summary: &'static str,
}

pub const TASKS: [Task; 2] = [
    Task {
        id: "fix-greeting",
        title: "Fix the greeting",
        instruction: "`greet.sh` prints \"Helo\". Make it print \"Hello\".",
        file: "greet.sh",
        old: "Helo",
        new: "Hello",
        entry: "The typo was in the one `echo` of greet.sh. Nothing else prints the greeting.",
        summary: "greet.sh now says \"Hello\".",
    },
    Task {
        id: "document-usage",
        title: "Document the name argument",
        instruction: "`greet.sh` takes an optional name. Say so in the README, with an example.",
        file: "README.md",
        old: "Prints a greeting.\n",
        new: "Prints a greeting.\n\nTo greet someone by name, run `sh greet.sh NAME`.\n",
        entry: "The name is the first argument and defaults to \"world\". The README did not mention it.",
        summary: "The README now shows how to pass a name.",
    },
];

const SCHEMA: &str =
    "---\ntracker: ./tasks\nactivity_log: ./journal\n---\nThe demo's board is two folders.\n";
const REPOSITORY: [(&str, &str); 2] = [
    ("greet.sh", "#!/bin/sh\necho \"Helo, ${1:-world}!\"\n"),
    ("README.md", "# greeter\n\nPrints a greeting.\n"),
];
const CONFIG: &str = "\
constellation_root: agents
state_dir: state
workspaces_dir: workspaces
keep_awake: false
orgs:
  - name: demo
tasks:
  allowed_tools: [\"Bash(sh greet.sh:*)\"]
  max_turns: 20
  timeout: 10m
";

pub struct DemoOrg {
    pub folder: PathBuf,
}

impl DemoOrg {
    /// `vars` are git's. `runner_keys` go under the runner's name in the configuration.
    pub async fn create(
        folder: PathBuf,
        runner: Provider,
        runner_keys: &Value,
        vars: &Vars,
    ) -> anyhow::Result<DemoOrg> {
        let (org, name) = (DemoOrg { folder }, runner.name());
        write(&org.config_file(), &format!("{CONFIG}  runner: {name}\n{name}: {runner_keys}\n"))?;
        write(&org.layer().join("_schema.md"), SCHEMA)?;
        std::fs::create_dir_all(org.journal())?;
        for (task, priority) in TASKS.iter().zip(1..) {
            let Task { title, instruction, .. } = task;
            let front = format!("title: {title}\nstatus: Ready\nrepos: [greeter]\npriority: {priority}");
            write(&org.card(task), &format!("---\n{front}\n---\n{instruction}\n"))?;
        }

        let repository = org.folder.join("agents/demo/greeter");
        REPOSITORY.iter().try_for_each(|(name, text)| write(&repository.join(name), text))?;
        for args in [
            &["init", "-q"][..],
            &["config", "user.name", "demo"],
            &["config", "user.email", "demo@example.invalid"],
            &["add", "."],
            &["commit", "-q", "-m", "Add the greeter"],
        ] {
            let git = Spawn::new(&[&["git"], args].concat(), &repository, vars);
            let output = git.output(Duration::from_secs(60), 4096).await?;
            ensure!(output.succeeded(), "`{}` {}", git.display(), output.failure());
        }
        Ok(org)
    }

    pub fn config_file(&self) -> PathBuf {
        self.folder.join("config.yaml")
    }

    pub fn card(&self, task: &Task) -> PathBuf {
        self.layer().join(format!("tasks/{}.md", task.id))
    }

    pub fn journal(&self) -> PathBuf {
        self.layer().join("journal")
    }

    fn layer(&self) -> PathBuf {
        self.folder.join("agents/demo/agent-context")
    }
}

pub fn write(path: &Path, text: &str) -> anyhow::Result<()> {
    let folder = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    folder
        .and_then(|()| std::fs::write(path, text))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Reads the file, edits it, journals and reports.
pub fn scripted_answer(request: &Request) -> Answer {
    let conversation = request.conversation();
    let Some(task) = TASKS.iter().find(|task| conversation.contains(task.instruction)) else {
        return Answer::text("The demo's scripted model knows only the demo's two tasks.");
    };
    match request.turn() {
        0 => Answer::tool("Read", json!({"file_path": task.file})),
        1 => Answer::tool(
            "Edit",
            json!({"file_path": task.file, "old_string": task.old, "new_string": task.new}),
        ),
        2 => Answer::tool("mcp__worker__journal", json!({"title": task.title, "body": task.entry})),
        _ => Answer::text(task.summary),
    }
}

/// The first task alone, as Codex would do it.
pub fn scripted_codex_answer(request: &codex::Request) -> codex::Answer {
    let ([task, ..], [(_, before), ..]) = (&TASKS, REPOSITORY);
    match request.calls() {
        0 => codex::Answer::write(task.file, &before.replace(task.old, task.new)),
        1 => codex::Answer::function("journal", &json!({"title": task.title, "body": task.entry})),
        _ => codex::Answer::text(task.summary),
    }
}
