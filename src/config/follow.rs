//! The `follow` key: which events on a task's pull request resume its session.

use std::time::Duration;

use super::table::{Read, Table};
use super::yaml::Node;

#[derive(Clone, Debug, PartialEq)]
pub struct Follow {
    pub ci: bool,
    pub reviews: bool,
    pub conflicts: bool,
    /// The most rounds since a person last spoke.
    pub rounds: u32,
    /// How long no remark must have come before a round takes them.
    pub quiet: Duration,
    /// Logins whose remarks count without write access.
    pub bots: Vec<String>,
}

impl Follow {
    /// It notices a merge, and starts no round.
    pub fn ends_only() -> Follow {
        Follow {
            ci: false,
            reviews: false,
            conflicts: false,
            rounds: 0,
            quiet: Duration::ZERO,
            bots: Vec::new(),
        }
    }

    /// `true` is short for `{}`, and `false` switches off what a wider section has set.
    pub fn read(tasks: &mut Table) -> Read<Option<Self>> {
        let node = match tasks.node("follow")? {
            Some(Node::Text(_)) => tasks.flag("follow")?.filter(|is_on| *is_on).map(|_| &Node::Null),
            node => node,
        };
        let Some(node) = node else { return Ok(None) };
        let mut table = Table::new(tasks.file(), tasks.place_of("follow"), node)?;
        let follow = Follow {
            ci: table.flag("ci")?.unwrap_or(true),
            reviews: table.flag("reviews")?.unwrap_or(true),
            conflicts: table.flag("conflicts")?.unwrap_or(true),
            rounds: table.number("rounds", 1..=100)?.unwrap_or(3),
            quiet: table.delay("quiet")?.unwrap_or(Duration::from_secs(120)),
            bots: table.list("bots")?,
        };
        table.finish().map(|()| Some(follow))
    }

    /// An entry that ends in `[bot]` fits only an account that the forge calls a bot.
    pub fn lists(&self, login: &str, is_bot: bool) -> bool {
        let in_full = format!("{login}[bot]");
        let fits = |name: &String| {
            name.eq_ignore_ascii_case(login) || (is_bot && name.eq_ignore_ascii_case(&in_full))
        };
        self.bots.iter().any(fits)
    }
}
