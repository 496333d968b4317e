//! An org with its repositories and its board. The same calls work on every kind of board.

use std::any::Any;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::card::{Card, NewCard, front_matter_value};
use super::files::{Repo, read_file, write_file};
use super::linear::Linear;
use super::notion::{Notion, NotionOrg};
use super::tracker::{FolderTracker, GitHubTracker, GiteaTracker, NotionTracker, Tracker};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Board {
    Notion,
    Folder,
    Gitea,
    GitHub,
    Linear,
}

/// Makes two tests of each `fn name(board: Board)`.
macro_rules! on_both_boards {
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            #[test]
            fn notion() {
                super::$name($crate::support::Board::Notion);
            }

            #[test]
            fn folder() {
                super::$name($crate::support::Board::Folder);
            }
        }
    )+};
}
pub(crate) use on_both_boards;

/// It starts with one repository, `site`.
#[derive(Clone)]
pub struct Org {
    pub name: String,
    /// `<root>/<org>`
    pub folder: PathBuf,
    pub site: Repo,
    remotes: PathBuf,
    board: Board,
    tracker: Arc<dyn Tracker>,
}

/// A journal entry.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub title: String,
    /// The whole `session:<id>` token.
    pub session: String,
    pub task: Option<String>,
    pub is_draft: bool,
    pub body: String,
}

impl Org {
    /// All orgs on Notion share the one stand-in that `notion` gives.
    pub(super) fn create(
        name: &str,
        board: Board,
        root: &Path,
        remotes: &Path,
        notion: impl FnOnce() -> Notion,
    ) -> Org {
        let (folder, remotes) = (root.join(name), remotes.join(name));
        let site = Repo::create(folder.join("site"), remotes.join("site.git"));
        let tracker: Arc<dyn Tracker> = match board {
            Board::Notion => {
                Arc::new(NotionTracker { org: notion().add_org(), token_variable: token_variable(name) })
            }
            Board::Folder => Arc::new(FolderTracker::create(folder.join("agent-context"))),
            Board::Linear => Arc::new(Linear::start()),
            Board::GitHub => Arc::new(GitHubTracker::create(&site.remote)),
            Board::Gitea => Arc::new(GiteaTracker::create(&site.path)),
        };
        let org = Org { name: name.into(), folder, site, remotes, board, tracker };
        write_file(&org.schema_file(), org.tracker.schema_md());
        if board != Board::Notion {
            std::fs::create_dir(org.layer().join("log")).unwrap();
        }
        org
    }

    pub fn board(&self) -> Board {
        self.board
    }

    pub fn tracker(&self) -> &dyn Tracker {
        &*self.tracker
    }

    /// For what only one kind of tracker has.
    #[track_caller]
    pub fn tracker_as<T: Tracker>(&self) -> &T {
        (self.tracker() as &dyn Any).downcast_ref().expect("this org has another kind of board")
    }

    /// The stand-in, for its faults, its request log and its databases.
    #[track_caller]
    pub fn notion(&self) -> &NotionOrg {
        &self.tracker_as::<NotionTracker>().org
    }

    #[track_caller]
    pub fn gitea(&self) -> &GiteaTracker {
        self.tracker_as()
    }

    #[track_caller]
    pub fn github(&self) -> &GitHubTracker {
        self.tracker_as()
    }

    pub fn token_variable(&self) -> String {
        token_variable(&self.name)
    }

    pub fn layer(&self) -> PathBuf {
        self.folder.join("agent-context")
    }

    pub fn schema_file(&self) -> PathBuf {
        self.layer().join("_schema.md")
    }

    /// Adds lines of YAML to the bindings.
    pub fn bind(&self, yaml: &str) {
        let schema = read_file(&self.schema_file()).replacen("---\n", &format!("---\n{yaml}\n"), 1);
        write_file(&self.schema_file(), schema);
    }

    pub fn add_repo(&self, name: &str) -> Repo {
        Repo::create(self.folder.join(name), self.remotes.join(format!("{name}.git")))
    }

    /// Each card is younger than the one before. On Notion and in a folder, it reaches its repositories through
    /// a project and a solution.
    pub fn add(&self, card: NewCard) -> Card {
        Card { id: self.tracker.add(&card), org: self.clone() }
    }

    /// Every card of the tracker, whoever made it.
    pub fn cards(&self) -> Vec<Card> {
        self.tracker.ids().into_iter().map(|id| Card { id, org: self.clone() }).collect()
    }

    #[track_caller]
    pub fn card(&self, id: &str) -> Card {
        self.cards().into_iter().find(|card| card.id == id).expect("there is no such card")
    }

    pub fn task_file(&self, id: &str) -> PathBuf {
        self.layer().join(format!("tasks/{id}.md"))
    }

    pub fn entries(&self) -> Vec<Entry> {
        if self.board == Board::Notion {
            let entry = |row: super::notion::Entry| Entry {
                title: row.title,
                session: row.session,
                task: row.task,
                is_draft: row.status == "Draft",
                body: row.body,
            };
            return self.notion().entries().into_iter().map(entry).collect();
        }
        let files = std::fs::read_dir(self.layer().join("log")).unwrap().flatten().map(|file| file.path());
        let mut files: Vec<_> =
            files.filter(|file| file.extension().is_some_and(|kind| kind == "md")).collect();
        files.sort();
        let entry = |text: String| Entry {
            title: front_matter_value(&text, "title").unwrap_or_default(),
            session: front_matter_value(&text, "session").unwrap_or_default(),
            task: front_matter_value(&text, "task"),
            is_draft: front_matter_value(&text, "status").is_some_and(|status| status == "Draft"),
            body: text.split_once("\n---\n").unwrap().1.trim().to_string(),
        };
        files.iter().map(|file| entry(read_file(file))).collect()
    }
}

fn token_variable(org: &str) -> String {
    format!("{}_NOTION_TOKEN", org.to_uppercase())
}
