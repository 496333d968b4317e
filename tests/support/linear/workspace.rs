//! What the workspace holds, as JSON under Linear's field names, and how a change is recorded.

use chrono::{DateTime, SecondsFormat, TimeDelta, Utc};
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Actor {
    /// The key's owner: the worker, or the person whose key it has.
    Me,
    Member,
    Guest,
    /// An agent with an account.
    App,
    /// An integration that acts in a member's name.
    Integration,
    /// Someone on Slack or in mail.
    External,
}

const STATES: [(&str, &str); 9] = [
    ("Not started", "backlog"),
    ("Todo", "unstarted"),
    ("Ready", "unstarted"),
    ("In progress", "started"),
    ("Review", "started"),
    ("Blocked", "started"),
    ("Done", "completed"),
    ("Canceled", "canceled"),
    ("Duplicate", "duplicate"),
];

impl Actor {
    pub fn user(self) -> Value {
        let name = match self {
            Actor::External => return Value::Null,
            Actor::Integration => "Member".into(),
            other => format!("{other:?}"),
        };
        json!({"id": name, "name": name, "isMe": self == Actor::Me, "guest": self == Actor::Guest, "app": self == Actor::App})
    }

    pub fn bot(self) -> Value {
        json!(matches!(self, Actor::Integration | Actor::External).then(|| json!({"type": "slack"})))
    }

    pub fn external(self) -> Value {
        json!((self == Actor::External).then(|| json!({"id": "external"})))
    }
}

pub struct Workspace {
    pub teams: Vec<Value>,
    pub issues: Vec<Value>,
    pub labels: Vec<Value>,
    pub now: DateTime<Utc>,
    numbers: u64,
}

pub fn new_id() -> String {
    uuid::Uuid::new_v4().to_string()
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Lists are newest first.
pub fn prepend(list: &mut Value, item: Value) {
    list.as_array_mut().unwrap().insert(0, item);
}

/// Linear keeps a document, and writes its Markdown anew.
fn rewritten(markdown: &str) -> String {
    markdown.trim().replace("\r\n", "\n").replace("\n- ", "\n* ")
}

impl Workspace {
    pub fn new() -> Workspace {
        let team = |key: &str| {
            let states = STATES.iter().enumerate();
            let states = states.map(
                |(at, (name, kind))| json!({"id": new_id(), "name": name, "type": kind, "position": at}),
            );
            let members = [Actor::Me.user(), Actor::Member.user()];
            json!({"id": new_id(), "key": key, "states": Vec::from_iter(states), "members": members})
        };
        Workspace {
            teams: vec![team("ENG"), team("OPS")],
            issues: vec![],
            labels: vec![],
            now: Utc::now(),
            numbers: 0,
        }
    }

    fn tick(&mut self) -> Value {
        self.now = (self.now + TimeDelta::milliseconds(1)).max(Utc::now());
        self.now.to_rfc3339_opts(SecondsFormat::Millis, true).into()
    }

    /// By id or identifier.
    pub fn find(&self, id: &str) -> Option<usize> {
        let id = json!(id);
        let is_it = |issue: &Value| {
            issue["id"] == id
                || issue["identifier"] == id
                || list(&issue["previousIdentifiers"]).contains(&id)
        };
        self.issues.iter().position(is_it)
    }

    pub fn team_of(&self, at: usize) -> &Value {
        self.teams.iter().find(|team| team["id"] == self.issues[at]["team"]["id"]).unwrap()
    }

    /// The fields that follow from being in that team.
    pub fn place_in(&mut self, team: usize) -> Value {
        self.numbers += 1;
        let team = &self.teams[team];
        let identifier = format!("{}-{}", team["key"].as_str().unwrap(), self.numbers);
        let url = format!("https://linear.app/acme/issue/{identifier}/its-title");
        json!({"identifier": identifier, "url": url, "team": {"id": team["id"], "key": team["key"]}, "state": team["states"][0]})
    }

    pub fn create(&mut self, actor: Actor, id: &str, team: usize, fields: Value) -> usize {
        let now = self.tick();
        self.issues.push(json!({
            "id": id, "createdAt": now, "archivedAt": null, "trashed": null, "description": null, "priority": 0,
            "creator": actor.user(), "botActor": actor.bot(), "externalUserCreator": actor.external(),
            "asksExternalUserRequester": null, "integrationSourceType": actor.bot()["type"],
            "previousIdentifiers": [], "labels": [], "inverseRelations": [], "comments": [], "history": [],
        }));
        let (at, place) = (self.issues.len() - 1, self.place_in(team));
        self.change(actor, at, place);
        self.change(actor, at, fields);
        self.issues[at]["updatedAt"] = now;
        at
    }

    /// Changes in an issue's first 3 minutes leave no entry in its history.
    pub fn change(&mut self, actor: Actor, at: usize, mut fields: Value) {
        self.admit(actor);
        let (now, old) = (self.tick(), self.issues[at].clone());
        if let Some(text) = fields["description"].as_str() {
            fields["description"] = rewritten(text).into();
        }
        let issue = &mut self.issues[at];
        issue.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        issue["updatedAt"] = now.clone();
        if self.now - old["createdAt"].as_str().unwrap().parse::<DateTime<Utc>>().unwrap()
            < TimeDelta::minutes(3)
        {
            return;
        }
        let if_changed =
            |field: &str, value: &Value| if old[field] == issue[field] { Value::Null } else { value.clone() };
        let only_in = |one: &Value, other: &Value| {
            json!(Vec::from_iter(
                list(&one["labels"]).iter().filter(|label| !list(&other["labels"]).contains(label))
            ))
        };
        let editors = json!(Vec::from_iter(Some(actor.user()).filter(Value::is_object)));
        let entry = json!({
            "createdAt": now, "updatedAt": now, "actor": actor.user(), "botActor": actor.bot(),
            "fromStateId": if_changed("state", &old["state"]["id"]),
            "toStateId": if_changed("state", &issue["state"]["id"]),
            "fromTitle": if_changed("title", &old["title"]),
            "updatedDescription": if_changed("description", &json!(true)),
            "descriptionUpdatedBy": if_changed("description", &editors),
            "addedLabels": if_changed("labels", &only_in(issue, &old)),
            "removedLabels": if_changed("labels", &only_in(&old, issue)),
        });
        prepend(&mut issue["history"], entry);
    }

    pub fn comment(&mut self, actor: Actor, at: usize, id: &str, body: &str) {
        self.admit(actor);
        let now = self.tick();
        let comment = json!({
            "id": id, "body": rewritten(body), "createdAt": now, "quotedText": null,
            "user": actor.user(), "botActor": actor.bot(), "externalUser": actor.external(),
        });
        prepend(&mut self.issues[at]["comments"], comment);
        self.issues[at]["updatedAt"] = now;
    }

    pub fn relate(&mut self, id: &str, from: usize, kind: &str, to: usize) {
        let relation = json!({"id": id, "type": kind, "issue": {"id": self.issues[from]["id"]}});
        prepend(&mut self.issues[to]["inverseRelations"], relation);
    }

    /// A guest acts only in a team that has that guest.
    fn admit(&mut self, actor: Actor) {
        if actor == Actor::Guest && !list(&self.teams[0]["members"]).contains(&actor.user()) {
            prepend(&mut self.teams[0]["members"], actor.user());
        }
    }
}
