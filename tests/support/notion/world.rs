//! What the workspace holds.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::time::{Duration, Instant};

use chrono::{DateTime, TimeDelta, Timelike, Utc};
use serde_json::Value;

use super::refusal::{Answer, id, not_found};

/// The user who makes every edit that a test makes directly.
pub const PERSON: &str = "00000000-0000-4000-8000-0000000000aa";

#[derive(Clone, Debug)]
pub struct Bot {
    pub id: String,
    pub token: String,
    pub reads_comments: bool,
    pub inserts_comments: bool,
    pub writes_content: bool,
}

#[derive(Clone, Debug)]
pub struct Column {
    /// Percent-encoded, as Notion gives it.
    pub id: String,
    pub name: String,
    pub kind: String,
    pub options: Vec<String>,
    /// The data source that a relation leads to.
    pub target: Option<String>,
}

pub struct Source {
    pub id: String,
    pub database: String,
    pub name: String,
    pub columns: Vec<Column>,
    /// Positions in `World::pages`.
    pub rows: Vec<usize>,
    pub shared: bool,
    /// The only bots that see it; all of them when empty.
    pub bots: Vec<String>,
}

impl Source {
    pub fn column(&self, name_or_id: &str) -> Option<&Column> {
        let has_id =
            |column: &&Column| column.id == name_or_id || column.id.replace("%3D", "=") == name_or_id;
        self.columns.iter().find(|column| column.name == name_or_id).or(self.columns.iter().find(has_id))
    }

    pub fn is_seen_by(&self, bot: &Bot) -> bool {
        self.shared && (self.bots.is_empty() || self.bots.contains(&bot.id))
    }
}

/// A page's properties at one moment. A cell is a string, a number or a list of names or ids.
#[derive(Clone)]
pub struct Version {
    /// By column id.
    pub cells: BTreeMap<String, Value>,
    pub in_trash: bool,
    pub archived: bool,
    pub edited: DateTime<Utc>,
    pub editor: String,
}

impl Version {
    pub fn cell(&self, column_id: &str) -> &Value {
        self.cells.get(column_id).unwrap_or(&Value::Null)
    }
}

pub struct Page {
    pub id: String,
    /// None for a page outside any database.
    pub source: Option<String>,
    pub created: DateTime<Utc>,
    pub creator: String,
    /// Set only while queries lag, so that older pages stay visible when a lag is switched on.
    pub born: Option<Instant>,
    pub now: Version,
    /// Earlier versions, each with the moment at which it was replaced.
    pub past: Vec<(Instant, Version)>,
    pub blocks: Vec<Block>,
    pub truncated: bool,
}

impl Page {
    /// What a query that lags so much sees.
    pub fn indexed(&self, lag: Duration) -> Option<&Version> {
        if lag.is_zero() {
            return Some(&self.now);
        }
        let stale = self.past.iter().find(|(replaced, _)| replaced.elapsed() < lag);
        self.born
            .is_none_or(|born| born.elapsed() >= lag)
            .then(|| stale.map_or(&self.now, |(_, version)| version))
    }
}

#[derive(Clone)]
pub struct Block {
    pub id: String,
    pub markdown: String,
}

#[derive(Clone, Debug)]
pub struct Comment {
    pub id: String,
    /// A page or a block.
    pub parent: String,
    pub discussion: String,
    pub author: String,
    pub text: String,
    pub files: Vec<String>,
    pub created: DateTime<Utc>,
}

#[derive(Default)]
pub struct World {
    pub bots: Vec<Bot>,
    pub sources: Vec<Source>,
    pub pages: Vec<Page>,
    pub positions: HashMap<String, usize>,
    /// From a block's id to its page's position.
    pub block_pages: HashMap<String, usize>,
    pub comments: Vec<Comment>,
    /// By path.
    pub files: HashMap<String, super::Hosted>,
    pub downloads: Vec<String>,
    /// The rows of recent queries, by the id in their cursors, and whether they hit the cap.
    pub cursors: VecDeque<(String, Vec<usize>, bool)>,
    pub lag: Duration,
    pub row_cap: usize,
    pub clock_shift: TimeDelta,
    pub ids_made: u64,
}

impl World {
    /// Ids share their first 14 digits, and do not sort by age.
    pub fn new_id(&mut self) -> String {
        self.ids_made += 1;
        let bits = self.ids_made.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let (high, middle, low) = (bits >> 56, (bits >> 48) & 0xff, bits & 0xffff_ffff_ffff);
        format!("38c9ce7b-60a4-81{high:02x}-8a{middle:02x}-{low:012x}")
    }

    pub fn minute(&self) -> DateTime<Utc> {
        (Utc::now() + self.clock_shift).with_second(0).unwrap().with_nanosecond(0).unwrap()
    }

    pub fn source(&self, id: &str) -> &Source {
        self.sources.iter().find(|source| source.id == id).expect("no such data source")
    }

    pub fn source_mut(&mut self, id: &str) -> &mut Source {
        self.sources.iter_mut().find(|source| source.id == id).expect("no such data source")
    }

    pub fn visible_source(&self, bot: &Bot, text: &str) -> Answer<&Source> {
        let id = id(text)?;
        let found = self.sources.iter().find(|source| source.id == id && source.is_seen_by(bot));
        found.ok_or_else(|| not_found("data_source", &id))
    }

    pub fn visible_page(&self, bot: &Bot, text: &str) -> Answer<usize> {
        let id = id(text)?;
        let found = self.positions.get(&id).copied().filter(|at| self.sees(bot, *at));
        found.ok_or_else(|| not_found("page", &id))
    }

    pub fn sees(&self, bot: &Bot, at: usize) -> bool {
        self.pages[at].source.as_ref().is_none_or(|source| self.source(source).is_seen_by(bot))
    }

    pub fn add_page(&mut self, source: Option<&str>, cells: BTreeMap<String, Value>, by: &str) -> usize {
        let (id, at, created) = (self.new_id(), self.pages.len(), self.minute());
        let now = Version { cells, in_trash: false, archived: false, edited: created, editor: by.into() };
        if let Some(source) = source {
            self.source_mut(source).rows.push(at);
        }
        self.positions.insert(id.clone(), at);
        self.pages.push(Page {
            id,
            source: source.map(String::from),
            created,
            creator: by.into(),
            born: (!self.lag.is_zero()).then(Instant::now),
            now,
            past: Vec::new(),
            blocks: Vec::new(),
            truncated: false,
        });
        at
    }

    pub fn edit(&mut self, at: usize, by: &str) -> &mut Version {
        let (edited, lags) = (self.minute(), !self.lag.is_zero());
        let page = &mut self.pages[at];
        if lags {
            page.past.push((Instant::now(), page.now.clone()));
        }
        (page.now.edited, page.now.editor) = (edited, by.into());
        &mut page.now
    }

    pub fn add_comment(&mut self, parent: &str, author: &str, text: &str) -> Comment {
        let thread = self.comments.iter().find(|comment| comment.parent == parent);
        let discussion = thread.map(|comment| comment.discussion.clone()).unwrap_or_else(|| self.new_id());
        let comment = Comment {
            id: self.new_id(),
            parent: parent.into(),
            discussion,
            author: author.into(),
            text: text.into(),
            files: Vec::new(),
            created: self.minute(),
        };
        self.comments.push(comment.clone());
        comment
    }
}
