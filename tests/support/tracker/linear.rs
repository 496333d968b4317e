//! Cards as issues of the Linear stand-in.

use serde_json::{Value, json};

use super::{FOLDER_JOURNAL, Tracker, without_signature};
use crate::support::NewCard;
use crate::support::linear::{Actor, Fault, KEY, Linear};

impl Tracker for Linear {
    fn schema_md(&self) -> String {
        format!("---\ntracker: https://linear.app/acme/team/ENG\n{FOLDER_JOURNAL}\n---\n")
    }

    fn config(&self) -> Value {
        json!({"linear": {"base_url": self.url()}})
    }

    fn token(&self) -> Option<(String, String)> {
        Some(("LINEAR_API_KEY".into(), KEY.into()))
    }

    fn add(&self, card: &NewCard) -> String {
        let files =
            card.files.iter().map(|(name, content)| format!("\n\n[{name}]({})", self.upload(content)));
        let description = card.body.clone() + &files.collect::<String>();
        let id = self.create(Actor::Member, &card.title, &description, "Todo");
        let repos = card.repos.iter().map(|repo| format!("repo:{repo}"));
        let settings = card.settings.iter().map(|(key, value)| format!("{key}:{value}"));
        for label in repos.chain(settings).chain(card.labels.clone()) {
            self.add_label(Actor::Member, &id, &label);
        }
        self.edit(Actor::Member, &id, json!({"priority": card.priority.unwrap_or(0)}));
        for other in &card.blocked_by {
            self.relate(other, "blocks", &id);
        }
        self.let_first_minutes_pass();
        self.move_to(&id, &card.status);
        id
    }

    fn ids(&self) -> Vec<String> {
        let present = self.issues().into_iter().filter(|issue| issue["trashed"] != true);
        present.map(|issue| issue["id"].as_str().unwrap().into()).collect()
    }

    fn text(&self, id: &str) -> String {
        let issue = self.issue(id);
        ["title", "description"].map(|key| issue[key].as_str().unwrap_or_default()).join("\n")
    }

    fn status(&self, id: &str) -> String {
        self.issue(id)["state"]["name"].as_str().unwrap().into()
    }

    fn notes(&self, id: &str) -> Vec<String> {
        let issue = self.issue(id);
        let own =
            issue["comments"].as_array().unwrap().iter().filter(|comment| comment["user"]["isMe"] == true);
        own.rev().map(|comment| without_signature(comment["body"].as_str().unwrap())).collect()
    }

    fn move_to(&self, id: &str, status: &str) {
        self.set_state(Actor::Member, id, status);
    }

    fn comment(&self, id: &str, text: &str) {
        self.say(Actor::Member, id, text);
    }

    fn trash(&self, id: &str) {
        self.archive(id);
        self.edit(Actor::Member, id, json!({"trashed": true}));
    }

    fn is_trashed(&self, id: &str) -> bool {
        self.issue(id)["trashed"] == true
    }

    /// A query counts as a GET and a mutation as a POST, each with its name as the path.
    fn requests(&self) -> Vec<String> {
        let line = |name: &str| name.replace("query ", "GET /").replace("mutation ", "POST /");
        self.exchanges().iter().map(|exchange| line(exchange.name())).collect()
    }

    fn lose_answer_to(&self, text: &str) {
        self.fail_once(text, Fault::SavedThen503);
    }

    fn lost_answers(&self) -> usize {
        self.answers_lost()
    }
}
