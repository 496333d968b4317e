//! The agents of `agents_dir`, and the sessions that a home agent has opened. A broken file is left out.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use super::Agent;
use super::definition::{self, NAME_FORM};
use crate::base::text::{cut, file, words};
use crate::config::{Config, FILE_LIMIT, Problem, Usage};
use crate::store::{Db, facts};

const OPENED: &str = "opened_sessions";
const MOST_AGENTS: usize = 1000;
const MOST_OPENED: usize = 50;

#[derive(Clone, Default)]
pub struct Roster {
    pub agents: Vec<Agent>,
    pub problems: Vec<Problem>,
}

#[derive(Serialize, Deserialize)]
struct Opened {
    name: String,
    opener: String,
    org: String,
    cwd: PathBuf,
}

pub fn files(config: &Config) -> Result<Vec<PathBuf>, Problem> {
    let Some(folder) = &config.agents_dir else { return Ok(Vec::new()) };
    let problem = |cause: String, fix| Problem::new(&config.file, "agents_dir", cause, fix);
    let mut files = file::list(folder, &["md"]).map_err(|error| {
        problem(format!("cannot read {}: {error}", folder.display()), "create that folder, or name another")
    })?;
    files.retain(|file| !file.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case("README")));
    if files.len() > MOST_AGENTS {
        return Err(problem(format!("it holds over {MOST_AGENTS} agents"), "remove some"));
    }
    Ok(files)
}

fn read(config: &Config, path: &Path) -> Result<Agent, Problem> {
    let text = file::read_text(path, FILE_LIMIT)
        .map_err(|error| Problem::unreadable(path, &error, "remove the link"))?;
    Agent::parse(config, path, &text)
}

/// One agent's file, without regard to the others.
pub fn read_named(config: &Config, name: &str) -> Result<Agent, String> {
    let files = files(config).map_err(|problem| problem.to_string())?;

    let path = files
        .iter()
        .find(|path| is_named(path, name))
        .ok_or_else(|| format!("there is no agent `{}`", cut::line(name, 80)))?;
    read(config, path).map_err(|_| format!("{} is broken", path.display()))
}

/// Whether the file has this name before its extension, in any case.
pub fn is_named(file: &Path, name: &str) -> bool {
    file.file_stem().is_some_and(|stem| words::same(&stem.to_string_lossy(), name))
}

impl Roster {
    pub fn load(config: &Config, db: &Db) -> Result<Roster> {
        let mut roster = Roster::default();
        for path in files(config).unwrap_or_else(|problem| (roster.problems.push(problem), Vec::new()).1) {
            match read(config, &path).and_then(|agent| roster.admitted(agent)) {
                Ok(agent) => roster.agents.push(agent),
                Err(problem) => roster.problems.push(problem),
            }
        }
        roster.link_parents();
        for opened in facts::get::<Vec<Opened>>(db, OPENED)?.unwrap_or_default() {
            let home = roster.get(&opened.opener).filter(|home| home.is_home && home.org == opened.org);
            let agent = home.filter(|_| roster.get(&opened.name).is_none()).map(|home| opened.agent(home));
            roster.agents.extend(agent);
        }
        Ok(roster)
    }

    pub fn get(&self, name: &str) -> Option<&Agent> {
        self.agents.iter().find(|agent| words::same(&agent.name, name))
    }

    /// For a name that a person typed.
    pub fn find(&self, name: &str) -> Result<&Agent> {
        if let Some(agent) = self.get(name) {
            return Ok(agent);
        }
        if let Some(problem) = self.problems.iter().find(|problem| is_named(&problem.file, name)) {
            return Err(problem.clone().into());
        }
        let names: Vec<_> = self.agents.iter().map(|agent| agent.name.as_str()).collect();
        let known = if names.is_empty() {
            "put a NAME.md in `agents_dir`".into()
        } else {
            format!("there are {}", names.join(", "))
        };
        bail!(Usage(format!("there is no agent `{}`; {known}", cut::line(name, 80))))
    }

    pub fn reachable<'a>(&'a self, from: &'a Agent) -> impl Iterator<Item = (&'a Agent, &'static str)> {
        self.agents.iter().filter_map(|other| Some((other, from.relation_to(other)?)))
    }

    /// A new root with the rights of `home`. Opening one of its own again only moves it.
    pub fn open(
        &self,
        config: &Config,
        db: &Db,
        home: &Agent,
        name: &str,
        cwd: Option<&str>,
    ) -> Result<Agent> {
        let mut opened: Vec<Opened> = facts::get(db, OPENED)?.unwrap_or_default();
        let earlier =
            opened.extract_if(.., |other| words::same(&other.name, name) && other.opener == home.name).next();
        if !definition::is_name(name) {
            bail!("`name` must be {NAME_FORM}");
        } else if earlier.is_none()
            && (self.get(name).is_some() || super::history::path(&config.state_dir, name).exists())
        {
            bail!("the name `{name}` is taken; choose another");
        }
        let cwd = definition::folder(config, config.org(&home.org)?, cwd).map_err(anyhow::Error::msg)?;
        let name = earlier.map_or(name.to_string(), |earlier| earlier.name);
        let new = Opened { name, opener: home.name.clone(), org: home.org.clone(), cwd };
        let agent = new.agent(home);
        opened.push(new);
        // The oldest leave the roster. Their histories stay.
        opened.drain(..opened.len().saturating_sub(MOST_OPENED));
        facts::set(db, OPENED, &opened).map(|()| agent)
    }

    fn admitted(&self, agent: Agent) -> Result<Agent, Problem> {
        let other_home =
            self.agents.iter().find(|other| agent.is_home && other.is_home && other.org == agent.org);
        match (self.get(&agent.name), other_home) {
            (Some(other), _) => Err(Problem::new(
                &agent.file,
                "",
                format!("{} has the same name", other.file.display()),
                "rename one",
            )),
            (_, Some(home)) => Err(Problem::new(
                &agent.file,
                "home",
                format!("`{}` is the org's home agent", home.name),
                "mark only one",
            )),
            _ => Ok(agent),
        }
    }

    /// Keeps the agents whose chain of parents ends in a root, and normalises the case of each parent's name.
    fn link_parents(&mut self) {
        let all = Roster { agents: std::mem::take(&mut self.agents), problems: Vec::new() };
        for agent in &all.agents {
            match all.ancestry(agent) {
                Ok(line) => self
                    .agents
                    .push(Agent { parent: line.get(1).map(|name| name.to_string()), ..agent.clone() }),
                Err(cause) => self.problems.push(Problem::new(
                    &agent.file,
                    "parent",
                    cause,
                    "name a working agent of the same org, or remove the line",
                )),
            }
        }
    }

    fn ancestry<'a>(&'a self, mut agent: &'a Agent) -> Result<Vec<&'a str>, String> {
        let mut line = vec![agent.name.as_str()];
        while let Some(name) = &agent.parent {
            agent = self
                .get(name)
                .filter(|parent| parent.org == agent.org)
                .ok_or_else(|| format!("the org has no agent `{name}`"))?;
            let is_cycle = line.contains(&agent.name.as_str());
            line.push(&agent.name);
            if is_cycle {
                return Err(format!("there is a cycle: {}", line.join(" → ")));
            }
        }
        Ok(line)
    }
}

impl Opened {
    fn agent(&self, home: &Agent) -> Agent {
        Agent {
            name: self.name.clone(),
            role: format!("a session opened by {}", home.name),
            cwd: self.cwd.clone(),
            is_home: false,
            mandate: format!(
                "The agent `{0}` opened this session for a task, which is in your mail. Do it, and report to `{0}` with `send_message`.",
                home.name
            ),
            ..home.clone()
        }
    }
}
