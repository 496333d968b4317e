//! The keys of `_schema.md` that say where an org's collections are.

use std::fmt;
use std::path::{Path, PathBuf};

use super::table::{Read, Table};
use super::tracker_link::{self, ForgeTracker, IssueTracker, LinearTeam};
use super::yaml::Node;
use super::{link, paths};
use crate::base::text::{cut, secrets};

/// Each costs a request in every poll.
const MOST_PROJECTS: usize = 50;
const NOTION_LINK: &str = "a link to a Notion database (open it as a full page, then Copy link)";

#[derive(Clone, Debug, PartialEq)]
pub enum Location {
    /// The dashed id of a database or a data source.
    Notion(String),
    Folder(PathBuf),
}

#[derive(Clone, Debug, PartialEq)]
pub enum TrackerLocation {
    Notion(String),
    Folder(PathBuf),
    Forge(ForgeTracker),
    Linear(LinearTeam),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub tracker: TrackerLocation,
    pub activity_log: Location,
    pub anchor: Option<Location>,
    pub knowledge: Option<Location>,
}

/// Those of the four collections that one service holds.
#[derive(Clone, Debug, PartialEq)]
pub struct Collections<T> {
    pub tracker: Option<T>,
    pub activity_log: Option<T>,
    pub anchor: Option<T>,
    pub knowledge: Option<T>,
}

impl<T> Collections<T> {
    pub fn is_empty(&self) -> bool {
        [&self.tracker, &self.activity_log, &self.anchor, &self.knowledge].into_iter().all(Option::is_none)
    }
}

impl Place {
    pub fn read(top: &mut Table) -> Read<Place> {
        let (tracker, file) = (tracker(top)?, top.file());
        let expected = format!("a folder, or {NOTION_LINK}");
        let mut read = |key| top.parsed(key, &expected, |text| location(file, text));
        let (activity_log, anchor, knowledge) = (read("activity_log")?, read("anchor")?, read("knowledge")?);
        let activity_log = activity_log.ok_or_else(|| top.missing("activity_log", "<link or folder>"))?;
        Ok(Place { tracker, activity_log, anchor, knowledge })
    }

    pub fn in_notion(&self) -> Collections<&str> {
        let tracker = if let TrackerLocation::Notion(id) = &self.tracker { Some(id.as_str()) } else { None };
        self.select(tracker, |at| if let Location::Notion(id) = at { Some(id.as_str()) } else { None })
    }

    pub fn in_folders(&self) -> Collections<&Path> {
        let tracker = if let TrackerLocation::Folder(path) = &self.tracker { Some(&**path) } else { None };
        self.select(tracker, |at| if let Location::Folder(path) = at { Some(&**path) } else { None })
    }

    fn select<'a, T>(
        &'a self,
        tracker: Option<T>,
        pick: impl Fn(&'a Location) -> Option<T>,
    ) -> Collections<T> {
        Collections {
            tracker,
            activity_log: pick(&self.activity_log),
            anchor: self.anchor.as_ref().and_then(&pick),
            knowledge: self.knowledge.as_ref().and_then(&pick),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "tracker: {}\nactivity_log: {}", self.tracker, self.activity_log)?;
        for (key, location) in [("anchor", &self.anchor), ("knowledge", &self.knowledge)] {
            location.iter().try_for_each(|location| write!(f, "\n{key}: {location}"))?;
        }
        Ok(())
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Location::Notion(id) => write!(f, "Notion database {id}"),
            Location::Folder(folder) => write!(f, "folder {}", folder.display()),
        }
    }
}

impl fmt::Display for TrackerLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            TrackerLocation::Notion(id) => Location::Notion(id.clone()).fmt(f),
            TrackerLocation::Folder(folder) => Location::Folder(folder.clone()).fmt(f),
            TrackerLocation::Forge(ForgeTracker { site, projects }) => {
                write!(f, "the issues of {} on {site}", projects.join(", "))
            }
            TrackerLocation::Linear(LinearTeam { workspace, team }) => {
                write!(f, "Linear team {team} in the workspace {workspace}")
            }
        }
    }
}

fn location(file: &Path, text: &str) -> Option<Location> {
    if link::is_notion(text) {
        return link::collection_id(text).map(Location::Notion);
    }
    (!text.contains("://")).then(|| Location::Folder(paths::beside(file, text)))
}

fn tracker(top: &mut Table) -> Read<TrackerLocation> {
    let texts = match top.node("tracker")? {
        Some(Node::List(_)) => top.list("tracker")?,
        _ => Vec::from_iter(top.text("tracker")?),
    };
    let mut all = texts.iter().map(|text| one_tracker(top, text));
    let mut tracker = all.next().ok_or_else(|| top.missing("tracker", "<a link, or ./tasks>"))??;
    for further in all {
        match (&mut tracker, further?) {
            (TrackerLocation::Forge(first), TrackerLocation::Forge(further))
                if first.site == further.site =>
            {
                let new = further.projects.into_iter().find(|new| !first.projects.contains(new));
                first.projects.extend(new);
            }
            _ => {
                let cause = "a list can hold only repositories of one forge";
                return Err(top.problem("tracker", cause, "give each other tracker an org of its own"));
            }
        }
    }
    if texts.len() > MOST_PROJECTS {
        let cause = format!("it lists more than {MOST_PROJECTS} repositories");
        return Err(top.problem("tracker", cause, "divide them among several orgs"));
    }
    Ok(tracker)
}

fn one_tracker(top: &Table, text: &str) -> Read<TrackerLocation> {
    let expected = match (tracker_link::parse(text), location(top.file(), text)) {
        (Some(Ok(IssueTracker::Forge(forge))), _) => return Ok(TrackerLocation::Forge(forge)),
        (Some(Ok(IssueTracker::Linear(team))), _) => return Ok(TrackerLocation::Linear(team)),
        (Some(Err(expected)), _) => expected,
        (None, Some(Location::Notion(id))) => return Ok(TrackerLocation::Notion(id)),
        (None, Some(Location::Folder(folder))) => return Ok(TrackerLocation::Folder(folder)),
        (None, None) => NOTION_LINK,
    };
    // What comes before an `@` may be a password.
    let shown = text.rsplit_once('@').map_or(text.into(), |(_, rest)| format!("…@{rest}"));
    let cause = format!("`{}` is not valid", cut::line(&secrets::mask(&shown), 80));
    Err(top.problem("tracker", cause, format!("write {expected}")))
}
