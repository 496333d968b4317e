//! A card as a person sees and changes it.

use std::path::PathBuf;

use super::check::only;
use super::files::read_file;
use super::org::{Board, Org, replace_file};
use super::wait::wait_until;

#[derive(Clone, Debug)]
pub struct NewCard {
    pub(super) title: String,
    pub(super) body: String,
    pub(super) status: String,
    pub(super) repos: Vec<String>,
    pub(super) priority: Option<u32>,
    pub(super) blocked_by: Vec<String>,
}

/// A Ready card for the repository `site`.
pub fn task(title: &str) -> NewCard {
    NewCard {
        title: title.into(),
        body: "Do what the title says.".into(),
        status: "Ready".into(),
        repos: vec!["site".into()],
        priority: None,
        blocked_by: Vec::new(),
    }
}

impl NewCard {
    pub fn body(self, body: &str) -> NewCard {
        NewCard { body: body.into(), ..self }
    }

    pub fn status(self, status: &str) -> NewCard {
        NewCard { status: status.into(), ..self }
    }

    pub fn repos(self, repos: &[&str]) -> NewCard {
        NewCard { repos: repos.iter().map(|repo| repo.to_string()).collect(), ..self }
    }

    pub fn priority(self, priority: u32) -> NewCard {
        NewCard { priority: Some(priority), ..self }
    }

    pub fn blocked_by(mut self, other: &Card) -> NewCard {
        self.blocked_by.push(other.id.clone());
        self
    }
}

#[derive(Clone)]
pub struct Card {
    pub id: String,
    pub(super) org: Org,
}

impl Card {
    /// On the folder board.
    pub fn file(&self) -> PathBuf {
        self.org.task_file(&self.id)
    }

    /// Its title and body.
    pub fn text(&self) -> String {
        match self.org.board() {
            Board::Notion => {
                self.org.notion().text(&self.id, "Name") + "\n" + &self.org.notion().body(&self.id)
            }
            Board::Folder => read_file(&self.file()).split("\n## Comments").next().unwrap().to_string(),
        }
    }

    pub fn status(&self) -> String {
        match self.org.board() {
            Board::Notion => self.org.notion().status(&self.id),
            Board::Folder => front_matter_value(&read_file(&self.file()), "status").unwrap(),
        }
    }

    #[track_caller]
    pub fn wait_for_status(&self, status: &str) {
        wait_until(&format!("the card is {status}"), || self.status() == status);
    }

    /// The worker's comments, oldest first.
    pub fn notes(&self) -> Vec<String> {
        match self.org.board() {
            Board::Notion => {
                let thread = self.org.notion().thread(&self.id).into_iter();
                thread
                    .filter(|comment| comment.author != super::notion::PERSON)
                    .map(|note| note.text)
                    .collect()
            }
            Board::Folder => {
                let text = read_file(&self.file());
                let notes = text.split("\n### agent-worker ").skip(1).filter_map(|rest| {
                    Some(rest.split_once('\n')?.1.split_once("<!-- /agent-worker -->")?.0.trim().to_string())
                });
                notes.collect()
            }
        }
    }

    /// The worker's one comment.
    #[track_caller]
    pub fn report(&self) -> String {
        only(self.notes())
    }

    pub fn move_to(&self, status: &str) {
        match self.org.board() {
            Board::Notion => self.org.notion().move_to(&self.id, status),
            Board::Folder => {
                let [old, new] = [&self.status(), status].map(|status| format!("\nstatus: {status}\n"));
                replace_file(&self.file(), &read_file(&self.file()).replacen(&old, &new, 1));
            }
        }
    }

    pub fn comment(&self, comment: &str) {
        match self.org.board() {
            Board::Notion => self.org.notion().comment(&self.id, comment),
            Board::Folder => {
                let text = read_file(&self.file());
                let heading = if text.contains("\n## Comments\n") { "" } else { "\n## Comments\n" };
                replace_file(&self.file(), &format!("{text}{heading}\n{comment}\n"));
            }
        }
    }

    pub fn trash(&self) {
        match self.org.board() {
            Board::Notion => self.org.notion().trash(&self.id),
            Board::Folder => std::fs::remove_file(self.file()).unwrap(),
        }
    }

    pub fn is_trashed(&self) -> bool {
        match self.org.board() {
            Board::Notion => self.org.notion().is_trashed(&self.id),
            Board::Folder => !self.file().exists(),
        }
    }
}

/// Read by a stock YAML parser, not by the product's.
pub(super) fn front_matter_value(text: &str, key: &str) -> Option<String> {
    let yaml = text.strip_prefix("---\n")?.split_once("\n---\n")?.0;
    serde_yaml::from_str::<serde_json::Value>(yaml).unwrap()[key].as_str().map(String::from)
}

impl std::fmt::Debug for Card {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.id)
    }
}
