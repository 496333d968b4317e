//! What the stand-in knows of issues. A pull request is an issue too, and shares their numbers.

use serde_json::{Value, json};

use super::project::{Project, user};

/// The repository to which an issue is transferred.
pub const ELSEWHERE: &str = "acme/elsewhere";

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Place {
    #[default]
    Here,
    Transferred,
    Deleted,
}

#[derive(Default)]
pub struct Issue {
    pub id: u64,
    pub author: String,
    pub title: String,
    pub body: String,
    pub labels: Vec<String>,
    /// When, and with which `state_reason`.
    pub closed: Option<(String, String)>,
    /// When the body was last changed, and by whom.
    pub edited: Option<(String, String)>,
    pub created_at: String,
    pub updated_at: String,
    pub comments: Vec<Value>,
    pub events: Vec<Value>,
    /// Numbers.
    pub blocked_by: Vec<u64>,
    pub sub_issues: Vec<u64>,
    pub place: Place,
}

impl Issue {
    pub fn has_label(&self, name: &str) -> bool {
        self.labels.iter().any(|label| label.eq_ignore_ascii_case(name))
    }
}

impl Project {
    pub fn issue(&mut self, number: u64) -> &mut Issue {
        self.issues.get_mut(&number).expect("there is no such issue")
    }

    pub fn open_issue(&mut self, login: &str, title: &str, body: &str) -> u64 {
        let (number, id, now) = (self.issues.len() as u64 + 1, 1000 + self.new_id(), self.now());
        let [author, title, body] = [login, title, body].map(String::from);
        let issue =
            Issue { id, author, title, body, created_at: now.clone(), updated_at: now, ..Issue::default() };
        self.issues.insert(number, issue);
        number
    }

    fn touch(&mut self, number: u64) -> &mut Issue {
        self.issue(number).updated_at = self.now();
        self.issue(number)
    }

    fn record(&mut self, login: &str, number: u64, kind: &str, mut event: Value) {
        (event["id"], event["event"]) = (json!(self.new_id()), json!(kind));
        (event["actor"], event["created_at"]) = (user(login), json!(self.now()));
        self.touch(number).events.push(event);
    }

    pub fn comment(&mut self, login: &str, number: u64, text: &str) -> Value {
        let (id, now) = (self.new_id(), self.now());
        let comment =
            json!({"id": id, "user": user(login), "body": text, "created_at": now, "updated_at": now});
        self.touch(number).comments.push(comment.clone());
        comment
    }

    /// As the repository spells it.
    pub fn known_label(&self, name: &str) -> Option<String> {
        self.labels.iter().find(|label| label.eq_ignore_ascii_case(name)).cloned()
    }

    /// A label that the repository lacks is made.
    pub fn add_label(&mut self, login: &str, number: u64, name: &str) {
        let name = self.known_label(name).unwrap_or_else(|| {
            self.labels.push(name.into());
            name.into()
        });
        if !self.issue(number).has_label(&name) {
            self.record(login, number, "labeled", json!({"label": {"name": name, "color": "cccccc"}}));
            self.issue(number).labels.push(name);
        }
    }

    /// False if the issue does not have it.
    pub fn remove_label(&mut self, login: &str, number: u64, name: &str) -> bool {
        let removed =
            self.issue(number).labels.extract_if(.., |label| label.eq_ignore_ascii_case(name)).next();
        let Some(name) = removed else { return false };
        self.record(login, number, "unlabeled", json!({"label": {"name": name, "color": "cccccc"}}));
        true
    }

    /// Its labels stay. `None` reopens it.
    pub fn set_closed(&mut self, login: &str, number: u64, reason: Option<&str>) {
        if self.issue(number).closed.is_some() != reason.is_some() {
            self.issue(number).closed = reason.map(|reason| (self.now(), reason.into()));
            self.record(login, number, if reason.is_some() { "closed" } else { "reopened" }, json!({}));
        }
    }

    pub fn set_title(&mut self, login: &str, number: u64, title: &str) {
        let old = std::mem::replace(&mut self.issue(number).title, title.into());
        if old != title {
            self.record(login, number, "renamed", json!({"rename": {"from": old, "to": title}}));
        }
    }

    /// It leaves no event. Only GraphQL tells of it.
    pub fn set_body(&mut self, login: &str, number: u64, body: &str) {
        let edited = Some((self.now(), login.into()));
        if self.issue(number).body != body {
            let issue = self.touch(number);
            (issue.body, issue.edited) = (body.into(), edited);
        }
    }

    /// What a merge into the default branch does with `Closes #1` and the like.
    pub fn close_those_named(&mut self, login: &str, text: &str) {
        let keyword = r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? +([\w.-]+/[\w.-]+)?#(\d+)\b";
        for found in regex_lite::Regex::new(keyword).unwrap().captures_iter(text) {
            let number = found[2].parse().unwrap();
            if found.get(1).is_none_or(|name| name.as_str() == self.name) && self.issues.contains_key(&number)
            {
                self.set_closed(login, number, Some("completed"));
            }
        }
    }

    pub fn label_json(&self, name: &str) -> Value {
        json!({"id": self.labels.iter().position(|label| label == name).unwrap_or_default() + 1, "name": name})
    }

    pub fn labels_json(&self, number: u64) -> Value {
        self.issues[&number].labels.iter().map(|name| self.label_json(name)).collect()
    }

    pub fn issue_json(&self, number: u64) -> Value {
        let (issue, pull) = (&self.issues[&number], self.pulls.get(&number));
        let name = if issue.place == Place::Transferred { ELSEWHERE } else { &self.name };
        let repository = format!("{}/api/v3/repos/{name}", self.url);
        let open =
            |numbers: &[u64]| numbers.iter().filter(|other| self.issues[other].closed.is_none()).count();
        let blocked = self.issues.iter().filter(|(_, other)| other.blocked_by.contains(&number));
        let blocked: Vec<_> = blocked.map(|(other, _)| *other).collect();
        let (parts, done) = (issue.sub_issues.len(), issue.sub_issues.len() - open(&issue.sub_issues));
        let mut fields = json!({
            "id": issue.id, "number": number, "user": user(&issue.author),
            "url": format!("{repository}/issues/{number}"), "repository_url": repository,
            "html_url": format!("{}/{name}/{}/{number}", self.url, if pull.is_some() { "pull" } else { "issues" }),
            "title": issue.title, "body": Some(&issue.body).filter(|body| !body.is_empty()),
            "labels": self.labels_json(number), "comments": issue.comments.len(),
            "state": if issue.closed.is_some() { "closed" } else { "open" },
            "closed_at": issue.closed.as_ref().map(|closed| &closed.0),
            "state_reason": issue.closed.as_ref().map(|closed| &closed.1),
            "created_at": issue.created_at, "updated_at": issue.updated_at,
            // A private member shows like this, whatever their rights.
            "author_association": "CONTRIBUTOR",
            "issue_dependencies_summary": {
                "blocked_by": open(&issue.blocked_by), "total_blocked_by": issue.blocked_by.len(),
                "blocking": open(&blocked), "total_blocking": blocked.len(),
            },
            "sub_issues_summary": {"total": parts, "completed": done, "percent_completed": done * 100 / parts.max(1)},
        });
        if let Some(pull) = pull {
            fields["pull_request"] = json!({"html_url": fields["html_url"]});
            fields["state"] = json!(if pull.last_head.is_some() { "closed" } else { "open" });
        }
        fields
    }
}
