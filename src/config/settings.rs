//! `config.yaml`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use chrono_tz::Tz;

use super::budget::Budget;
use super::dashboard::DashboardSettings;
use super::disk::DiskSettings;
use super::environment::{self, Vars};
use super::notify::NotifySettings;
use super::postgres::PostgresSettings;
use super::table::{Read, Table};
use super::task_settings::TaskSettings;
use super::yaml::{self, Node};
use super::{FILE_LIMIT, Problem, paths};
use crate::text::{file, secrets, words};

const SCHEMA: &str = "_schema.md";
pub const MOST_SESSIONS: usize = 256;
const LAYER: &str = "agent-context";

#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    pub file: PathBuf,
    pub root: PathBuf,
    /// Never empty.
    pub orgs: Vec<Org>,
    pub poll: Duration,
    pub max_sessions: usize,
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
    pub notify: Option<NotifySettings>,
    pub budget: Budget,
    pub dashboard: Option<DashboardSettings>,
    pub notion: NotionSettings,
    pub postgres: PostgresSettings,
    /// The process's variables over those of the `env` file.
    pub vars: Vars,
    pub warnings: Vec<Problem>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct NotionSettings {
    /// Without `/v1` or a trailing slash.
    pub base_url: String,
    pub requests_per_minute: u32,
    pub settle: Duration,
    /// How long a comment may take to show.
    pub claim_wait: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Org {
    pub name: String,
    pub notion_token_env: String,
    pub env_file: Option<PathBuf>,
    /// Where its checkouts may be: `<root>/<org>`, and for a single org the root too.
    pub folders: Vec<PathBuf>,
    pub layer: PathBuf,
    pub max_sessions: Option<usize>,
    /// Holds beside the worker's own.
    pub budget: Budget,
    pub tasks: TaskSettings,
    pub repos: Vec<(String, TaskSettings)>,
}

impl Org {
    pub fn schema_file(&self) -> PathBuf {
        self.layer.join(SCHEMA)
    }

    /// Where the schema is, or would be once the layer is cloned.
    pub fn possible_schema_files(&self) -> impl Iterator<Item = PathBuf> {
        self.folders.iter().map(|folder| folder.join(LAYER).join(SCHEMA))
    }

    pub fn tasks_in(&self, repo: &str) -> &TaskSettings {
        let named = self.repos.iter().find(|(name, _)| name.eq_ignore_ascii_case(repo));
        named.map_or(&self.tasks, |(_, settings)| settings)
    }
}

impl Config {
    pub fn load(file: &Path) -> Read<Config> {
        let fix = "run `agent-worker init`, or name your file with --config";
        let text =
            file::read_text(file, FILE_LIMIT).map_err(|error| Problem::unreadable(file, &error, fix))?;
        Config::parse(file, &text)?.with_variables()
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
        for (name, value) in Vars::of_process().0 {
            if !value.is_empty() || !config.vars.0.contains_key(&name) {
                config.vars.0.insert(name, value);
            }
        }
        config.vars.register_secrets();
        config.secret_names().iter().filter_map(|name| config.vars.get(name)).for_each(secrets::register);
        Ok(config)
    }

    /// Reads no other key, so that a worker can be found and stopped after a bad edit.
    pub fn state_dir_in(file: &Path) -> Read<PathBuf> {
        let fix = "run `agent-worker init`, or name your file with --config";
        let text =
            file::read_text(file, FILE_LIMIT).map_err(|error| Problem::unreadable(file, &error, fix))?;
        state_dir(&mut Table::new(file, "", &yaml::parse(file, &text, 1)?)?)
    }

    /// The settings alone, with no variables.
    pub fn parse(file: &Path, text: &str) -> Read<Config> {
        let node = yaml::parse(file, text, 1)?;
        let mut top = Table::new(file, "", &node)?;
        let root =
            top.path("constellation_root")?.ok_or_else(|| top.missing("constellation_root", "~/agents"))?;
        let mut claude = top.table("claude")?;
        let mut notion = top.table("notion")?;
        let config = Config {
            file: file.to_path_buf(),
            orgs: orgs(&mut top, &root)?,
            root,
            poll: Duration::from_secs_f64(top.number("poll_seconds", 0.01..=86_400.0)?.unwrap_or(30.0)),
            agents_dir: top.path("agents_dir")?,
            max_sessions: top.number("max_sessions", 1..=MOST_SESSIONS)?.unwrap_or(1),
            jobs_dir: top.path("jobs_dir")?,
            state_dir: state_dir(&mut top)?,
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
            allow_overage: claude.flag("allow_overage")?.unwrap_or(false),
            notion: NotionSettings {
                base_url: base_url(&mut notion)?
                    .map_or("https://api.notion.com".into(), |url| url.trim_end_matches("/v1").into()),
                requests_per_minute: notion.number("requests_per_minute", 1..=10_000_000)?.unwrap_or(150),
                settle: notion.delay("settle")?.unwrap_or(Duration::from_secs(45)),
                claim_wait: claim_wait(&mut notion)?,
            },
            postgres: PostgresSettings::read(top.table("postgres")?)?,
            vars: Vars::default(),
            warnings: Vec::new(),
        };
        [claude, notion, top].into_iter().try_for_each(Table::finish)?;
        Ok(config)
    }

    pub fn env_file(&self) -> PathBuf {
        self.file.with_file_name("env")
    }

    /// What belongs to the worker, and is no session's business.
    pub fn own_files(&self) -> Vec<PathBuf> {
        let env_files = self.orgs.iter().filter_map(|org| org.env_file.clone());
        env_files.chain([self.file.clone(), self.env_file(), self.state_dir.clone()]).collect()
    }

    pub fn org(&self, name: &str) -> Read<&Org> {
        self.orgs.iter().find(|org| org.name.eq_ignore_ascii_case(name.trim())).ok_or_else(|| {
            let names: Vec<_> = self.orgs.iter().map(|org| org.name.as_str()).collect();
            Problem::new(
                &self.file,
                "orgs",
                format!("there is no org `{name}`"),
                format!("use one of {}", names.join(", ")),
            )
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
            (None, several) => {
                let names: Vec<_> = several.iter().map(|org| org.name.as_str()).collect();
                let fix = format!("name one of {} after the command", names.join(", "));
                Err(Problem::new(&self.file, "orgs", "there are several orgs", fix))
            }
        }
    }

    /// The variables of the org's `env_file`.
    pub fn org_vars(&self, org: &Org) -> Read<Vars> {
        let vars = org.env_file.as_deref().map(environment::read_file).transpose()?.unwrap_or_default().0;
        vars.register_secrets();
        vars.get(&org.notion_token_env).into_iter().for_each(secrets::register);
        Ok(vars)
    }

    pub fn notion_token(&self, org: &Org) -> Read<String> {
        let (name, own) = (&org.notion_token_env, self.org_vars(org)?);
        own.get(name).or(self.vars.get(name)).map(String::from).ok_or_else(|| {
            let fix = format!(
                "put `{name}=<the integration's token>` in {}, or export it",
                self.env_file().display()
            );
            Problem::new(
                &self.file,
                format!("orgs.{}.notion_token_env", org.name),
                format!("{name} is not set"),
                fix,
            )
        })
    }

    pub fn postgres_url(&self) -> Read<&str> {
        let name = &self.postgres.url_env;
        self.vars.get(name).ok_or_else(|| {
            let fix =
                format!("put `{name}=<a postgres:// URL>` in {}, or export it", self.env_file().display());
            Problem::new(&self.file, "postgres.url_env", format!("{name} is not set"), fix)
        })
    }

    /// What a child that works for `org` inherits. No token is in it.
    pub fn child_vars(&self, org: &Org) -> Read<Vars> {
        let mut vars = self.vars_with(self.org_vars(org)?);
        vars.set("AGENT_WORKER_ORG", &org.name);
        Ok(vars)
    }

    /// What any child inherits, with `more` over it.
    pub fn vars_with(&self, more: Vars) -> Vars {
        let mut vars = self.vars.clone();
        vars.0.extend(more.0);
        let secret_names = self.secret_names();
        vars.0.retain(|name, _| !environment::is_withheld(name) && !secret_names.contains(&name.as_str()));
        vars.set("AGENT_WORKER_CONFIG", paths::text(&self.file));
        vars
    }

    /// The variables that hold the worker's own secrets.
    pub fn secret_names(&self) -> Vec<&str> {
        let webhook = self.notify.as_ref().and_then(|notify| notify.webhook_env.as_deref());
        self.orgs
            .iter()
            .map(|org| org.notion_token_env.as_str())
            .chain(webhook)
            .chain([self.postgres.url_env.as_str()])
            .collect()
    }
}

fn state_dir(top: &mut Table) -> Read<PathBuf> {
    Ok(top.path("state_dir")?.unwrap_or_else(|| paths::xdg("XDG_STATE_HOME", ".local/state")))
}

fn orgs(top: &mut Table, root: &Path) -> Read<Vec<Org>> {
    let shared = top.node("tasks")?.cloned().unwrap_or(Node::Map(Vec::new()));
    TaskSettings::read(top.file(), "tasks", &shared)?;
    let nodes = match top.node("orgs")? {
        Some(Node::List(nodes)) if !nodes.is_empty() => nodes,
        Some(_) => {
            return Err(top.problem(
                "orgs",
                "expected a list of at least one org",
                "start each with `- name: acme`",
            ));
        }
        None => return Err(top.missing("orgs", "[{name: acme}]")),
    };
    let mut orgs: Vec<Org> = Vec::new();
    for (index, node) in nodes.iter().enumerate() {
        let mut table = Table::new(top.file(), format!("orgs[{index}]"), node)?;
        let org = org(&mut table, root, &shared, nodes.len() == 1)?;
        if orgs.iter().any(|other| other.name.eq_ignore_ascii_case(&org.name)) {
            return Err(table.problem(
                "name",
                format!("two orgs are named `{}`", org.name),
                "rename or remove one",
            ));
        }
        table.finish()?;
        orgs.push(org);
    }
    Ok(orgs)
}

fn org(table: &mut Table, root: &Path, shared: &Node, is_only: bool) -> Read<Org> {
    let expected = "the name of the org's folder: letters, digits, spaces and `._-`, and not `all`";
    let name = table.parsed("name", expected, |name| is_org_name(name).then(|| name.to_string()))?;
    let name = name.ok_or_else(|| table.missing("name", "acme"))?;
    let token_env = variable_name(table, "notion_token_env")?;

    let merged = table.node("tasks")?.map_or(shared.clone(), |own| shared.merged(own));
    let tasks = TaskSettings::read(table.file(), &table.place_of("tasks"), &merged)?;
    let overrides = table.table("repos")?;
    let repos = overrides.entries().iter().filter(|(_, node)| *node != Node::Null).map(|(repo, node)| {
        Ok((
            repo.trim().to_string(),
            TaskSettings::read(table.file(), &overrides.place_of(repo), &merged.merged(node))?,
        ))
    });
    let repos = repos.collect::<Read<_>>()?;

    let folders: Vec<_> =
        std::iter::once(root.join(&name)).chain(is_only.then(|| root.to_path_buf())).collect();
    let layer = folders.iter().map(|folder| folder.join(LAYER)).find(|layer| layer.is_dir());
    Ok(Org {
        layer: layer.unwrap_or_else(|| root.join(&name).join(LAYER)),
        name,
        notion_token_env: token_env.unwrap_or_else(|| "NOTION_TOKEN".into()),
        env_file: table.path("env_file")?,
        max_sessions: table.number("max_sessions", 1..=MOST_SESSIONS)?,
        budget: Budget::read(table)?,
        folders,
        tasks,
        repos,
    })
}

pub fn is_org_name(name: &str) -> bool {
    let is_plain = name.starts_with(char::is_alphanumeric)
        && name.chars().all(|c| c.is_alphanumeric() || "._- ".contains(c));
    is_plain && name.len() <= 100 && !words::same(name, "all")
}

/// The error never repeats the value, since the usual mistake is to paste the secret itself.
pub fn variable_name(table: &mut Table, key: &'static str) -> Read<Option<String>> {
    let name = table.text(key)?;
    let is_secret = |name: &str| name.starts_with("ntn_") || name.starts_with("secret_");
    if name.as_deref().is_some_and(|name| !environment::is_variable_name(name) || is_secret(name)) {
        let fix = "write the variable's name here, and put the secret in the `env` file beside this one";
        return Err(table.problem(key, "this is not the name of a variable", fix));
    }
    Ok(name)
}

/// An argv whose program, if it is a relative path, starts at the file's folder.
pub fn program(table: &mut Table, key: &'static str) -> Read<Option<Vec<String>>> {
    let mut argv = table.argv(key)?;
    if let Some(program) = argv.iter_mut().flatten().next().filter(|program| program.contains('/')) {
        *program = paths::text(&paths::beside(table.file(), program));
    }
    Ok(argv)
}

fn claim_wait(table: &mut Table) -> Read<Duration> {
    let is_usable = |wait: &Duration| !wait.is_zero() && *wait <= Duration::from_secs(30);
    let wait = table.parsed("claim_wait", "a duration above zero and up to 30s", |text| {
        super::table::parse_duration(text).filter(is_usable)
    })?;
    Ok(wait.unwrap_or(Duration::from_secs(3)))
}

fn base_url(table: &mut Table) -> Read<Option<String>> {
    table.parsed("base_url", "an address that starts with https:// or http://", |text| {
        let url = url::Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
        Some(url.as_str().trim_end_matches('/').to_string())
    })
}

pub fn timezone(table: &mut Table) -> Read<Option<Tz>> {
    table.parsed("timezone", "a zone's name, such as Europe/Helsinki or UTC", zone_named)
}

pub fn zone_named(name: &str) -> Option<Tz> {
    let name = name.replace(' ', "_");
    name.parse()
        .ok()
        .or_else(|| chrono_tz::TZ_VARIANTS.into_iter().find(|zone| zone.name().eq_ignore_ascii_case(&name)))
}

fn host_timezone() -> Tz {
    let named = std::env::var("TZ").ok().and_then(|name| name.trim_start_matches(':').parse().ok());
    named.or_else(|| iana_time_zone::get_timezone().ok()?.parse().ok()).unwrap_or(Tz::UTC)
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
