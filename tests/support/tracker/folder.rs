//! Cards as Markdown files.

use std::path::PathBuf;
use std::sync::atomic::{AtomicI64, Ordering};

use serde_json::json;

use super::Tracker;
use crate::support::card::front_matter_value;
use crate::support::{NewCard, read_file, replace_file, write_file};

pub struct FolderTracker {
    layer: PathBuf,
}

impl FolderTracker {
    pub fn create(layer: PathBuf) -> FolderTracker {
        for folder in ["tasks", "projects"] {
            std::fs::create_dir_all(layer.join(folder)).unwrap();
        }
        FolderTracker { layer }
    }

    fn file(&self, id: &str) -> PathBuf {
        self.layer.join(format!("tasks/{id}.md"))
    }
}

impl Tracker for FolderTracker {
    fn schema_md(&self) -> String {
        "---\ntracker: ./tasks\nactivity_log: ./log\nanchor: ./projects\n---\n".into()
    }

    fn token(&self) -> Option<(String, String)> {
        None
    }

    fn add(&self, card: &NewCard) -> String {
        static ADDED: AtomicI64 = AtomicI64::new(0);
        let number = ADDED.fetch_add(1, Ordering::SeqCst);
        // Ids sort against age, so that no test passes by the order of names.
        let id = format!("task-{}", 999_999 - number);
        let created = chrono::DateTime::from_timestamp(1_700_000_000 + number * 60, 0).unwrap().to_rfc3339();
        let mut front =
            format!("title: {}\nstatus: {}\ncreated: {created}\n", json!(card.title), card.status);
        if !card.repos.is_empty() {
            let projects = self.layer.join("projects");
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
        for (key, value) in &card.settings {
            front += &format!("{key}: {value}\n");
        }
        let mut body = card.body.clone();
        for (name, content) in &card.files {
            write_file(&self.layer.join("tasks/files").join(name), content);
            body += &format!("\n\n[{name}](files/{name})");
        }
        replace_file(&self.file(&id), &format!("---\n{front}---\n{body}\n"));
        id
    }

    fn ids(&self) -> Vec<String> {
        let files = std::fs::read_dir(self.layer.join("tasks")).unwrap().flatten();
        files.filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".md")?.to_string())).collect()
    }

    fn text(&self, id: &str) -> String {
        read_file(&self.file(id)).split("\n## Comments").next().unwrap().to_string()
    }

    fn status(&self, id: &str) -> String {
        front_matter_value(&read_file(&self.file(id)), "status").unwrap()
    }

    fn notes(&self, id: &str) -> Vec<String> {
        let text = read_file(&self.file(id));
        let notes = text.split("\n### agent-worker ").skip(1).filter_map(|rest| {
            Some(rest.split_once('\n')?.1.split_once("<!-- /agent-worker -->")?.0.trim().to_string())
        });
        notes.collect()
    }

    fn move_to(&self, id: &str, status: &str) {
        let [old, new] = [&self.status(id), status].map(|status| format!("\nstatus: {status}\n"));
        replace_file(&self.file(id), &read_file(&self.file(id)).replacen(&old, &new, 1));
    }

    fn comment(&self, id: &str, comment: &str) {
        let text = read_file(&self.file(id));
        let heading = if text.contains("\n## Comments\n") { "" } else { "\n## Comments\n" };
        replace_file(&self.file(id), &format!("{text}{heading}\n{comment}\n"));
    }

    fn trash(&self, id: &str) {
        std::fs::remove_file(self.file(id)).unwrap();
    }

    fn is_trashed(&self, id: &str) -> bool {
        !self.file(id).exists()
    }

    fn requests(&self) -> Vec<String> {
        Vec::new()
    }

    fn lose_answer_to(&self, _: &str) {
        panic!("a folder gives no answers");
    }

    fn lost_answers(&self) -> usize {
        0
    }
}
