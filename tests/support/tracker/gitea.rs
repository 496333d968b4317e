//! Cards as issues of the real Gitea. The worker reaches it through a proxy, and people directly.

use std::path::Path;

use serde_json::{Value, json};

use super::{FOLDER_JOURNAL, Tracker, labels, without_signature};
use crate::support::NewCard;
use crate::support::gitea::{OWNER, Project, WORKER, WRITER, create_org};
use crate::support::proxy::Proxy;

pub struct GiteaTracker {
    pub project: Project,
    pub proxy: Proxy,
}

impl GiteaTracker {
    /// A project with the stages' labels, which becomes the `origin` of `checkout`.
    pub fn create(checkout: &Path) -> GiteaTracker {
        let project = Project::in_org(checkout, &create_org());
        let tracker = GiteaTracker { proxy: Proxy::start(project.url()), project };
        for stage in labels::STAGES {
            tracker.create_label(stage);
        }
        tracker
    }

    pub fn id(&self, number: u64) -> String {
        labels::id(&self.project.name, number)
    }

    /// Any call under the issue's path.
    #[track_caller]
    pub fn api(&self, user: &str, method: &str, id: &str, path: &str, body: Value) -> Value {
        self.project.api(user, method, &format!("/issues/{}{path}", labels::number(id)), body)
    }

    pub fn issue(&self, id: &str) -> Value {
        self.api(OWNER, "GET", id, "", Value::Null)
    }

    pub fn labels(&self, id: &str) -> Vec<String> {
        names(&self.issue(id))
    }

    /// The label's id. It is made if it is missing.
    pub fn label(&self, name: &str) -> Value {
        let known = self.pages("/labels?").into_iter().find(|label| label["name"] == name);
        known.map_or_else(|| self.create_label(name), |label| label["id"].clone())
    }

    fn create_label(&self, name: &str) -> Value {
        self.project.api(OWNER, "POST", "/labels", json!({"name": name, "color": "#cccccc"}))["id"].clone()
    }

    fn pages(&self, path: &str) -> Vec<Value> {
        let mut all = Vec::new();
        for page in 1.. {
            let items = self.project.api(OWNER, "GET", &format!("{path}limit=50&page={page}"), Value::Null);
            all.extend(items.as_array().unwrap().clone());
            if all.len() < page * 50 {
                break;
            }
        }
        all
    }
}

fn names(issue: &Value) -> Vec<String> {
    issue["labels"].as_array().unwrap().iter().map(|label| label["name"].as_str().unwrap().into()).collect()
}

impl Tracker for GiteaTracker {
    fn schema_md(&self) -> String {
        format!("---\ntracker: {}/{}/issues\n{FOLDER_JOURNAL}\n---\n", self.proxy.url(), self.project.name)
    }

    fn org_config(&self) -> Value {
        json!({"forge": {"kind": "gitea", "url": self.proxy.url(), "poll": "200ms"}})
    }

    fn token(&self) -> Option<(String, String)> {
        Some(("FORGE_TOKEN".into(), self.project.token().into()))
    }

    fn add(&self, card: &NewCard) -> String {
        let labels: Vec<_> = labels::of(card).iter().map(|name| self.label(name)).collect();
        let issue = json!({"title": card.title, "body": card.body, "labels": labels});
        let number = self.project.api(WRITER, "POST", "/issues", issue)["number"].as_u64().unwrap();
        let id = self.id(number);
        let (owner, repo) = self.project.name.split_once('/').unwrap();
        for other in &card.blocked_by {
            let blocker = json!({"owner": owner, "repo": repo, "index": labels::number(other)});
            self.api(WRITER, "POST", &id, "/dependencies", blocker);
        }
        for (name, content) in &card.files {
            self.project.attach(WRITER, number, name, content);
        }
        self.move_to(&id, &card.status);
        id
    }

    fn ids(&self) -> Vec<String> {
        let issues = self.pages("/issues?type=issues&state=all&");
        issues.iter().rev().map(|issue| self.id(issue["number"].as_u64().unwrap())).collect()
    }

    fn text(&self, id: &str) -> String {
        let issue = self.issue(id);
        ["title", "body"].map(|key| issue[key].as_str().unwrap()).join("\n")
    }

    fn status(&self, id: &str) -> String {
        let issue = self.issue(id);
        labels::status(issue["state"] == "closed", &names(&issue))
    }

    fn notes(&self, id: &str) -> Vec<String> {
        let comments = self.project.comments_by(WORKER, labels::number(id));
        comments.iter().map(|comment| without_signature(comment)).collect()
    }

    fn move_to(&self, id: &str, status: &str) {
        let issue = self.issue(id);
        for label in issue["labels"].as_array().unwrap() {
            if labels::STAGES.iter().any(|stage| label["name"] == *stage) {
                self.api(WRITER, "DELETE", id, &format!("/labels/{}", label["id"]), Value::Null);
            }
        }
        let state = if status == "Done" { "closed" } else { "open" };
        if issue["state"] != state {
            self.api(WRITER, "PATCH", id, "", json!({"state": state}));
        }
        if labels::STAGES.contains(&status) {
            self.api(WRITER, "POST", id, "/labels", json!({"labels": [status]}));
        }
    }

    fn comment(&self, id: &str, text: &str) {
        self.project.comment(WRITER, labels::number(id), text);
    }

    fn trash(&self, id: &str) {
        self.api(OWNER, "DELETE", id, "", Value::Null);
    }

    fn is_trashed(&self, id: &str) -> bool {
        !self.ids().iter().any(|other| other == id)
    }

    fn requests(&self) -> Vec<String> {
        self.proxy.requests()
    }

    fn lose_answer_to(&self, text: &str) {
        self.proxy.lose_answer_to(text);
    }

    fn lost_answers(&self) -> usize {
        self.proxy.faults()
    }
}
