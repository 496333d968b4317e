//! One agent's file.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::base::text::words;
use crate::config::session_settings::SessionSettings;
use crate::config::table::{Read, Table};
use crate::config::yaml::{self, Node};
use crate::config::{Config, Org, Problem, front_matter, paths};

/// The sender of a person's mail. No agent can have this name.
pub const OPERATOR: &str = "operator";
pub const NAME_FORM: &str = "1 to 64 letters, digits and `._-`, and not `operator`";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(3600);
const DEFAULT_HISTORY_BUDGET: usize = 60_000;

#[derive(Clone, Debug)]
pub struct Agent {
    pub name: String,
    pub file: PathBuf,
    pub role: String,
    pub org: String,
    pub cwd: PathBuf,
    pub settings: SessionSettings,
    pub parent: Option<String>,
    pub is_home: bool,
    /// In characters.
    pub history_budget: usize,
    pub mandate: String,
}

pub fn is_name(name: &str) -> bool {
    let is_plain = name.starts_with(char::is_alphanumeric)
        && name.chars().all(|c| c.is_alphanumeric() || "._-".contains(c));
    is_plain && name.chars().count() <= 64 && !words::same(name, OPERATOR)
}

impl Agent {
    pub fn parse(config: &Config, file: &Path, text: &str) -> Read<Agent> {
        let name = file.file_stem().unwrap_or_default().to_string_lossy().trim().to_string();
        if !is_name(&name) {
            return Err(Problem::new(
                file,
                "",
                "the file's name is the agent's, and this is none",
                format!("use {NAME_FORM}"),
            ));
        }
        let (node, mandate) = match front_matter::front_matter(text) {
            Some(block) => (yaml::parse(file, &text[block.yaml], block.line)?, &text[block.rest]),
            None if text.trim_start().starts_with("---") => {
                return Err(Problem::new(
                    file,
                    "line 1",
                    "its front matter is not closed",
                    "end it with a `---` line",
                ));
            }
            None => (Node::Null, text),
        };
        let mut table = Table::new(file, "", &node)?;
        let org = match table.text("org")? {
            Some(name) => {
                config.org(&name).map_err(|problem| table.problem("org", problem.cause, problem.fix))?
            }
            None => &config.orgs[0],
        };
        let agent = Agent {
            role: table.text("role")?.unwrap_or_default(),
            org: org.name.clone(),
            cwd: folder(config, org, table.text("cwd")?.as_deref())
                .map_err(|cause| table.problem("cwd", cause, "name a folder of the org"))?,
            settings: SessionSettings::read(&mut table, DEFAULT_TIMEOUT)?,
            parent: table.text("parent")?,
            is_home: table.flag("home")?.unwrap_or(false),
            history_budget: table
                .number("history_budget", 1000..=2_000_000)?
                .unwrap_or(DEFAULT_HISTORY_BUDGET),
            mandate: mandate.trim().to_string(),
            file: file.to_path_buf(),
            name,
        };
        if agent.is_home && agent.parent.is_some() {
            return Err(table.problem("home", "the home agent is a root", "remove `parent` or `home`"));
        }
        table.finish()?;
        if agent.mandate.is_empty() {
            return Err(Problem::new(
                file,
                "",
                "it has no mandate",
                "write below the front matter what the agent is for",
            ));
        }
        Ok(agent)
    }

    /// Parent, children and siblings. The roots of an org are each other's siblings.
    pub fn relation_to(&self, other: &Agent) -> Option<&'static str> {
        let relations = [
            ("parent", self.parent.as_ref() == Some(&other.name)),
            ("child", other.parent.as_ref() == Some(&self.name)),
            ("sibling", self.parent == other.parent && self.name != other.name),
        ];
        relations.into_iter().find(|(_, holds)| *holds && self.org == other.org).map(|(name, _)| name)
    }
}

/// An existing folder of the org. A relative path starts at the org's folder, or else at the root.
pub fn folder(config: &Config, org: &Org, typed: Option<&str>) -> Result<PathBuf, String> {
    let relative = paths::expand(typed.unwrap_or_default());
    let found =
        org.folders.iter().chain([&config.root]).map(|base| base.join(&relative)).find(|path| path.is_dir());
    let found = found.ok_or_else(|| {
        format!("there is no folder `{}`", crate::base::text::cut::line(typed.unwrap_or(&org.name), 200))
    })?;
    let found = paths::real(&found);
    match org.folders.iter().any(|own| found.starts_with(paths::real(own))) {
        true => Ok(found),
        false => Err(format!("{} is outside the folder of `{}`", found.display(), org.name)),
    }
}
