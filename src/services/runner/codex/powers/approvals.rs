//! One session's powers: how Codex is started, and the answer to each of its approval requests.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::files::{Folders, Permission, Rules, resolve};
use super::sandbox::Confinement;
use super::worker_tools::GatedTools;
use super::{servers, thread};
use crate::base::blocking;
use crate::base::mcp::{Gating, Tools};
use crate::base::process::Spawn;
use crate::base::sort;
use crate::base::text::secrets;
use crate::config::paths;
use crate::model::Denial;
use crate::services::runner::Launch;
use crate::services::runner::claude::transcript::claude_folder;
use crate::services::runner::gate::{Call, Effect, Gatekeeper, Ruling};

pub struct Powers {
    rules: Arc<Rules>,
    sandbox: Option<Confinement>,
    thread: Value,
    tools: Arc<GatedTools>,
    /// The changes of each patch under way, by item. Its approval request does not repeat them.
    patches: Mutex<HashMap<String, Value>>,
}

pub struct Answer {
    pub result: Value,
    pub denial: Option<Denial>,
    /// The approval gate's words for the model. Codex passes on no reason with a refusal.
    pub reason: Option<String>,
}

struct Refusal {
    denial: Denial,
    reason: Option<String>,
}

impl Powers {
    /// `home` is `CODEX_HOME`.
    pub fn new(
        launch: &Launch,
        tools: Arc<dyn Tools>,
        gate: Option<Arc<dyn Gatekeeper>>,
        home: &Path,
        network: bool,
    ) -> Result<Powers> {
        // A task in several repositories takes over settings from each, which no single file showed.
        if let Some(found) = launch.settings.unsupported_on_codex().first() {
            bail!("{}: {}; {}", found.key, found.cause, found.fix);
        }
        let real = |list: &[PathBuf]| Vec::from_iter(list.iter().map(|path| paths::real(path)));
        let logins = [
            home.into(),
            home.join("auth.json"),
            claude_folder(&launch.vars),
            paths::home().join(".claude.json"),
        ];
        let folders = Folders {
            cwd: paths::real(&launch.cwd),
            working: real(&launch.working_folders()),
            skills: real(&[launch.org.layer.join("skills"), launch.folder.live().join("plugin")]),
            hidden: [real(&launch.org.hidden), real(&logins)].concat(),
            protected: launch.protected_folders(),
        };
        let sandbox = launch.settings.sandbox.as_ref();
        let sandbox =
            sandbox.map(|own| Confinement::new(launch, own, &folders, home, network)).transpose()?;
        let rules = Arc::new(Rules::new(launch.settings.clone(), folders));
        let servers = servers::entries(launch, &rules)?;
        let thread = thread::settings(servers, sandbox.as_ref());
        let tools = Arc::new(GatedTools { tools, gate, denials: Mutex::default() });
        Ok(Powers { rules, sandbox, thread, tools, patches: Mutex::default() })
    }

    /// `CODEX_HOME` must exist.
    pub fn confine(&self, spawn: Spawn) -> Result<Spawn> {
        match &self.sandbox {
            Some(sandbox) => sandbox.wrap(&spawn),
            None => Ok(spawn),
        }
    }

    /// Completes the parameters that start or resume a thread.
    pub fn apply(&self, params: &mut Value) {
        thread::merge(params, &self.thread);
    }

    pub fn instructions(&self) -> String {
        thread::instructions(self.sandbox.as_ref())
    }

    pub fn tools(&self) -> Arc<dyn Tools> {
        self.tools.clone()
    }

    /// Those of the worker's own tools, since the last call.
    pub fn take_denials(&self) -> Vec<Denial> {
        std::mem::take(&mut self.tools.denials.lock())
    }

    /// Takes each notification, in order.
    pub fn observe(&self, method: &str, params: &Value) {
        let item = &params["item"];
        match (method, item["id"].as_str().filter(|_| item["type"] == "fileChange")) {
            ("item/started", Some(id)) => {
                drop(self.patches.lock().insert(id.into(), item["changes"].clone()))
            }
            ("item/completed", Some(id)) => drop(self.patches.lock().remove(id)),
            _ => {}
        }
    }

    /// `None` for a request that asks for no approval. It may wait for a person.
    pub async fn answer(&self, method: &str, params: &Value) -> Option<Answer> {
        let (key, outcome) = match method {
            "item/commandExecution/requestApproval" => ("decision", self.command(params).await),
            "item/fileChange/requestApproval" => ("decision", self.patch(params).await),
            "mcpServer/elicitation/request" if params["_meta"]["codex_approval_kind"] == "mcp_tool_call" => {
                ("action", self.server_tool(params).await)
            }
            // A server's own question, which nobody is there to answer.
            "mcpServer/elicitation/request" => {
                return Some(Answer { result: json!({"action": "decline"}), denial: None, reason: None });
            }
            _ => return None,
        };
        Some(match outcome {
            Ok(()) if key == "action" => {
                Answer { result: json!({key: "accept", "content": {}}), denial: None, reason: None }
            }
            Ok(()) => Answer { result: json!({key: "accept"}), denial: None, reason: None },
            Err(refusal) => Answer {
                result: json!({key: "decline"}),
                denial: Some(refusal.denial),
                reason: refusal.reason,
            },
        })
    }

    async fn command(&self, params: &Value) -> Result<(), Box<Refusal>> {
        let line = shell_line(params["command"].as_str().unwrap_or_default());
        let cwd = resolve(&self.rules.folders.cwd, params["cwd"].as_str().unwrap_or_default());
        let mut input = json!({"command": line});
        if cwd != self.rules.folders.cwd {
            input["folder"] = paths::text(&cwd).into();
        }
        let is_ordinary = !line.is_empty()
            && params["kind"].as_str().is_none_or(|kind| kind == "command")
            && params["networkApprovalContext"].is_null()
            && params["additionalPermissions"].is_null();
        let (rules, asked, folder) = (self.rules.clone(), line.clone(), cwd.clone());
        let permission = blocking::try_run(move || rules.command(&asked, &folder)).await;
        let permission = permission.ok().filter(|_| is_ordinary).unwrap_or(Permission::Forbidden);
        self.decide(Call::new("Bash", input, Effect::Shell(line)), permission).await.map_err(|mut refusal| {
            refusal.denial.folders.extend((!self.rules.is_working(&cwd)).then(|| paths::text(&cwd)));
            refusal
        })
    }

    /// A patch is applied whole, so each of its files must pass.
    async fn patch(&self, params: &Value) -> Result<(), Box<Refusal>> {
        let changes = params["itemId"].as_str().and_then(|id| self.patches.lock().get(id).cloned());
        let mut edits = Vec::new();
        for change in changes.iter().filter_map(Value::as_array).flatten() {
            for name in [&change["path"], &change["kind"]["move_path"]].into_iter().filter_map(Value::as_str)
            {
                let path = resolve(&self.rules.folders.cwd, name);
                let input =
                    json!({"file_path": name, "change": change["kind"]["type"], "diff": change["diff"]});
                edits.push((self.rules.edit(&path), Call::new("Edit", input, Effect::Edit(path))));
            }
        }
        if edits.is_empty() {
            return Err(Box::new(Refusal { denial: Denial::of("Edit", &Value::Null), reason: None }));
        }
        // Nobody is asked about one file of a patch that another file rules out.
        sort::by_key(&mut edits, |(permission, _)| std::cmp::Reverse(*permission));
        for (permission, call) in edits {
            self.decide(call, permission).await?;
        }
        Ok(())
    }

    async fn server_tool(&self, params: &Value) -> Result<(), Box<Refusal>> {
        let (server, meta) = (params["serverName"].as_str().unwrap_or_default(), &params["_meta"]);
        // The gate sees these when they are called.
        if server == "worker" {
            return Ok(());
        }
        let tool = meta["tool_name"].as_str().unwrap_or_default();
        let gating =
            if meta["tool_annotations"]["readOnlyHint"] == true { Gating::Free } else { Gating::Ask };
        let call = Call::new(
            &servers::tool_name(server, tool),
            meta["tool_params"].clone(),
            Effect::Declared(gating),
        );
        self.decide(call, self.rules.server_tool(server, tool)).await
    }

    async fn decide(&self, call: Call, permission: Permission) -> Result<(), Box<Refusal>> {
        let (tool, input) = (call.tool.clone(), call.input.clone());
        let ruling = match self.tools.gate.as_ref().filter(|_| permission != Permission::Forbidden) {
            Some(gate) => gate.rule(call).await,
            None => Ruling::Pass,
        };
        let reason = match ruling {
            Ruling::Allow => return Ok(()),
            Ruling::Pass if permission == Permission::Allowed => return Ok(()),
            Ruling::Pass => None,
            Ruling::Deny(reason) => Some(secrets::mask(&reason)),
        };
        Err(Box::new(Refusal { denial: Denial::of(&tool, &input), reason }))
    }
}

/// The line that the model wrote, without the shell that Codex puts around it.
fn shell_line(command: &str) -> String {
    match shlex::split(command).as_deref() {
        Some([shell, flag, line]) if ["-c", "-lc"].contains(&flag.as_str()) => {
            match shell.rsplit('/').next().unwrap_or_default() {
                "bash" | "zsh" => line.clone(),
                // These read `&>` as the end of a command.
                "sh" | "dash" if !line.contains("&>") => line.clone(),
                _ => command.into(),
            }
        }
        _ => command.into(),
    }
}
