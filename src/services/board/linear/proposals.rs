//! New issues. The token is the description's last line, and the issue's id is derived from it.

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::board::LinearBoard;
use super::client::{chosen_id, part};
use super::failure::{Failure, Outcome};
use super::issue::{Label, token_in};
use super::queries;
use super::team::Team;
use crate::base::clock::Time;
use crate::base::sort;
use crate::base::text::{cut, fence, words};
use crate::config::schema::Stage;
use crate::model::{EntryLink, Proposal};
use crate::services::board::{BoardError, BoardResult, Proposals, issue_text};

/// How many closed issues in a row may have lost their token.
const MOST_TRIES: usize = 20;
const TITLE_LIMIT: usize = 250;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Filed {
    id: String,
    url: String,
    description: Option<String>,
    created_at: Time,
    archived_at: Option<Time>,
    trashed: Option<bool>,
}

#[async_trait]
impl Proposals for LinearBoard {
    async fn find(&self, token: &str) -> BoardResult<Vec<EntryLink>> {
        let filed = self.filed(token).await?.into_iter();
        let present = filed.filter(|issue| issue.archived_at.is_none() && issue.trashed != Some(true));
        Ok(present.map(|Filed { id, url, .. }| EntryLink { id, url }).collect())
    }

    async fn gap(&self, proposal: &Proposal) -> BoardResult<Option<String>> {
        let gap = "Linear's priorities are 1 (urgent) to 4 (low); choose one of them";
        Ok((proposal.priority.is_some() && priority(proposal).is_none()).then(|| gap.into()))
    }

    /// An issue with relations rests under another token until it has them, so that it is neither worked
    /// before its blockers nor taken for finished after a crash.
    async fn create(&self, proposal: &Proposal) -> BoardResult<EntryLink> {
        let team = self.fresh_team().await?;
        let state = team.required(proposal.stage(), &self.schema).map_err(BoardError::Schema)?;
        let description = issue_text::signed(&proposal.body, &proposal.token);
        let finished = json!({"stateId": state.id, "description": description});
        let unfinished = format!("unfinished:{}", proposal.token);
        let has_relations = !proposal.blocked_by.is_empty() || proposal.parent.is_some();

        let mut input = fields(proposal);
        input["teamId"] = json!(team.id);
        input["labelIds"] = json!(self.repo_labels(&team, &proposal.repos).await?);
        input["stateId"] = json!(state.id);
        if has_relations {
            input["stateId"] = json!(team.resting_state().unwrap_or(state).id);
            input["description"] = issue_text::signed(&proposal.body, &unfinished).into();
        }
        // A token serves again once its issue is closed, so the id also depends on the issue before.
        let earlier = if proposal.is_added() { None } else { self.filed(&proposal.token).await?.pop() };
        let mut id = earlier.map_or_else(|| chosen_id(&[&team.id, &proposal.token]), |issue| issue.id);
        for _ in 0..MOST_TRIES {
            let (url, is_finished) = match self.issue(&id).await? {
                Some(issue) => {
                    let is_closed = issue.is_gone() || team.stage_of(&issue.state) == Some(Stage::Done);
                    if is_closed && !proposal.is_added() {
                        id = chosen_id(&[&id, &proposal.token]);
                        continue;
                    }
                    let token = issue.description.as_deref().and_then(token_in);
                    (issue.url, is_closed || token.as_ref() != Some(&unfinished))
                }
                None => {
                    input["id"] = json!(id);
                    match self.client.write(queries::CREATE_ISSUE, &json!({"input": input})).await {
                        // Either an earlier try has just landed, or the id is that of a deleted issue.
                        Err(Failure::Exists) => {
                            if self.issue(&id).await?.is_none() {
                                id = chosen_id(&[&id, &proposal.token]);
                            }
                            continue;
                        }
                        created => (part(&created?, "/issue/url")?, !has_relations),
                    }
                }
            };
            if !is_finished {
                self.relate(&id, proposal, &[]).await?;
                self.client.write(queries::UPDATE_ISSUE, &json!({"id": id, "input": finished})).await?;
            }
            return Ok(EntryLink { id, url });
        }
        Err(BoardError::Refused(format!("{MOST_TRIES} closed issues have the ids that this one could have")))
    }

    async fn update(&self, id: &str, proposal: &Proposal) -> BoardResult<()> {
        let (team, issue) = (self.team().await?, self.writable(id).await?);
        let mut input = fields(proposal);
        if !proposal.repos.is_empty() {
            let wanted = self.repo_labels(&team, &proposal.repos).await?;
            let stale = issue
                .labels
                .nodes
                .iter()
                .filter(|label| label.repo().is_some() && !wanted.contains(&label.id));
            input["removedLabelIds"] = stale.map(|label| label.id.clone()).collect();
            input["addedLabelIds"] = json!(wanted);
        }
        self.relate(id, proposal, &issue.blockers()).await?;
        Ok(self.client.write(queries::UPDATE_ISSUE, &json!({"id": id, "input": input})).await.map(drop)?)
    }
}

impl LinearBoard {
    /// The worker's issues with this token, oldest first.
    async fn filed(&self, token: &str) -> Outcome<Vec<Filed>> {
        // Linear may escape the rest of the token.
        let digits = token.rsplit(|c: char| !c.is_alphanumeric()).next().unwrap_or(token);
        let filter =
            self.in_team(json!({"description": {"contains": digits}, "creator": {"isMe": {"eq": true}}}));
        let mut filed: Vec<Filed> =
            self.client.list(queries::FILED, json!({"filter": filter}), "/issues").await?;
        filed.retain(|issue| issue.description.as_deref().and_then(token_in).as_deref() == Some(token));
        sort::by_key(&mut filed, |issue| issue.created_at);
        Ok(filed)
    }

    /// The parent is only related, since Linear may close a sub-issue together with its parent.
    async fn relate(&self, id: &str, proposal: &Proposal, known: &[String]) -> Outcome<()> {
        let blockers =
            proposal.blocked_by.iter().filter(|other| !known.contains(other)).map(|other| (other, "blocks"));
        let parent = proposal.parent.iter().filter(|parent| !proposal.blocked_by.contains(parent));
        for (other, kind) in blockers.chain(parent.map(|parent| (parent, "related"))) {
            let input = json!({"id": chosen_id(&[other, kind, id]), "issueId": other, "relatedIssueId": id, "type": kind});
            match self.client.create_once(queries::CREATE_RELATION, input).await {
                Err(Failure::Invalid(_) | Failure::Board(BoardError::Gone(_))) if kind == "related" => {}
                outcome => outcome?,
            }
        }
        Ok(())
    }

    /// The ids of their labels. One that neither the team nor the workspace has is made.
    async fn repo_labels(&self, team: &Team, repos: &[String]) -> Outcome<Vec<String>> {
        if repos.is_empty() {
            return Ok(Vec::new());
        }
        let named = json!({"name": {"containsIgnoreCase": "repo"}});
        let filter = json!({"filter": {"or": [named, {"parent": named}]}});
        let mut labels: Vec<Label> = self.client.list(queries::LABELS, filter, "/issueLabels").await?;
        labels.retain(|label| label.team.as_ref().is_none_or(|owner| owner.id == team.id));
        // An issue can have only one label of a group.
        labels.retain(|label| repos.len() == 1 || !label.is_in_group());
        let mut ids = Vec::new();
        for repo in repos {
            let found = labels.iter().find(|label| label.repo().is_some_and(|name| words::same(&name, repo)));
            // Not derived from the name: the label that had that id may have been renamed.
            let id = found.map_or_else(|| uuid::Uuid::new_v4().to_string(), |label| label.id.clone());
            if found.is_none() {
                let input = json!({"id": id, "teamId": team.id, "name": format!("repo:{repo}")});
                self.client.write(queries::CREATE_LABEL, &json!({"input": input})).await?;
            }
            ids.push(id);
        }
        Ok(ids)
    }
}

fn priority(proposal: &Proposal) -> Option<u8> {
    (1..=4).find(|rank| proposal.priority == Some(f64::from(*rank)))
}

fn fields(proposal: &Proposal) -> Value {
    let mut input = json!({
        "title": cut::line(&fence::masked(&proposal.title), TITLE_LIMIT),
        "description": issue_text::signed(&proposal.body, &proposal.token),
    });
    if let Some(priority) = priority(proposal) {
        input["priority"] = priority.into();
    }
    input
}
