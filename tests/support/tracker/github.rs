//! Cards as issues of the GitHub stand-in.

use std::path::Path;

use serde_json::{Value, json};

use super::{FOLDER_JOURNAL, Tracker, labels, without_signature};
use crate::support::NewCard;
use crate::support::github::{GitHub, TOKEN, WORKER, WRITER};

/// Dereferences to the stand-in.
pub struct GitHubTracker(GitHub);

impl GitHubTracker {
    /// The project of a bare repository, with the stages' labels.
    pub fn create(bare: &Path) -> GitHubTracker {
        let github = GitHub::start(bare);
        github.change(|project| project.labels = labels::STAGES.map(String::from).into());
        GitHubTracker(github)
    }

    pub fn id(&self, number: u64) -> String {
        labels::id(&self.0.project(), number)
    }

    pub fn labels(&self, id: &str) -> Vec<String> {
        self.change(|project| project.issue(labels::number(id)).labels.clone())
    }
}

impl std::ops::Deref for GitHubTracker {
    type Target = GitHub;

    fn deref(&self) -> &GitHub {
        &self.0
    }
}

impl Tracker for GitHubTracker {
    fn schema_md(&self) -> String {
        format!("---\ntracker: {}/{}/issues\n{FOLDER_JOURNAL}\n---\n", self.url(), self.project())
    }

    fn org_config(&self) -> Value {
        json!({"forge": {"kind": "github", "url": self.url(), "poll": "200ms"}})
    }

    fn token(&self) -> Option<(String, String)> {
        Some(("FORGE_TOKEN".into(), TOKEN.into()))
    }

    fn add(&self, card: &NewCard) -> String {
        let mut body = card.body.clone();
        for (name, content) in &card.files {
            body += &format!("\n\n[{name}]({})", self.upload(name, content));
        }
        let id = self.id(self.change(|project| {
            let number = project.open_issue(WRITER, &card.title, &body);
            labels::of(card).iter().for_each(|name| project.add_label(WRITER, number, name));
            project.issue(number).blocked_by = card.blocked_by.iter().map(|id| labels::number(id)).collect();
            number
        }));
        self.move_to(&id, &card.status);
        id
    }

    fn ids(&self) -> Vec<String> {
        self.issue_numbers().into_iter().map(|number| self.id(number)).collect()
    }

    fn text(&self, id: &str) -> String {
        self.change(|project| {
            let issue = project.issue(labels::number(id));
            format!("{}\n{}", issue.title, issue.body)
        })
    }

    fn status(&self, id: &str) -> String {
        self.change(|project| {
            let issue = project.issue(labels::number(id));
            labels::status(issue.closed.is_some(), &issue.labels)
        })
    }

    fn notes(&self, id: &str) -> Vec<String> {
        self.comments_by(WORKER, labels::number(id)).iter().map(|text| without_signature(text)).collect()
    }

    fn move_to(&self, id: &str, status: &str) {
        let number = labels::number(id);
        self.change(|project| {
            for stage in labels::STAGES {
                project.remove_label(WRITER, number, stage);
            }
            project.set_closed(WRITER, number, (status == "Done").then_some("completed"));
            if labels::STAGES.contains(&status) {
                project.add_label(WRITER, number, status);
            }
        });
    }

    fn comment(&self, id: &str, text: &str) {
        self.0.comment(WRITER, labels::number(id), text);
    }

    fn trash(&self, id: &str) {
        self.delete(labels::number(id));
    }

    fn is_trashed(&self, id: &str) -> bool {
        !self.issue_numbers().contains(&labels::number(id))
    }

    fn requests(&self) -> Vec<String> {
        self.0.requests()
    }

    fn lose_answer_to(&self, text: &str) {
        self.0.lose_answer_to(text);
    }

    fn lost_answers(&self) -> usize {
        self.0.lost_answers()
    }
}
