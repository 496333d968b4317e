//! `config.yaml`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::Duration;

use super::budget::Budget;
use super::codex::CodexSettings;
use super::credentials::{self, Credentials};
use super::dashboard::DashboardSettings;
use super::disk::DiskSettings;
use super::notify::NotifySettings;
use super::org::{LAYER, orgs};
use super::postgres::PostgresSettings;
use super::runners::{Provider, distinct};
use super::table::{Read, Table};
use super::telegram::{BotToken, TelegramSettings};
use super::values::{MOST_SESSIONS, base_url, program, timezone};
use super::{
    FILE_LIMIT, LinearSettings, NotionSettings, Org, Problem, copied_secrets, environment, paths, yaml,
};
use crate::base::clock::Tz;
use crate::base::process::Vars;
use crate::base::text::{file, secret_values, secrets};

#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    pub file: PathBuf,
    pub root: PathBuf,
    /// Never empty.
    pub orgs: Vec<Org>,
    pub poll: Duration,
    pub max_sessions: usize,
    pub keep_awake: bool,
    pub jobs_dir: Option<PathBuf>,
    pub agents_dir: Option<PathBuf>,
    pub state_dir: PathBuf,
    pub workspaces_dir: PathBuf,
    pub disk: DiskSettings,
    pub timezone: Tz,
    /// An outside program for recall and mirror.
    pub agent_ctx_bin: Option<Vec<String>>,
    pub claude_bin: Vec<String>,
    pub claude_base_url: Option<String>,
    pub allow_overage: bool,
    pub codex: CodexSettings,
    pub notify: Option<NotifySettings>,
    pub budget: Budget,
    pub dashboard: Option<DashboardSettings>,
    pub telegram: Option<TelegramSettings>,
    pub notion: NotionSettings,
    pub linear: LinearSettings,
    pub postgres: PostgresSettings,
    /// The variables of the `env` file, overridden by those of the process.
    pub vars: Vars,
    pub credentials: Credentials,
    /// The names of those `vars` that hold a credential of the worker's, named in the configuration or not.
    pub withheld: BTreeSet<String>,
    pub warnings: Vec<Problem>,
}

impl Config {
    pub fn load(file: &Path) -> Read<Config> {
        // Later loads are the daemon's, which must not wait for the disk, and whose runs read these files again.
        static FIRST_LOAD: Once = Once::new();
        let text = read(file)?;
        secret_values::in_urls(&text).iter().for_each(|secret| secrets::register(secret));
        let config = Config::parse(file, &text)?.with_variables()?;
        FIRST_LOAD.call_once(|| copied_secrets::register_all(&config.orgs, &config.workspaces_dir));
        Ok(config)
    }

    /// Adds those of the `env` file and of the process.
    pub fn with_variables(self) -> Read<Config> {
        let mut config = self;
        if config.env_file().is_file() {
            let (vars, warning) = environment::read_file(&config.env_file())?;
            vars.register_secrets();
            config.vars = vars;
            config.warnings.extend(warning);
        }
        let of_file = config.vars.clone();
        for (name, value) in Vars::of_process().0 {
            if !value.is_empty() || !config.vars.0.contains_key(&name) {
                config.vars.0.insert(name, value);
            }
        }
        config.vars.register_secrets();
        config.find_trackers();
        config.find_credentials(&of_file);
        Ok(config)
    }

    /// Also registers the secrets of every org. `of_file` are the variables of the `env` file.
    fn find_credentials(&mut self, of_file: &Vars) {
        let mut known = Credentials::load(&self.state_dir);
        // A faulty `env_file` is reported when its org needs it.
        let of_orgs: Vec<_> = self.orgs.iter().map(|org| self.org_vars(org).unwrap_or_default()).collect();
        for vars in of_orgs.iter().chain([of_file, &self.vars]) {
            self.secret_names().iter().filter_map(|name| vars.get(name)).for_each(|value| known.add(value));
        }
        for (name, value) in of_file.0.iter().chain(&self.vars.0) {
            let is_webhook = of_file.get(name).is_some() && secret_values::is_webhook(name, value);
            if is_webhook || known.has(value) || credentials::is_notion_token(name, value) {
                secret_values::with_parts(value).iter().for_each(|part| secrets::register(part));
                self.withheld.insert(name.clone());
            }
        }
        self.credentials = known;
        if let Some(Ok(token)) = self.telegram.as_ref().map(|settings| self.telegram_token(settings)) {
            secrets::register(&token.secret);
            // Such as a URL for `curl`.
            let holders = self
                .vars
                .0
                .iter()
                .filter(|(_, value)| value.contains(&format!("{}:{}", token.bot, token.secret)));
            self.withheld.extend(holders.map(|(name, _)| name.clone()));
        }
        for (org, own) in self.orgs.iter().zip(of_orgs) {
            let all = org.repos.iter().map(|(_, settings)| settings).chain([&org.tasks]);
            let servers: Vec<_> = all.flat_map(|settings| &settings.session.mcp_servers).collect();
            if !servers.is_empty() {
                let vars = self.vars_with(own);
                servers.iter().for_each(|server| server.register_secrets(&vars));
            }
        }
    }

    /// Reads no other key, so that a worker can be found and stopped after a bad edit.
    pub fn state_dir_in(file: &Path) -> Read<PathBuf> {
        state_dir(&mut Table::new(file, "", &yaml::parse(file, &read(file)?, 1)?)?)
    }

    /// The settings alone, with no variables.
    pub fn parse(file: &Path, text: &str) -> Read<Config> {
        let node = yaml::parse(file, text, 1)?;
        let mut top = Table::new(file, "", &node)?;
        let root =
            top.path("constellation_root")?.ok_or_else(|| top.missing("constellation_root", "~/agents"))?;
        let mut claude = top.table("claude")?;
        let state_dir = state_dir(&mut top)?;
        let mut config = Config {
            file: file.to_path_buf(),
            orgs: orgs(&mut top, &root)?,
            root,
            poll: Duration::from_secs_f64(top.number("poll_seconds", 0.01..=86_400.0)?.unwrap_or(30.0)),
            agents_dir: top.path("agents_dir")?,
            max_sessions: top.number("max_sessions", 1..=MOST_SESSIONS)?.unwrap_or(1),
            keep_awake: top.flag("keep_awake")?.unwrap_or(true),
            jobs_dir: top.path("jobs_dir")?,
            codex: CodexSettings::read(top.table("codex")?, &state_dir)?,
            state_dir,
            workspaces_dir: top
                .path("workspaces_dir")?
                .unwrap_or_else(|| paths::xdg("XDG_DATA_HOME", ".local/share").join("workspaces")),
            disk: DiskSettings::read(top.table("disk")?)?,
            timezone: timezone(&mut top)?.unwrap_or_else(host_timezone),
            agent_ctx_bin: program(&mut top, "agent_ctx_bin")?,
            claude_bin: program(&mut claude, "bin")?.unwrap_or_else(|| vec!["claude".into()]),
            claude_base_url: base_url(&mut claude)?,
            budget: Budget::read(&mut top)?,
            notify: NotifySettings::read(&mut top)?,
            dashboard: DashboardSettings::read(&mut top)?,
            telegram: TelegramSettings::read(&mut top)?,
            allow_overage: claude.flag("allow_overage")?.unwrap_or(false),
            notion: NotionSettings::read(top.table("notion")?)?,
            linear: LinearSettings::read(top.table("linear")?)?,
            postgres: PostgresSettings::read(top.table("postgres")?)?,
            vars: Vars::default(),
            credentials: Credentials::default(),
            withheld: BTreeSet::new(),
            warnings: Vec::new(),
        };
        [claude, top].into_iter().try_for_each(Table::finish)?;
        config.orgs =
            config.orgs.iter().map(|org| Org { hidden: config.hidden_from(org), ..org.clone() }).collect();
        Ok(config)
    }

    fn hidden_from(&self, org: &Org) -> Vec<PathBuf> {
        let others = self.orgs.iter().filter(|other| other.name != org.name);
        let folders =
            others.flat_map(|other| [self.root.join(&other.name), self.workspaces_dir.join(&other.name)]);
        folders.chain(self.own_files()).collect()
    }

    pub fn env_file(&self) -> PathBuf {
        self.file.with_file_name("env")
    }

    /// The worker's own files, which no session may read.
    pub fn own_files(&self) -> Vec<PathBuf> {
        let env_files = self.orgs.iter().filter_map(|org| org.env_file.clone());
        let codex_home = Some(self.codex.home.clone()).filter(|home| !home.starts_with(&self.state_dir));
        env_files
            .chain([self.file.clone(), self.env_file(), self.state_dir.clone()])
            .chain(codex_home)
            .collect()
    }

    pub fn org(&self, name: &str) -> Read<&Org> {
        self.orgs.iter().find(|org| org.name.eq_ignore_ascii_case(name.trim())).ok_or_else(|| {
            let fix = format!("use one of {}", self.org_names());
            Problem::new(&self.file, "orgs", format!("there is no org `{name}`"), fix)
        })
    }

    /// The org named as `ORG` or `ORG/agent-context`, else by `AGENT_WORKER_ORG`, else the only one.
    pub fn chosen_org(&self, named: Option<&str>) -> Read<&Org> {
        match (named.or(self.vars.get("AGENT_WORKER_ORG")), &self.orgs[..]) {
            (Some(name), _) => {
                let name = name.trim().trim_end_matches('/');
                let with_layer = name.split_once('/').filter(|(_, rest)| rest.eq_ignore_ascii_case(LAYER));
                self.org(with_layer.map_or(name, |(org, _)| org))
            }
            (None, [only]) => Ok(only),
            (None, _) => {
                let fix =
                    format!("name one of {}, with `--org` if the command has that flag", self.org_names());
                Err(Problem::new(&self.file, "orgs", "there are several orgs", fix))
            }
        }
    }

    /// The variables of the org's `env_file`.
    pub fn org_vars(&self, org: &Org) -> Read<Vars> {
        let vars = org.env_file.as_deref().map(environment::read_file).transpose()?.unwrap_or_default().0;
        vars.register_secrets();
        let is_own = |(name, value): &(&String, &String)| {
            org.token_names().any(|token| token == *name) || self.credentials.has(value)
        };
        vars.0.iter().filter(is_own).for_each(|(_, value)| secrets::register(value));
        Ok(vars)
    }

    /// Does nothing if the org has no token.
    pub fn add_board_token(&self, org: &Org, vars: &mut Vars) {
        let name = org.board_token_env();
        self.token(org, "", name, "").into_iter().for_each(|token| vars.set(name, token));
    }

    pub fn linear_token(&self, org: &Org) -> Read<String> {
        self.token(org, "linear_token_env", &org.linear_token_env, "a Linear API key")
    }

    pub fn notion_token(&self, org: &Org) -> Read<String> {
        self.token(org, "notion_token_env", &org.notion_token_env, "the integration's token")
    }

    /// Does nothing if the org has no forge, or no token for it.
    pub fn add_forge_token(&self, org: &Org, vars: &mut Vars) {
        if let (Some(forge), Ok(Some(token))) = (&org.forge, self.forge_token(org)) {
            vars.set(&forge.token_env, token);
        }
    }

    /// `None` if the org has no forge.
    pub fn forge_token(&self, org: &Org) -> Read<Option<String>> {
        let name = org.forge.as_ref().map(|forge| &forge.token_env);
        name.map(|name| self.token(org, "forge.token_env", name, "the forge's token")).transpose()
    }

    fn token(&self, org: &Org, key: &str, name: &str, what: &str) -> Read<String> {
        let own = self.org_vars(org)?;
        let unset = || self.unset(&format!("orgs.{}.{key}", org.name), name, what);
        own.get(name).or(self.vars.get(name)).map(String::from).ok_or_else(unset)
    }

    pub fn postgres_url(&self) -> Read<&str> {
        let name = &self.postgres.url_env;
        self.vars.get(name).ok_or_else(|| self.unset("postgres.url_env", name, "a postgres:// URL"))
    }

    pub fn telegram_token(&self, settings: &TelegramSettings) -> Read<BotToken> {
        let (key, name) = ("telegram.token_env", &settings.token_env);
        let value = self.vars.get(name).ok_or_else(|| self.unset(key, name, "the bot's token"))?;
        let fix = "copy all of it from @BotFather: digits, a colon, and then letters and digits";
        BotToken::parse(value)
            .ok_or_else(|| Problem::new(&self.file, key, format!("{name} is not a bot's token"), fix))
    }

    fn unset(&self, key: &str, variable: &str, value: &str) -> Problem {
        let fix = format!("put `{variable}=<{value}>` in {}, or export it", self.env_file().display());
        Problem::new(&self.file, key, format!("{variable} is not set"), fix)
    }

    fn org_names(&self) -> String {
        self.orgs.iter().map(|org| org.name.as_str()).collect::<Vec<_>>().join(", ")
    }

    /// What a child that works for `org` inherits. No token is in it.
    pub fn child_vars(&self, org: &Org) -> Read<Vars> {
        let mut vars = self.vars_with(self.org_vars(org)?);
        vars.set("AGENT_WORKER_ORG", &org.name);
        Ok(vars)
    }

    /// What any child inherits, with `more` overriding it.
    pub fn vars_with(&self, more: Vars) -> Vars {
        let mut vars = self.vars.clone();
        vars.0.retain(|name, _| !self.withheld.contains(name));
        vars.0.extend(more.0.into_iter().filter(|(_, value)| !self.credentials.has(value)));
        let secret_names = self.secret_names();
        vars.0.retain(|name, _| !environment::is_withheld(name) && !secret_names.contains(&name.as_str()));
        if self.may_use_codex() {
            vars.0.remove(environment::CODEX_LOGIN_TOKEN);
        }
        vars.set("AGENT_WORKER_CONFIG", paths::text(&self.file));
        vars
    }

    /// The variables that hold the worker's own secrets.
    pub fn secret_names(&self) -> Vec<&str> {
        let webhook = self.notify.as_ref().and_then(|notify| notify.webhook_env.as_deref());
        self.orgs
            .iter()
            .flat_map(Org::token_names)
            .chain(webhook)
            .chain(self.telegram.as_ref().map(|telegram| telegram.token_env.as_str()))
            .chain(self.codex.key_env())
            .chain([self.postgres.url_env.as_str()])
            .collect()
    }
}

fn state_dir(top: &mut Table) -> Read<PathBuf> {
    Ok(top.path("state_dir")?.unwrap_or_else(|| paths::xdg("XDG_STATE_HOME", ".local/state")))
}

fn host_timezone() -> Tz {
    let named = std::env::var("TZ").ok().and_then(|value| Tz::of_variable(&value));
    named.or_else(|| Tz::named(&iana_time_zone::get_timezone().ok()?)).unwrap_or(Tz::UTC)
}

fn read(file: &Path) -> Read<String> {
    let fix = "run `agent-worker init`, or name your file with --config";
    file::read_text(file, FILE_LIMIT).map_err(|error| Problem::unreadable(file, &error, fix))
}

impl Config {
    /// Those that any task may use. Jobs and agents name their own.
    pub fn runners(&self) -> Vec<Provider> {
        distinct(self.orgs.iter().flat_map(Org::runners))
    }

    /// A job or an agent may name it too, but cannot run on it without a server or a login in its home.
    fn may_use_codex(&self) -> bool {
        self.runners().contains(&Provider::Codex) || self.codex.server.is_some() || self.codex.home.is_dir()
    }

    /// The argv that starts its CLI.
    pub fn bin_of(&self, runner: Provider) -> &[String] {
        match runner {
            Provider::Claude => &self.claude_bin,
            Provider::Codex => &self.codex.bin,
        }
    }

    pub fn allows_overage(&self, runner: Provider) -> bool {
        match runner {
            Provider::Claude => self.allow_overage,
            Provider::Codex => self.codex.allow_overage,
        }
    }

    /// Starts a sentence on what the operator's pause or a budget holds.
    pub fn all_work(&self) -> String {
        let titles: Vec<_> = self.runners().into_iter().map(Provider::title).collect();
        format!("{} work", titles.join(" and "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(more: &str) -> Read<Config> {
        Config::parse(Path::new("/etc/aw/config.yaml"), &format!("constellation_root: agents\n{more}"))
    }

    #[test]
    fn the_example_loads() {
        let config =
            Config::parse(Path::new("/c/config.yaml"), include_str!("../../config.example.yaml")).unwrap();
        assert_eq!(config.orgs[0].name, "acme");
    }

    #[test]
    fn overrides_apply_per_org_and_per_repository() {
        let config = parse(
            "tasks: {model: opus, max_turns: 5, allowed_tools: [A, B]}\n\
             orgs: [{name: acme, tasks: {allowed_tools: [C]}, repos: {site: {model: null, Timeout: 10M}}}]",
        )
        .unwrap();
        let (org, site) =
            (&config.orgs[0].tasks_in("other").session, &config.orgs[0].tasks_in("Site").session);
        assert_eq!(
            (org.model.as_deref(), org.max_turns, &org.allowed_tools[..]),
            (Some("opus"), 5, &["C".to_string()][..])
        );
        assert_eq!(
            (site.model.as_deref(), site.max_turns, site.timeout),
            (None, 5, Duration::from_secs(600))
        );
        assert_eq!(config.root, Path::new("/etc/aw/agents"));
    }

    #[test]
    fn mistakes_name_the_key_and_the_fix() {
        for (yaml, expected) in [
            (
                "orgs: [{name: a}]\ntasks: {max_turn: 3}",
                "tasks.max_turn: unknown key; did you mean `max_turns`?",
            ),
            (
                "orgs: [{name: a, repos: {s: {timeout: 90}}}]",
                "orgs[0].repos.s.timeout: `90` is not valid; write a duration",
            ),
            ("orgs: [{name: a}]\ntasks: {setup: npm ci}", "write `[npm, ci]`"),
            ("orgs: [{name: ../a}]", "orgs[0].name"),
            ("orgs: [{name: a}, {name: A}]", "two orgs"),
            ("ogrs: [{name: a}]", "ogrs: unknown key; did you mean `orgs`?"),
            ("orgs: [{name: a}]\ntasks: {copy: [../x]}", "outside the checkout"),
        ] {
            let message = parse(yaml).unwrap_err().to_string();
            assert!(message.starts_with("/etc/aw/config.yaml: ") && message.contains(expected), "{message}");
        }
    }

    #[test]
    fn a_pasted_token_is_not_echoed() {
        let message = parse("orgs: [{name: a, notion_token_env: ntn_123abc}]").unwrap_err().to_string();
        assert!(!message.contains("123abc"), "{message}");
    }

    #[test]
    fn children_get_no_key_and_no_token() {
        let mut config = parse("orgs: [{name: a}, {name: b, notion_token_env: B_TOKEN}]").unwrap();
        for name in [
            "PATH",
            "ANTHROPIC_API_KEY",
            "CLAUDE_CODE_USE_VERTEX",
            "CLAUDE_CODE_OAUTH_TOKEN",
            "NOTION_TOKEN",
            "B_TOKEN",
            "NOTIFY_SOCKET",
        ] {
            config.vars.set(name, "x");
        }
        let vars = config.child_vars(&config.orgs[0]).unwrap();
        assert_eq!(vars.0.keys().collect::<Vec<_>>(), ["AGENT_WORKER_CONFIG", "AGENT_WORKER_ORG", "PATH"]);
    }
}
