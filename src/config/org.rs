//! The `orgs` key.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::budget::Budget;
use super::forge::ForgeSettings;
use super::runners::Provider;
use super::session_settings::SessionSettings;
use super::table::{Read, Table};
use super::task_settings::TaskSettings;
use super::values::{MOST_SESSIONS, variable_name};
use super::yaml::Node;
use crate::base::text::words;

const SCHEMA: &str = "_schema.md";
pub const LINEAR_TOKEN: &str = "LINEAR_API_KEY";
pub const LAYER: &str = "agent-context";

#[derive(Clone, Debug, PartialEq)]
pub struct Org {
    pub name: String,
    pub notion_token_env: String,
    pub linear_token_env: String,
    /// The variable with the token of a tracker on a forge or on Linear. It follows from `_schema.md`.
    pub tracker_token_env: Option<String>,
    /// Its tasks are issues on its forge. It follows from `_schema.md`.
    pub has_forge_tracker: bool,
    /// GitHub's defaults, if the key is missing and the tracker is on github.com.
    pub forge: Option<ForgeSettings>,
    pub env_file: Option<PathBuf>,
    /// Where its checkouts may be: `<root>/<org>`, and for a single org the root too.
    pub folders: Vec<PathBuf>,
    pub layer: PathBuf,
    /// What its sessions must not see: the other orgs' folders, and the worker's own files.
    pub hidden: Vec<PathBuf>,
    pub max_sessions: Option<usize>,
    /// Applies in addition to the worker's budget.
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

    /// The variables that hold its tokens.
    pub fn token_names(&self) -> impl Iterator<Item = &str> {
        let forge = self.forge.iter().map(|forge| forge.token_env.as_str());
        // The usual name may be another tool's, unless the tracker is on Linear.
        let linear = Some(self.linear_token_env.as_str()).filter(|name| *name != LINEAR_TOKEN);
        std::iter::once(self.notion_token_env.as_str())
            .chain(forge)
            .chain(self.tracker_token_env.as_deref())
            .chain(linear)
    }

    /// The variable with the token that jobs and `expose_token` get.
    pub fn board_token_env(&self) -> &str {
        self.tracker_token_env.as_ref().unwrap_or(&self.notion_token_env)
    }

    pub fn tasks_in(&self, repo: &str) -> &TaskSettings {
        let named = self.repos.iter().find(|(name, _)| name.eq_ignore_ascii_case(repo));
        named.map_or(&self.tasks, |(_, settings)| settings)
    }

    fn follows(&self) -> bool {
        self.tasks.follow.is_some() || self.repos.iter().any(|(_, settings)| settings.follow.is_some())
    }

    /// How often its pull requests are looked at. `None` if it follows none.
    pub fn follow_interval(&self) -> Option<Duration> {
        self.forge.as_ref().filter(|_| self.follows() || self.has_forge_tracker).map(|forge| forge.poll)
    }

    /// Those that any of its tasks may use.
    pub fn runners(&self) -> Vec<Provider> {
        let all = std::iter::once(&self.tasks).chain(self.repos.iter().map(|(_, settings)| settings));
        super::runners::distinct(all.flat_map(|settings| settings.session.runners.clone()))
    }

    /// For a task over these repositories: the first one's settings, with the strictest sandbox and approval,
    /// and the runners that they all list.
    pub fn session_in<'a>(&self, repos: impl IntoIterator<Item = &'a str>) -> SessionSettings {
        let mut all = repos.into_iter().map(|repo| &self.tasks_in(repo).session);
        let mut settings = all.next().unwrap_or(&self.tasks.session).clone();
        for other in all {
            settings.tighten(other);
            let shared: Vec<_> =
                settings.runners.iter().copied().filter(|own| other.runners.contains(own)).collect();
            settings.narrow_runners(&shared);
        }
        settings
    }
}

pub fn orgs(top: &mut Table, root: &Path) -> Read<Vec<Org>> {
    let shared = top.node("tasks")?.cloned().unwrap_or(Node::Map(Vec::new()));
    TaskSettings::read(top.file(), "tasks", &shared)?;
    let nodes = match top.node("orgs")?.ok_or_else(|| top.missing("orgs", "[{name: acme}]"))? {
        Node::List(nodes) if !nodes.is_empty() => nodes,
        _ => {
            let fix = "start each with `- name: acme`";
            return Err(top.problem("orgs", "expected a list of at least one org", fix));
        }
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
        if org.follows() && org.forge.is_none() {
            let fix = "add one, as in `forge: {kind: github}`, or set `tasks: {follow: false}` for this org";
            return Err(table.problem("forge", "`follow` is set, and the org has no forge", fix));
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
    let mut repos = Vec::new();
    for (repo, node) in overrides.entries().iter().filter(|(_, node)| *node != Node::Null) {
        let settings = TaskSettings::read(table.file(), &overrides.place_of(repo), &merged.merged(node))?;
        repos.push((repo.trim().to_string(), settings));
    }

    let folders: Vec<_> =
        std::iter::once(root.join(&name)).chain(is_only.then(|| root.to_path_buf())).collect();
    let layer = folders.iter().map(|folder| folder.join(LAYER)).find(|layer| layer.is_dir());
    Ok(Org {
        layer: layer.unwrap_or_else(|| root.join(&name).join(LAYER)),
        name,
        notion_token_env: token_env.unwrap_or_else(|| "NOTION_TOKEN".into()),
        linear_token_env: variable_name(table, "linear_token_env")?.unwrap_or_else(|| LINEAR_TOKEN.into()),
        tracker_token_env: None,
        has_forge_tracker: false,
        forge: ForgeSettings::read(table)?,
        env_file: table.path("env_file")?,
        max_sessions: table.number("max_sessions", 1..=MOST_SESSIONS)?,
        budget: Budget::read(table)?,
        folders,
        hidden: Vec::new(),
        tasks,
        repos,
    })
}

pub fn is_org_name(name: &str) -> bool {
    // macOS may spell a folder's `é` or `ガ` as a letter and a mark.
    let is_mark = |c| matches!(c, '\u{300}'..='\u{36f}' | '\u{3099}' | '\u{309a}');
    let is_plain = name.starts_with(char::is_alphanumeric)
        && name.chars().all(|c| c.is_alphanumeric() || is_mark(c) || "._- ".contains(c));
    is_plain && name.len() <= 100 && !words::same(name, "all")
}
