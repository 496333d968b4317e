//! An org with its repositories and its board. The same calls work on both kinds of board.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::card::{Card, NewCard, front_matter_value};
use super::files::{Repo, read_file, write_file};
use super::notion::{Notion, NotionOrg};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Board {
    Notion,
    Folder,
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
    notion: Option<NotionOrg>,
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
    pub(super) fn create(name: &str, root: &Path, remotes: &Path, notion: Option<&Notion>) -> Org {
        let (folder, remotes) = (root.join(name), remotes.join(name));
        let site = Repo::create(folder.join("site"), remotes.join("site.git"));
        let org = Org { name: name.into(), folder, site, remotes, notion: notion.map(Notion::add_org) };
        let folders = "---\ntracker: ./tasks\nactivity_log: ./log\nanchor: ./projects\n---\n";
        write_file(&org.schema_file(), org.notion.as_ref().map_or(folders.into(), NotionOrg::schema_md));
        if org.notion.is_none() {
            for folder in ["tasks", "log", "projects"] {
                std::fs::create_dir(org.layer().join(folder)).unwrap();
            }
        }
        org
    }

    pub fn board(&self) -> Board {
        if self.notion.is_some() { Board::Notion } else { Board::Folder }
    }

    /// The stand-in, for its faults, its request log and its databases.
    #[track_caller]
    pub fn notion(&self) -> &NotionOrg {
        self.notion.as_ref().expect("this org has a folder board")
    }

    pub fn token_variable(&self) -> String {
        format!("{}_NOTION_TOKEN", self.name.to_uppercase())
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

    /// Each card is younger than the one before. It reaches its repositories through a project and a solution.
    pub fn add(&self, card: NewCard) -> Card {
        let id = match &self.notion {
            Some(notion) => add_page(notion, &card),
            None => self.add_file(&card),
        };
        Card { id, org: self.clone() }
    }

    fn add_file(&self, card: &NewCard) -> String {
        static ADDED: std::sync::atomic::AtomicI64 = std::sync::atomic::AtomicI64::new(0);
        let number = ADDED.fetch_add(1, std::sync::atomic::Ordering::SeqCst);
        // Ids sort against age, so that no test passes by the order of names.
        let id = format!("task-{}", 999_999 - number);
        let created = chrono::DateTime::from_timestamp(1_700_000_000 + number * 60, 0).unwrap().to_rfc3339();
        let mut front =
            format!("title: {}\nstatus: {}\ncreated: {created}\n", json!(card.title), card.status);
        if !card.repos.is_empty() {
            let projects = self.layer().join("projects");
            write_file(
                &projects.join(format!("{id}-solution.md")),
                format!("---\nrepos: {}\n---\n", json!(card.repos)),
            );
            write_file(
                &projects.join(format!("{id}-project.md")),
                format!("---\nsolution: {id}-solution\n---\n"),
            );
            front += &format!("project: {id}-project\n");
        }
        if let Some(priority) = card.priority {
            front += &format!("priority: {priority}\n");
        }
        if !card.blocked_by.is_empty() {
            front += &format!("blocked_by: {}\n", json!(card.blocked_by));
        }
        replace_file(&self.task_file(&id), &format!("---\n{front}---\n{}\n", card.body));
        id
    }

    /// Every card of the tracker, whoever made it.
    pub fn cards(&self) -> Vec<Card> {
        let files = || {
            let files = std::fs::read_dir(self.layer().join("tasks")).unwrap().flatten();
            files
                .filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".md")?.to_string()))
                .collect()
        };
        let ids: Vec<String> = self.notion.as_ref().map_or_else(files, |notion| notion.rows(&notion.tasks));
        ids.into_iter().map(|id| Card { id, org: self.clone() }).collect()
    }

    #[track_caller]
    pub fn card(&self, id: &str) -> Card {
        self.cards().into_iter().find(|card| card.id == id).expect("there is no such card")
    }

    pub fn task_file(&self, id: &str) -> PathBuf {
        self.layer().join(format!("tasks/{id}.md"))
    }

    pub fn entries(&self) -> Vec<Entry> {
        if let Some(notion) = &self.notion {
            let entry = |row: super::notion::Entry| Entry {
                title: row.title,
                session: row.session,
                task: row.task,
                is_draft: row.status == "Draft",
                body: row.body,
            };
            return notion.entries().into_iter().map(entry).collect();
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

fn add_page(notion: &NotionOrg, card: &NewCard) -> String {
    notion.advance_minutes(1);
    let id = notion.add_card(&card.title, "Not started");
    if !card.repos.is_empty() {
        let repos: Vec<_> = card.repos.iter().map(String::as_str).collect();
        notion.set(&id, "Project", [notion.add_project("Web", &repos)]);
    }
    if let Some(priority) = card.priority {
        notion.set(&id, "Priority", priority);
    }
    notion.set(&id, "Blocked by", card.blocked_by.clone());
    notion.set_body(&id, &card.body);
    notion.move_to(&id, &card.status);
    id
}

/// In one step, since a worker may be reading.
pub(super) fn replace_file(path: &Path, text: &str) {
    let file = tempfile::NamedTempFile::new_in(path.parent().unwrap()).unwrap();
    write_file(file.path(), text);
    file.persist(path).unwrap();
}
