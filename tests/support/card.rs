//! A card as a person sees and changes it.

use std::path::PathBuf;

use super::check::only;
use super::org::Org;
use super::wait::wait_until;

#[derive(Clone, Debug)]
pub struct NewCard {
    pub(super) title: String,
    pub(super) body: String,
    pub(super) status: String,
    pub(super) repos: Vec<String>,
    pub(super) priority: Option<u32>,
    pub(super) blocked_by: Vec<String>,
    pub(super) settings: Vec<(String, String)>,
    /// Only issues have them.
    pub(super) labels: Vec<String>,
    pub(super) files: Vec<(String, Vec<u8>)>,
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
        settings: Vec::new(),
        labels: Vec::new(),
        files: Vec::new(),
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

    pub fn setting(mut self, key: &str, value: &str) -> NewCard {
        self.settings.push((key.into(), value.into()));
        self
    }

    pub fn label(mut self, name: &str) -> NewCard {
        self.labels.push(name.into());
        self
    }

    pub fn file(mut self, name: &str, content: impl AsRef<[u8]>) -> NewCard {
        self.files.push((name.into(), content.as_ref().into()));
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
        self.org.tracker().text(&self.id)
    }

    pub fn status(&self) -> String {
        self.org.tracker().status(&self.id)
    }

    #[track_caller]
    pub fn wait_for_status(&self, status: &str) {
        wait_until(&format!("the card is {status}"), || self.status() == status);
    }

    /// The worker's comments, oldest first.
    pub fn notes(&self) -> Vec<String> {
        self.org.tracker().notes(&self.id)
    }

    /// The worker's one comment.
    #[track_caller]
    pub fn report(&self) -> String {
        only(self.notes())
    }

    pub fn move_to(&self, status: &str) {
        self.org.tracker().move_to(&self.id, status);
    }

    pub fn comment(&self, comment: &str) {
        self.org.tracker().comment(&self.id, comment);
    }

    pub fn trash(&self) {
        self.org.tracker().trash(&self.id);
    }

    pub fn is_trashed(&self) -> bool {
        self.org.tracker().is_trashed(&self.id)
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
