//! Issues as Linear gives them, and as cards.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::client::Page;
use super::team::{State, Team};
use crate::base::clock::Time;
use crate::config::schema::Stage;
use crate::services::board::{Card, Route, is_placeholder, issue_text};

/// Positions in a card's route. A Ready card's route also has the time of its last change, so that a change
/// between its examination and its claim has it examined again.
pub const REPOS: usize = 0;
pub const VERSION: usize = 1;

/// What a listing does not ask for is empty.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Issue {
    pub id: String,
    /// Such as `ENG-12`. It changes with the team.
    pub identifier: String,
    pub url: String,
    pub team: TeamName,
    pub state: State,
    pub labels: Page<Label>,
    pub updated_at: Time,
    pub archived_at: Option<Time>,
    pub trashed: Option<bool>,
    #[serde(default)]
    pub title: String,
    #[serde(default)]
    priority: f64,
    #[serde(default)]
    pub created_at: Time,
    #[serde(default)]
    inverse_relations: Page<Relation>,
    pub description: Option<String>,
    creator: Option<User>,
    bot_actor: Option<IgnoredAny>,
    integration_source_type: Option<IgnoredAny>,
    external_user_creator: Option<IgnoredAny>,
    asks_external_user_requester: Option<IgnoredAny>,
    #[serde(default)]
    pub history: Page<Change>,
}

#[derive(Deserialize)]
pub struct TeamName {
    pub id: String,
    pub key: String,
}

#[derive(Deserialize)]
pub struct Label {
    pub id: String,
    name: String,
    parent: Option<Group>,
    pub team: Option<TeamName>,
}

#[derive(Deserialize)]
struct Group {
    name: String,
}

#[derive(Deserialize)]
struct Relation {
    #[serde(rename = "type")]
    kind: String,
    issue: Related,
}

#[derive(Deserialize)]
struct Related {
    id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct User {
    pub id: Option<String>,
    pub is_me: bool,
    pub guest: bool,
    app: bool,
}

/// An entry of the history: what one actor changed within a short time.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    pub created_at: Time,
    pub updated_at: Time,
    pub actor: Option<User>,
    pub bot_actor: Option<IgnoredAny>,
    pub from_state_id: Option<String>,
    pub to_state_id: Option<String>,
    pub from_title: Option<String>,
    pub updated_description: Option<bool>,
    pub description_updated_by: Option<Vec<User>>,
    pub added_labels: Option<Vec<Label>>,
    pub removed_labels: Option<Vec<Label>>,
}

/// Whether a member or the worker acted, and no integration in that name.
pub fn is_member(user: Option<&User>, is_through_bot: bool) -> bool {
    user.is_some_and(|user| match user.is_me {
        true => user.app || !is_through_bot,
        false => !(user.guest || user.app || is_through_bot),
    })
}

impl Label {
    /// The label `opus` in the group `model` reads as `model:opus`.
    pub fn full_name(&self) -> String {
        self.parent.as_ref().map_or(self.name.clone(), |group| format!("{}:{}", group.name, self.name))
    }

    pub fn is_in_group(&self) -> bool {
        self.parent.is_some()
    }

    pub fn repo(&self) -> Option<String> {
        issue_text::repos([self.full_name().as_str()]).pop()
    }

    pub fn is_setting(&self) -> bool {
        !issue_text::settings([self.full_name().as_str()]).is_empty()
    }
}

impl Issue {
    pub fn is_by_member(&self) -> bool {
        let from_outside =
            [self.integration_source_type, self.external_user_creator, self.asks_external_user_requester];
        is_member(self.creator.as_ref(), self.bot_actor.is_some()) && from_outside.iter().all(Option::is_none)
    }

    pub fn is_gone(&self) -> bool {
        self.trashed == Some(true) || self.archived_at.is_some()
    }

    /// It has more labels or relations than were asked for.
    pub fn is_cut(&self) -> bool {
        self.labels.page_info.has_next_page || self.inverse_relations.page_info.has_next_page
    }

    pub fn blockers(&self) -> Vec<String> {
        let blocking = self.inverse_relations.nodes.iter().filter(|relation| relation.kind == "blocks");
        blocking.map(|relation| relation.issue.id.clone()).collect()
    }

    pub fn route(&self) -> Route {
        let mut repos: Vec<_> = self.labels.nodes.iter().filter_map(Label::repo).collect();
        // Linear keeps no order among labels.
        repos.sort();
        Route { filled: Vec::from_iter((!repos.is_empty()).then_some((REPOS, repos))) }
    }

    /// The description as a person sees it, without the token of a card that the worker filed.
    pub fn text(&self) -> String {
        let description = self.description.as_deref().unwrap_or_default();
        let is_filed = self.creator.as_ref().is_some_and(|creator| creator.is_me);
        let lines = description.lines().filter(|line| !is_filed || token_in(line).is_none());
        issue_text::visible(&lines.collect::<Vec<_>>().join("\n"))
    }

    pub fn card(&self, team: &Team) -> Card {
        let labels: Vec<_> = self.labels.nodes.iter().map(Label::full_name).collect();
        let (stage, mut route) = (team.stage_of(&self.state), self.route());
        if stage == Some(Stage::Ready) {
            route.filled.push((VERSION, vec![self.updated_at.to_rfc3339()]));
        }
        let untitled = is_placeholder(&self.title).then_some("it has no title of its own; give it one");
        let too_many = "it has over 100 labels or 250 relations; remove some";
        Card {
            id: self.id.clone(),
            title: issue_text::visible_title(&self.title),
            url: self.url.clone(),
            status: match self.team.id == team.id {
                true => self.state.name.clone(),
                false => format!("{} in the team {}", self.state.name, self.team.key),
            },
            stage,
            priority: Some(self.priority).filter(|priority| *priority > 0.0),
            created: self.created_at,
            blocked_by: self.blockers(),
            route,
            settings: issue_text::settings(labels.iter().map(String::as_str)),
            not_a_task: untitled.or(self.is_cut().then_some(too_many)),
            ..Card::default()
        }
    }
}

/// A person may have written below it.
pub fn token_in(description: &str) -> Option<String> {
    description.lines().rev().find_map(|line| issue_text::split_marker(line).1)
}
