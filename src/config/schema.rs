//! `_schema.md`: where an org's collections are, and what its columns and stages are called.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::table::{Read, Table};
use super::{FILE_LIMIT, Problem, card_settings, front_matter, yaml};
use crate::base::text::{file, words};

pub use super::place::{Collections, Location, Place, TrackerLocation};
pub use super::tracker_link::{ForgeTracker, LinearTeam};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Stage {
    Unreleased,
    Ready,
    InProgress,
    Review,
    Blocked,
    Done,
}

impl Stage {
    pub const ALL: [Stage; 6] =
        [Stage::Unreleased, Stage::Ready, Stage::InProgress, Stage::Review, Stage::Blocked, Stage::Done];
    pub const REQUIRED: [Stage; 3] = [Stage::Ready, Stage::InProgress, Stage::Review];

    /// Its key under `stages`.
    pub fn key(self) -> &'static str {
        self.into()
    }

    pub fn default_name(self) -> &'static str {
        ["Not started", "Ready", "In progress", "Review", "Blocked", "Done"][self as usize]
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Stages([String; 6]);

impl Stages {
    pub fn name(&self, stage: Stage) -> &str {
        &self.0[stage as usize]
    }

    pub fn of(&self, status: &str) -> Option<Stage> {
        Stage::ALL.into_iter().find(|stage| words::same(self.name(*stage), status))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Properties {
    pub status: String,
    pub priority: String,
    pub blocked_by: String,
    pub session: String,
    pub entry_status: String,
    pub entry_task: String,
    /// Those that the worker fills when it hands a card back.
    pub facts: Vec<(Fact, String)>,
    /// The settings that a card can hold: each key with its property.
    pub settings: Vec<(&'static str, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Fact {
    Cost,
    Branch,
    Outcome,
}

impl Fact {
    /// Its key under `properties`.
    pub fn key(self) -> &'static str {
        self.into()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Schema {
    pub file: PathBuf,
    pub place: Place,
    /// The properties that lead from a task to its repositories. Never empty; the last holds them.
    pub workplace_path: Vec<String>,
    /// The repositories of an issue that names none.
    pub repos: Vec<String>,
    pub properties: Properties,
    pub stages: Stages,
    pub claim: ClaimMode,
    /// Unknown keys, which may be another tool's.
    pub warnings: Vec<Problem>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ClaimMode {
    Solo,
    Comments,
    Postgres,
}

const CLAIM_MODES: [(&str, ClaimMode); 3] =
    [("solo", ClaimMode::Solo), ("comments", ClaimMode::Comments), ("postgres", ClaimMode::Postgres)];

impl Schema {
    pub fn load(file: &Path) -> Read<Schema> {
        let fix = "clone the org's agent-context repository there, or create the file with `tracker` and `activity_log`";
        let text =
            file::read_text(file, FILE_LIMIT).map_err(|error| Problem::unreadable(file, &error, fix))?;
        Schema::parse(file, &text)
    }

    pub fn parse(file: &Path, text: &str) -> Read<Schema> {
        let node = bindings(file, text)?;
        let mut top = Table::new(file, "", &node)?;
        let place = Place::read(&mut top)?;
        let mut workplace_path = top.list("workplace_path")?;
        if workplace_path.is_empty() {
            workplace_path = ["Project", "Solution", "Repos"].map(String::from).into();
        }
        let claim = top.choice("claim", &CLAIM_MODES)?.unwrap_or(ClaimMode::Solo);
        let has_issues = matches!(place.tracker, TrackerLocation::Forge(_) | TrackerLocation::Linear(_));
        if has_issues && claim == ClaimMode::Comments {
            let cause = format!("`comments` works only on Notion, and the tracker is {}", place.tracker);
            return Err(top.problem("claim", cause, "use `postgres` to share it between hosts"));
        }
        // Beside another tracker the key may be another tool's, in any form.
        let repos = if has_issues { top.list("repos")? } else { Vec::new() };

        let mut names = top.table("properties")?;
        let mut name = |key, default: &str| Ok(names.text(key)?.unwrap_or_else(|| default.to_string()));
        let mut properties = Properties {
            status: name("status", "Status")?,
            priority: name("priority", "Priority")?,
            blocked_by: name("blocked_by", "Blocked by")?,
            session: name("session", "Session")?,
            entry_status: name("entry_status", "Status")?,
            entry_task: name("entry_task", "Task")?,
            facts: Vec::new(),
            settings: Vec::new(),
        };
        properties.facts = facts(&mut names, &properties, &workplace_path)?;
        properties.settings = settings(&mut names, &properties, &workplace_path, &place)?;
        let mut stage_names = top.table("stages")?;
        let stages = stages(&mut stage_names)?;
        let warnings = [&top, &names, &stage_names].iter().flat_map(|table| table.unknown_keys()).collect();
        Ok(Schema {
            file: file.to_path_buf(),
            place,
            workplace_path,
            repos,
            properties,
            stages,
            claim,
            warnings,
        })
    }
}

/// The front matter, unless it is only another tool's (a title, tags) and a fenced block has the bindings.
fn bindings(file: &Path, text: &str) -> Read<yaml::Node> {
    let parse = |block: front_matter::Block| yaml::parse(file, &text[block.yaml], block.line);
    let front = front_matter::front_matter(text).map(parse).transpose()?;
    let has_tracker = |node: &yaml::Node| matches!(node, yaml::Node::Map(entries) if entries.iter().any(|(key, _)| words::same(key, "tracker")));
    let fix = "put them between two `---` lines at the top, or in a fenced yaml block";
    match (front, front_matter::first_yaml_fence(text)) {
        (Some(front), fence) if fence.is_none() || has_tracker(&front) => Ok(front),
        (_, Some(fence)) => parse(fence),
        (_, None) => Err(Problem::new(file, "", "it has no bindings", fix)),
    }
}

/// A property that the worker reads must not be overwritten, least of all the status.
fn facts(names: &mut Table, read: &Properties, workplace_path: &[String]) -> Read<Vec<(Fact, String)>> {
    let mut taken = vec![read.status.clone(), read.priority.clone(), read.blocked_by.clone()];
    taken.extend(workplace_path.iter().cloned().chain(["title".into(), "created".into()]));
    let mut facts = Vec::new();
    for fact in [Fact::Cost, Fact::Branch, Fact::Outcome] {
        let Some(name) = names.text(fact.key())? else { continue };
        if taken.iter().any(|other| words::same(other, &name)) {
            let cause = format!("`{name}` has another use, and would be overwritten");
            return Err(names.problem(fact.key(), cause, "name a property of its own"));
        }
        taken.push(name.clone());
        facts.push((fact, name));
    }
    Ok(facts)
}

/// In front matter and labels a key is its own name, unless that has another use. A Notion property counts only if it is named.
fn settings(
    names: &mut Table,
    bound: &Properties,
    workplace_path: &[String],
    place: &Place,
) -> Read<Vec<(&'static str, String)>> {
    let taken = [&bound.status, &bound.priority, &bound.blocked_by].into_iter().chain(workplace_path);
    let taken: Vec<_> = taken.chain(bound.facts.iter().map(|(_, name)| name)).collect();
    let is_taken = |name: &str| taken.iter().any(|other| words::same(other, name));
    let mut settings = Vec::new();
    for key in card_settings::KEYS {
        match names.text(key)? {
            Some(name) if is_taken(&name) => {
                return Err(names.problem(
                    key,
                    format!("`{name}` has another use"),
                    "name a property of its own",
                ));
            }
            Some(name) => settings.push((key, name)),
            None if place.in_notion().tracker.is_none() && !is_taken(key) => settings.push((key, key.into())),
            None => {}
        }
    }
    Ok(settings)
}

fn stages(table: &mut Table) -> Read<Stages> {
    let mut stages = Stages(Stage::ALL.map(|stage| stage.default_name().to_string()));
    for stage in Stage::ALL {
        if let Some(name) = table.text(stage.key())? {
            stages.0[stage as usize] = name;
        }
    }
    // If another stage had one of these names, a card that was handed back or proposed would run again and again.
    for stage in [Stage::Ready, Stage::InProgress] {
        let has_same_name =
            |other: &Stage| *other != stage && words::same(stages.name(*other), stages.name(stage));
        if let Some(other) = Stage::ALL.into_iter().find(has_same_name) {
            let cause = format!("`{}` is also the name of `{}`", stages.name(stage), stage.key());
            return Err(table.problem(other.key(), cause, "give each of them its own status"));
        }
    }
    Ok(stages)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Read<Schema> {
        Schema::parse(Path::new("/layer/_schema.md"), text)
    }

    #[test]
    fn bindings_come_from_front_matter_or_a_fence() {
        let yaml = "Tracker: ./tasks\nactivity log: log\nstages: {ready: Go}\n";
        let front = parse(&format!("---\n{yaml}---\nProse")).unwrap();
        assert_eq!(parse(&format!("---\n---\n# Prose\n```yaml\n{yaml}```\n")).unwrap(), front);
        assert_eq!(front.place.in_folders().tracker, Some(Path::new("/layer/tasks")));
        assert_eq!(front.stages.of(" GO "), Some(Stage::Ready));
    }

    #[test]
    fn a_tracker_may_list_repositories_beside_any_journal() {
        let id = "38c9ce7b-60a4-81d1-85fa-deb7ce88ad6c";
        let tracker = "[https://github.com/a/b/issues, https://github.com/a/c, https://github.com/A/B]";
        let yaml = format!("tracker: {tracker}\nactivity_log: {id}\nknowledge: k\nrepos: b");
        let schema = parse(&format!("---\n{yaml}\n---\n")).unwrap();
        let expected = format!(
            "tracker: the issues of a/b, a/c on https://github.com\nactivity_log: Notion database {id}\n\
             knowledge: folder /layer/k"
        );
        assert_eq!((schema.place.to_string(), schema.repos), (expected, vec!["b".to_string()]));
    }

    #[test]
    fn a_login_in_a_link_is_not_repeated() {
        let problem =
            parse("---\ntracker: https://hunter2@git.test/a/b\nactivity_log: l\n---\n").unwrap_err();
        assert!(!problem.to_string().contains("hunter2"), "{problem}");
    }

    #[test]
    fn an_unknown_key_is_only_a_warning() {
        let schema = parse("---\ntracker: t\nactivity_log: l\nanchr: p\n---\n").unwrap();
        assert_eq!(
            schema.warnings[0].to_string(),
            "/layer/_schema.md: anchr: unknown key; did you mean `anchor`?"
        );
    }

    #[test]
    fn mistakes_name_their_key() {
        for (yaml, place) in [
            ("activity_log: l", "tracker"),
            ("tracker: https://notion.so/TASK-1\nactivity_log: l", "tracker"),
            ("tracker: t\nactivity_log: https://github.com/a/b/issues", "activity_log"),
            ("tracker: [https://github.com/a/b, https://git.test/a/b]\nactivity_log: l", "tracker"),
            ("tracker: [t, u]\nactivity_log: l", "tracker"),
            ("tracker: https://linear.app/a/team/B\nactivity_log: l\nclaim: comments", "claim"),
            ("tracker: t\nactivity_log: l\nstages: {review: ready}", "stages.review"),
            ("tracker: t\nactivity_log: l\nproperties: {outcome: status}", "properties.outcome"),
        ] {
            assert_eq!(parse(&format!("---\n{yaml}\n---\n")).unwrap_err().place, place);
        }
    }
}
