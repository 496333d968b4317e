//! Cards as rows of the Notion stand-in.

use serde_json::{Value, json};

use super::Tracker;
use crate::support::NewCard;
use crate::support::notion::{Fault, Hosted, NotionOrg, PERSON, column};

pub struct NotionTracker {
    pub org: NotionOrg,
    pub token_variable: String,
}

impl Tracker for NotionTracker {
    fn schema_md(&self) -> String {
        self.org.schema_md()
    }

    fn config(&self) -> Value {
        json!({"notion": {"base_url": self.org.url(), "requests_per_minute": 600_000, "settle": "0s"}})
    }

    fn org_config(&self) -> Value {
        json!({"notion_token_env": self.token_variable})
    }

    fn token(&self) -> Option<(String, String)> {
        Some((self.token_variable.clone(), self.org.token.clone()))
    }

    /// A setting is in a column of its name, which `properties` has to bind.
    fn add(&self, card: &NewCard) -> String {
        let notion = &self.org;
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
        for (key, value) in &card.settings {
            notion.set_column(&notion.tasks, key, column::plain("rich_text"));
            notion.set(&id, key, value.as_str());
        }
        let mut body = card.body.clone();
        for (name, content) in &card.files {
            body +=
                &format!("\n<file src=\"{}\"></file>", notion.upload(name, Hosted::Bytes(content.clone())));
        }
        notion.set_body(&id, &body);
        notion.move_to(&id, &card.status);
        id
    }

    fn ids(&self) -> Vec<String> {
        self.org.rows(&self.org.tasks)
    }

    fn text(&self, id: &str) -> String {
        self.org.text(id, "Name") + "\n" + &self.org.body(id)
    }

    fn status(&self, id: &str) -> String {
        self.org.status(id)
    }

    fn notes(&self, id: &str) -> Vec<String> {
        let thread = self.org.thread(id).into_iter();
        thread.filter(|comment| comment.author != PERSON).map(|note| note.text).collect()
    }

    fn move_to(&self, id: &str, status: &str) {
        self.org.move_to(id, status);
    }

    fn comment(&self, id: &str, text: &str) {
        self.org.comment(id, text);
    }

    fn trash(&self, id: &str) {
        self.org.trash(id);
    }

    fn is_trashed(&self, id: &str) -> bool {
        self.org.is_trashed(id)
    }

    fn requests(&self) -> Vec<String> {
        self.org.requests().iter().map(|request| request.line()).collect()
    }

    fn lose_answer_to(&self, text: &str) {
        let text = text.to_string();
        self.org.fail_when(1, Fault::SavedThen503, move |request| {
            request.is_write() && request.body.to_string().contains(&text)
        });
    }

    fn lost_answers(&self) -> usize {
        self.org.writes().iter().filter(|write| write.status == 503).count()
    }
}
