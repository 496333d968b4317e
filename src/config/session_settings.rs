//! The keys that tasks, jobs and agents share: what a session may use and spend.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use super::approval::{Approval, Mode};
use super::runners::Provider;
use super::sandbox::Sandbox;
use super::table::{Read, Table};
use super::yaml::Node;
use super::{Fixable, codex_support, paths, runners};
use crate::base::process::Vars;
use crate::base::text::{secret_values, secrets};

pub const ENGINES: [&str; 6] = ["memory", "interpretation", "epistemic", "action-gate", "goals", "curiosity"];
const PERMISSION_MODES: [&str; 7] =
    ["acceptEdits", "manual", "default", "dontAsk", "plan", "auto", "bypassPermissions"];

#[derive(Clone, Debug, PartialEq)]
pub struct SessionSettings {
    /// In order of preference. Never empty.
    pub runners: Vec<Provider>,
    pub model: Option<String>,
    /// The operator's `model`, where a card names its own. It still holds on the other runner.
    pub operator_model: Option<String>,
    pub permission_mode: &'static str,
    /// The session may change nothing, whatever else is allowed. It keeps the worker's own tools.
    pub read_only: bool,
    pub allowed_tools: Vec<String>,
    /// Shell lines that the worker itself allows, word for word.
    pub allowed_commands: Vec<String>,
    pub add_dirs: Vec<PathBuf>,
    pub mcp_servers: Vec<McpServer>,
    pub engines: Vec<&'static str>,
    pub approval: Approval,
    pub sandbox: Option<Sandbox>,
    pub max_turns: u32,
    pub max_cost_usd: Option<f64>,
    /// Input and output, without what was read from the cache.
    pub max_tokens: Option<u64>,
    pub timeout: Duration,
    pub stall_after: Duration,
}

/// One entry of the usual `mcpServers` map. `${VAR}` is expanded when a run starts.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct McpServer {
    pub name: String,
    pub transport: Option<String>,
    pub command: Option<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
    pub timeout_ms: Option<u64>,
    pub always_load: Option<bool>,
    /// Globs over the server's tool names. Without `allow`, only `allowed_tools` lets its tools run.
    pub allow: Vec<String>,
    pub deny: Vec<String>,
}

impl SessionSettings {
    pub fn read(table: &mut Table, default_timeout: Duration) -> Read<Self> {
        let file = table.file();
        let approval = Approval::read(table.table("approval")?)?;
        let permission_mode = table
            .choice("permission_mode", &PERMISSION_MODES.map(|mode| (mode, mode)))?
            .unwrap_or("acceptEdits");
        let settings = SessionSettings {
            runners: runners::read(table)?,
            model: table.text("model")?,
            operator_model: None,
            permission_mode,
            read_only: permission_mode == "plan",
            allowed_tools: table.list("allowed_tools")?,
            allowed_commands: Vec::new(),
            add_dirs: table.list("add_dirs")?.iter().map(|dir| paths::beside(file, dir)).collect(),
            mcp_servers: mcp_servers(&table.table("mcp_servers")?)?,
            engines: engines(table, approval.mode)?,
            approval,
            sandbox: Sandbox::read(table)?,
            max_turns: table.number("max_turns", 1..=100_000)?.unwrap_or(100),
            max_cost_usd: table.number("max_cost_usd", 0.0001..=1_000_000.0)?,
            max_tokens: table.number("max_tokens", 1..=1_000_000_000_000)?,
            timeout: table.duration("timeout")?.unwrap_or(default_timeout),
            stall_after: table.duration("stall_after")?.unwrap_or(Duration::from_secs(600)),
        };
        if settings.sandbox.is_some() && settings.permission_mode == "bypassPermissions" {
            let cause = "`bypassPermissions` lets the file tools reach past the sandbox";
            return Err(table.problem(
                "permission_mode",
                cause,
                "remove it, or write `sandbox: false` beside it",
            ));
        }
        if let Some(model) = &settings.model
            && runners::is_for_none(model, &settings.runners)
        {
            return Err(table.problem(
                "model",
                "it names a model of Claude's, and `runner` lists only `codex`",
                "name one of Codex's, move it to `codex.model` if your server has it, or add `claude` to `runner`",
            ));
        }
        if settings.runners.contains(&Provider::Codex)
            && let Some(found) = settings.unsupported_on_codex().into_iter().next()
        {
            return Err(table.problem(&found.key, found.cause, found.fix));
        }
        Ok(settings)
    }

    pub fn unsupported_on_codex(&self) -> Vec<codex_support::Unsupported> {
        codex_support::unsupported(&codex_support::Asked {
            approval: self.approval.mode,
            engines: &self.engines,
            permission_mode: self.permission_mode,
            allowed_tools: &self.allowed_tools,
            servers: self.mcp_servers.iter().map(|it| (it.name.as_str(), it.transport.as_deref())).collect(),
        })
    }

    /// `model`, if it is meant for this runner.
    pub fn model_on(&self, runner: Provider) -> Option<String> {
        let mut named = self.model.iter().chain(&self.operator_model);
        named.find(|model| runners::owner_of_model(model, &self.runners) == runner).cloned()
    }

    /// Whether the worker rules on each tool call before it runs.
    pub fn is_gated(&self) -> bool {
        self.read_only || self.approval.is_on()
    }

    /// Takes over the other's sandbox and approval, where they are stricter.
    pub fn tighten(&mut self, other: &SessionSettings) {
        if let Some(theirs) = &other.sandbox {
            self.sandbox = Some(self.sandbox.as_ref().map_or(theirs.clone(), |own| own.intersection(theirs)));
            if self.permission_mode == "bypassPermissions" {
                self.permission_mode = "acceptEdits";
            }
        }
        if other.approval.mode > self.approval.mode {
            self.approval = other.approval.clone();
            if self.approval.mode == Mode::Engine && !self.engines.contains(&"action-gate") {
                self.engines.push("action-gate");
            }
        }
    }
}

fn engines(table: &mut Table, mode: Mode) -> Read<Vec<&'static str>> {
    let mut names = table.list("engines")?;
    names.extend((mode == Mode::Engine).then(|| "action-gate".into()));
    let known = |name: &String| {
        let found = ENGINES.into_iter().find(|engine| crate::base::text::words::same(engine, name));
        let fix = format!("use {}", ENGINES.join(", "));
        found.ok_or_else(|| table.problem("engines", format!("there is no engine `{name}`"), fix))
    };
    names.iter().map(known).collect()
}

fn mcp_servers(servers: &Table) -> Read<Vec<McpServer>> {
    let present = servers.entries().iter().filter(|(_, node)| *node != Node::Null);
    present.map(|(name, node)| mcp_server(servers, name.trim(), node)).collect()
}

fn mcp_server(servers: &Table, name: &str, node: &Node) -> Read<McpServer> {
    if name.eq_ignore_ascii_case("worker")
        || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    {
        return Err(servers.problem(
            name,
            "a server cannot have this name",
            "use letters, digits, `-` and `_`, and not `worker`",
        ));
    }
    let mut table = Table::new(servers.file(), servers.place_of(name), node)?;
    let server = McpServer {
        name: name.to_string(),
        transport: table.text("type")?,
        command: table.text("command")?.map(|command| paths::text(&paths::expand(&command))),
        args: table.list("args")?.iter().map(|arg| paths::text(&paths::expand(arg))).collect(),
        env: text_map(&table.table("env")?)?,
        url: table.text("url")?,
        headers: text_map(&table.table("headers")?)?,
        timeout_ms: table.number("timeout", 1..=86_400_000)?,
        always_load: table.flag("alwaysLoad")?,
        allow: table.list("allow")?,
        deny: table.list("deny")?,
    };
    table.finish()?;
    if server.command.is_some() == server.url.is_some() {
        return Err(servers.problem(name, "a server needs `command` or `url`", "give exactly one of them"));
    }
    server.register_secrets(&Vars::default());
    Ok(server)
}

fn text_map(table: &Table) -> Read<BTreeMap<String, String>> {
    let mut map = BTreeMap::new();
    for (key, node) in table.entries() {
        match node {
            Node::Null => {}
            Node::Text(text) => drop(map.insert(key.trim().to_string(), text.clone())),
            _ => return Err(table.problem(key, "expected one value", "put quotes around it")),
        }
    }
    Ok(map)
}

impl McpServer {
    /// With each `${VAR}` filled in. The masker learns its secrets.
    pub fn expanded(&self, vars: &Vars) -> Result<McpServer, Fixable> {
        self.register_secrets(vars);
        let mut server = self.clone();
        let McpServer { command, args, env, url, headers, .. } = &mut server;
        let texts = match command {
            Some(command) => Vec::from_iter(args.iter_mut().chain([command]).chain(env.values_mut())),
            None => Vec::from_iter(url.iter_mut().chain(headers.values_mut())),
        };
        for text in texts {
            *text = expand(text, vars)?;
        }
        Ok(server)
    }

    /// Tells the masker about those in its variables, headers, address and arguments.
    pub fn register_secrets(&self, vars: &Vars) {
        let named = self.env.iter().chain(&self.headers).map(|(name, value)| (name.as_str(), value));
        let flags =
            self.args.iter().map(|flag| if flag.starts_with('-') && !flag.contains('=') { flag } else { "" });
        let arguments = std::iter::once("").chain(flags).zip(&self.args);
        for (name, typed) in named.chain(arguments).chain(self.url.iter().map(|url| ("", url))) {
            let Ok(value) = expand(typed, vars) else { continue };
            // An argument can be a header: `Authorization: Bearer …`.
            let (inner_name, inner) = value.split_once(": ").unwrap_or_default();
            let found = [(name, value.as_str()), (inner_name, inner)]
                .map(|(name, value)| secret_values::in_variable(name, value));
            found.iter().flatten().for_each(|secret| secrets::register(secret));
        }
    }
}

/// `${NAME}` and `${NAME:-default}`.
pub fn expand(mut text: &str, vars: &Vars) -> Result<String, Fixable> {
    let mut expanded = String::new();
    while let Some((before, (inside, after))) =
        text.split_once("${").and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
    {
        let (name, default) =
            inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
        let fix = "add it to the `env` file, or to the org's `env_file` if it is a Notion token or a webhook";
        let value = vars
            .get(name)
            .or(default)
            .ok_or_else(|| Fixable::new(format!("{name} is not set for this org"), fix))?;
        expanded.extend([before, value]);
        text = after;
    }
    Ok(expanded + text)
}

impl SessionSettings {
    /// Keeps those of its runners that are in `wanted`, in that order. It does nothing if there are none.
    pub fn narrow_runners(&mut self, wanted: &[Provider]) {
        let kept: Vec<_> = wanted.iter().copied().filter(|runner| self.runners.contains(runner)).collect();
        if kept.is_empty() {
            return;
        }
        for model in [&mut self.model, &mut self.operator_model] {
            model.take_if(|model| !kept.contains(&runners::owner_of_model(model, &self.runners)));
        }
        self.runners = kept;
    }
}
