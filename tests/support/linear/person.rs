//! What people and integrations do and see in Linear.

use chrono::TimeDelta;
use serde_json::{Value, json};

use super::server::Linear;
use super::workspace::{Actor, Workspace, list, new_id};

impl Linear {
    fn with<T>(&self, id: &str, act: impl FnOnce(&mut Workspace, usize) -> T) -> T {
        let workspace = &mut self.lock().workspace;
        let at = workspace.find(id).expect("there is no such issue");
        act(workspace, at)
    }

    /// Returns its id. It is in the team `ENG`.
    pub fn create(&self, actor: Actor, title: &str, description: &str, state: &str) -> String {
        let (id, workspace) = (new_id(), &mut self.lock().workspace);
        let state = named(&workspace.teams[0], state);
        workspace.create(actor, &id, 0, json!({"title": title, "description": description, "state": state}));
        id
    }

    /// After this, changes to the issues so far are recorded.
    pub fn let_first_minutes_pass(&self) {
        self.lock().workspace.now += TimeDelta::minutes(3);
    }

    pub fn issue(&self, id: &str) -> Value {
        self.with(id, |workspace, at| workspace.issues[at].clone())
    }

    /// Oldest first.
    pub fn issues(&self) -> Vec<Value> {
        self.lock().workspace.issues.clone()
    }

    /// Sets fields such as `title`, `description` and `priority`.
    pub fn edit(&self, actor: Actor, id: &str, fields: Value) {
        self.with(id, |workspace, at| workspace.change(actor, at, fields));
    }

    pub fn set_state(&self, actor: Actor, id: &str, state: &str) {
        let state = self.with(id, |workspace, at| named(workspace.team_of(at), state));
        self.edit(actor, id, json!({"state": state}));
    }

    /// `group/name` is a label in a group.
    pub fn add_label(&self, actor: Actor, id: &str, name: &str) {
        let grouped = name.split_once('/').filter(|(group, _)| !group.contains(':'));
        let (parent, name) =
            grouped.map_or((Value::Null, name), |(group, name)| (json!({"name": group}), name));
        self.with(id, |workspace, at| {
            let known =
                workspace.labels.iter().find(|label| label["name"] == name && label["parent"] == parent);
            let label = known.cloned().unwrap_or_else(|| {
                workspace.labels.push(json!({"id": new_id(), "name": name, "parent": parent, "team": null}));
                workspace.labels.last().unwrap().clone()
            });
            let labels = [list(&workspace.issues[at]["labels"]), &[label]].concat();
            workspace.change(actor, at, json!({"labels": labels}));
        });
    }

    pub fn say(&self, actor: Actor, id: &str, text: &str) {
        self.with(id, |workspace, at| workspace.comment(actor, at, &new_id(), text));
    }

    pub fn relate(&self, from: &str, kind: &str, to: &str) {
        self.with(to, |workspace, at| workspace.relate(&new_id(), workspace.find(from).unwrap(), kind, at));
    }

    pub fn archive(&self, id: &str) {
        self.edit(Actor::Member, id, json!({"archivedAt": self.issue(id)["updatedAt"]}));
    }

    /// It gets a new identifier there, and the state of the same name.
    pub fn move_to_other_team(&self, id: &str) {
        self.with(id, |workspace, at| {
            let (mut fields, issue) = (workspace.place_in(1), &workspace.issues[at]);
            fields["state"] = named(&workspace.teams[1], issue["state"]["name"].as_str().unwrap());
            fields["previousIdentifiers"] = json!([issue["identifier"]]);
            workspace.change(Actor::Member, at, fields);
        });
    }

    /// In the team `ENG`. Without a new name, the state is deleted.
    pub fn rename_state(&self, old: &str, new: Option<&str>) {
        let workspace = &mut self.lock().workspace;
        let id = named(&workspace.teams[0], old)["id"].clone();
        let states = workspace.teams[0]["states"].as_array_mut().unwrap();
        states.retain(|state| new.is_some() || state["id"] != id);
        let all = states.iter_mut().chain(workspace.issues.iter_mut().map(|issue| &mut issue["state"]));
        all.filter(|state| state["id"] == id).for_each(|state| state["name"] = json!(new));
    }
}

fn named(team: &Value, state: &str) -> Value {
    list(&team["states"]).iter().find(|known| known["name"] == state).expect("there is no such state").clone()
}
