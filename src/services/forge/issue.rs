//! An issue and its parts, read from the JSON of either forge.

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::base::clock::Time;

fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(from: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or_default())
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub(super) struct Account {
    pub login: String,
}

/// Gitea shows what was imported from another site under the account that imported it.
fn author<'a>(user: &'a Option<Account>, original_author: &str) -> Option<&'a str> {
    user.as_ref().filter(|_| original_author.is_empty()).map(|user| user.login.as_str())
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Label {
    #[serde(default)]
    pub(super) id: i64,
    pub name: String,
}

/// A file that Gitea keeps with an issue or a comment.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Upload {
    pub name: String,
    pub uuid: String,
    pub created_at: Time,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Issue {
    pub(super) id: u64,
    pub number: u64,
    pub title: String,
    #[serde(default, deserialize_with = "or_default")]
    pub body: String,
    #[serde(rename = "html_url")]
    pub url: String,
    state: String,
    #[serde(default, deserialize_with = "or_default")]
    pub labels: Vec<Label>,
    pub created_at: Time,
    pub updated_at: Time,
    #[serde(default, rename = "comments")]
    pub comment_count: u64,
    #[serde(default, rename = "assets", deserialize_with = "or_default")]
    pub uploads: Vec<Upload>,
    user: Option<Account>,
    #[serde(default)]
    original_author: String,
    #[serde(default)]
    pull_request: Value,
    #[serde(default)]
    issue_dependencies_summary: Value,
}

impl Issue {
    pub fn author(&self) -> Option<&str> {
        author(&self.user, &self.original_author)
    }

    pub fn is_open(&self) -> bool {
        self.state == "open"
    }

    pub fn is_pull_request(&self) -> bool {
        !self.pull_request.is_null()
    }

    /// Where it is now, which after a rename or a transfer is not where it was asked for.
    pub fn project(&self) -> String {
        let mut parts = self.url.rsplit('/').skip(2);
        let name = parts.next().unwrap_or_default();
        format!("{}/{name}", parts.next().unwrap_or_default())
    }

    pub fn label_names(&self) -> impl Iterator<Item = &str> {
        self.labels.iter().map(|label| label.name.as_str())
    }

    pub(super) fn may_have_blockers(&self) -> bool {
        self.issue_dependencies_summary["total_blocked_by"] != 0
    }

    pub(super) fn path(&self) -> String {
        format!("/repos/{}/issues/{}", self.project(), self.number)
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct IssueComment {
    pub id: u64,
    #[serde(default, deserialize_with = "or_default")]
    pub body: String,
    pub created_at: Time,
    #[serde(default, rename = "assets", deserialize_with = "or_default")]
    pub uploads: Vec<Upload>,
    user: Option<Account>,
    #[serde(default)]
    original_author: String,
}

impl IssueComment {
    pub fn author(&self) -> Option<&str> {
        author(&self.user, &self.original_author)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub change: Change,
    pub actor: Option<String>,
    pub at: Time,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Labelled(String),
    Unlabelled(String),
    Retitled,
    Closed,
}

#[derive(Deserialize)]
pub(super) struct EventJson {
    #[serde(alias = "type")]
    event: String,
    #[serde(alias = "user")]
    actor: Option<Account>,
    created_at: Time,
    label: Option<Label>,
    body: Option<String>,
}

impl EventJson {
    pub fn event(self) -> Option<Event> {
        let change = match (self.event.as_str(), self.body.as_deref()) {
            ("labeled", _) | ("label", Some("1")) => Change::Labelled(self.label?.name),
            ("unlabeled" | "label", _) => Change::Unlabelled(self.label?.name),
            ("renamed" | "change_title", _) => Change::Retitled,
            ("closed" | "close", _) => Change::Closed,
            _ => return None,
        };
        Some(Event { change, actor: self.actor.map(|actor| actor.login), at: self.created_at })
    }
}

#[derive(Debug, Deserialize)]
pub struct Repository {
    /// Its present name.
    pub full_name: String,
    #[serde(default)]
    pub archived: bool,
    pub has_issues: Option<bool>,
    #[serde(default)]
    permissions: Value,
    #[serde(default)]
    internal_tracker: Value,
}

impl Repository {
    /// Whether the token's account may. The token itself may have fewer rights.
    pub fn can_push(&self) -> bool {
        self.permissions["push"] == true
    }

    pub fn has_blockers(&self) -> bool {
        self.internal_tracker["enable_issue_dependencies"] != false
    }
}
