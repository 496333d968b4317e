//! The `tasks` section, once its overrides are merged.

use std::path::{Component, Path};
use std::time::Duration;

use super::follow::Follow;
use super::session_settings::SessionSettings;
use super::table::{Read, Table};
use super::yaml::Node;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Isolation {
    Worktree,
    None,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TaskSettings {
    pub session: SessionSettings,
    /// For each repository.
    pub max_sessions: Option<usize>,
    pub attempts: u32,
    pub backoff: Duration,
    pub isolation: Isolation,
    pub base: Option<String>,
    /// Paths inside the checkout.
    pub copy: Vec<String>,
    pub expose_token: bool,
    /// A blocker in Review counts as done.
    pub stack: bool,
    /// A session only reads until a person has approved its plan.
    pub plan: bool,
    pub setup: Vec<Vec<String>>,
    pub check: Option<Vec<String>>,
    pub check_rounds: u32,
    pub check_timeout: Duration,
    pub after: Option<Vec<String>>,
    pub after_timeout: Duration,
    pub follow: Option<Follow>,
}

impl TaskSettings {
    pub fn read(file: &Path, place: &str, node: &Node) -> Read<Self> {
        let mut table = Table::new(file, place, node)?;
        let isolations = [("worktree", Isolation::Worktree), ("none", Isolation::None)];
        let settings = TaskSettings {
            session: SessionSettings::read(&mut table, Duration::from_secs(2 * 3600))?,
            max_sessions: table.number("max_sessions", 1..=super::values::MOST_SESSIONS)?,
            attempts: table.number("attempts", 1..=1000)?.unwrap_or(3),
            backoff: table.delay("backoff")?.unwrap_or(Duration::from_secs(30)),
            isolation: table.choice("isolation", &isolations)?.unwrap_or(Isolation::Worktree),
            base: table.parsed("base", "a branch, tag or commit", |base| {
                (!base.starts_with('-')).then(|| base.into())
            })?,
            copy: table.list("copy")?,
            expose_token: table.flag("expose_token")?.unwrap_or(false),
            stack: table.flag("stack")?.unwrap_or(false),
            plan: table.flag("plan")?.unwrap_or(false),
            setup: table.commands("setup")?,
            check: table.argv("check")?,
            check_rounds: table.number("check_rounds", 0..=100)?.unwrap_or(2),
            check_timeout: table.duration("check_timeout")?.unwrap_or(Duration::from_secs(1800)),
            after: table.argv("after")?,
            after_timeout: table.duration("after_timeout")?.unwrap_or(Duration::from_secs(600)),
            follow: Follow::read(&mut table)?,
        };
        let stays_inside = |path: &str| {
            Path::new(path).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
        };
        if let Some(path) = settings.copy.iter().find(|path| !stays_inside(path) || path.starts_with("~/")) {
            return Err(table.problem(
                "copy",
                format!("`{path}` is outside the checkout"),
                "name a path inside it, such as `.env`",
            ));
        }
        table.finish()?;
        Ok(settings)
    }
}
