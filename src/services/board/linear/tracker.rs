//! Issues as tasks.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::board::LinearBoard;
use super::client::{chosen_id, part};
use super::failure::{Failure, Outcome};
use super::issue::{Issue, Label, REPOS, User, VERSION, is_member};
use super::release::{Release, Unreleased};
use super::team::{CLOSED, Team};
use super::{files, queries};
use crate::base::clock::{self, Time};
use crate::base::sort;
use crate::config::link;
use crate::config::schema::Stage;
use crate::model::Note;
use crate::services::board::{
    Attachment, BoardError, BoardResult, Body, Card, Comment, Listing, Tracker, issue_text,
};

const STATE_COLOR: &str = "#95a2b3";
const MOST_IDS: usize = 250;
const AS_RELEASED: &str =
    "A guest or an integration changed the description. This is the one that was released.";
const WITHHELD: &str = "The description is left out: a guest or an integration wrote in it, and no member has released it since.";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Remark {
    id: String,
    body: String,
    created_at: Time,
    quoted_text: Option<String>,
    user: Option<User>,
    bot_actor: Option<IgnoredAny>,
    external_user: Option<IgnoredAny>,
}

impl Remark {
    fn is_own(&self) -> bool {
        self.user.as_ref().is_some_and(|user| user.is_me)
    }
}

fn filled(card: &Card, position: usize) -> Option<&Vec<String>> {
    card.route.filled.iter().find(|(at, _)| *at == position).map(|(_, values)| values)
}

#[async_trait]
impl Tracker for LinearBoard {
    /// A repeated create makes no twin, so nothing has to wait for a listing.
    fn query_lag(&self) -> Duration {
        Duration::ZERO
    }

    fn key(&self) -> String {
        format!("linear:{}/{}", self.place.workspace.to_lowercase(), self.place.team.to_uppercase())
    }

    async fn identity(&self) -> BoardResult<String> {
        Ok(format!("linear:{}", self.team().await?.id))
    }

    async fn stage_name(&self, stage: Stage) -> BoardResult<Option<String>> {
        Ok(self.team().await?.state(stage).map(|state| state.name.clone()))
    }

    async fn missing_stages(&self) -> BoardResult<Vec<Stage>> {
        let team = self.team_as_it_is().await?;
        Ok(Stage::ALL.into_iter().filter(|stage| team.state(*stage).is_none()).collect())
    }

    async fn create_stages(&self, stages: &[Stage]) -> BoardResult<()> {
        let team = self.team_as_it_is().await?;
        for stage in stages.iter().filter(|stage| team.state(**stage).is_none()) {
            let kind = match stage {
                Stage::Unreleased => "backlog",
                Stage::Ready => "unstarted",
                Stage::InProgress | Stage::Review | Stage::Blocked => "started",
                Stage::Done => "completed",
            };
            let name = self.schema.stages.name(*stage);
            let input = json!({"teamId": team.id, "name": name, "type": kind, "color": STATE_COLOR});
            self.client.write(queries::CREATE_STATE, &json!({"input": input})).await?;
        }
        self.forget_team();
        Ok(())
    }

    async fn cards_in(&self, stage: Stage) -> BoardResult<Listing> {
        let name_in = |team: Option<&Team>| {
            team.and_then(|team| team.state(stage))
                .map_or(self.schema.stages.name(stage), |state| &state.name)
                .to_string()
        };
        let asked = name_in(self.known_team().as_deref());
        let (mut team, mut issues) = self.issues(self.in_state(stage, &asked)).await?;
        let name = name_in(Some(&team));
        if !name.eq_ignore_ascii_case(&asked) {
            (team, issues) = self.issues(self.in_state(stage, &name)).await?;
        }
        let mut cards = Vec::new();
        for issue in issues.iter().filter(|issue| !issue.is_gone()) {
            cards.extend(if issue.is_cut() { self.card(&issue.id).await? } else { Some(issue.card(&team)) });
        }
        cards.retain(|card| card.stage == Some(stage));
        Ok(Listing { cards, broken: Vec::new() })
    }

    async fn done_since(&self, since: Time) -> BoardResult<Vec<String>> {
        let team = self.team().await?;
        let mut filter = self.in_state(Stage::Done, self.schema.stages.name(Stage::Done));
        filter["updatedAt"] = json!({"gte": clock::rfc3339(since)});
        let done = self
            .index(filter)
            .await?
            .into_iter()
            .filter(|issue| team.stage_of(&issue.state) == Some(Stage::Done));
        Ok(done.map(|issue| issue.id).collect())
    }

    async fn open_among(&self, ids: &HashSet<String>) -> BoardResult<Vec<Card>> {
        let ids: Vec<_> = ids.iter().filter_map(|id| link::dashed(id)).take(MOST_IDS).collect();
        let (team, issues) =
            self.issues(json!({"id": {"in": ids}, "state": {"type": {"nin": CLOSED}}})).await?;
        let cards = issues.iter().filter(|issue| !issue.is_gone()).map(|issue| issue.card(&team));
        Ok(cards.filter(|card| !matches!(card.stage, Some(Stage::Ready | Stage::Done))).collect())
    }

    fn requests_made(&self) -> u64 {
        self.client.requests_made()
    }

    async fn card(&self, id: &str) -> BoardResult<Option<Card>> {
        let team = self.team().await?;
        let Some(mut issue) = self.issue(id).await? else { return Ok(None) };
        // Linear archives closed issues by itself, and they must go on unblocking others.
        let is_done = team.stage_of(&issue.state) == Some(Stage::Done) && issue.trashed != Some(true);
        if issue.is_gone() && !is_done {
            return Ok(None);
        }
        // A Ready card stays as it is listed, since it waits if an outsider has changed it.
        if team.stage_of(&issue.state) != Some(Stage::Ready) {
            let mut labels = std::mem::take(&mut issue.labels.nodes);
            let release = Release::of(&issue, &team);
            labels.retain(|label| !release.is_outsiders_label(&label.id));
            (issue.title, issue.labels.nodes) = (release.title().to_string(), labels);
        }
        Ok(Some(issue.card(&team)))
    }

    async fn why_unreleased(&self, card: &Card) -> BoardResult<Option<&'static str>> {
        let Some(version) = filled(card, VERSION).and_then(|values| values.first()) else { return Ok(None) };
        Ok(self.why_not_released(&card.id, version).await?.map(Unreleased::message))
    }

    async fn repos(&self, card: &Card) -> BoardResult<Vec<String>> {
        let cause = "it names no repository; give it a label `repo:NAME`, or set `repos` in `_schema.md`";
        let repos = filled(card, REPOS).unwrap_or(&self.schema.repos);
        if repos.is_empty() { Err(BoardError::Refused(cause.into())) } else { Ok(repos.clone()) }
    }

    async fn body(&self, id: &str) -> BoardResult<Body> {
        let (team, issue) = (self.team().await?, self.existing(id).await?);
        let release = Release::of(&issue, &team);
        let (text, missing) = match release.has_outsiders_description().then(|| self.released_text(&issue.id))
        {
            None => (issue.text(), None),
            Some(Some(released)) => (released, Some(AS_RELEASED.into())),
            Some(None) => (String::new(), Some(WITHHELD.into())),
        };
        let is_plain = |label: &&Label| {
            !label.is_setting() && label.repo().is_none() && !release.is_outsiders_label(&label.id)
        };
        let labels: Vec<_> = issue.labels.nodes.iter().filter(is_plain).map(Label::full_name).collect();
        let mut properties = format!("Issue: {}\n", issue.identifier);
        if !labels.is_empty() {
            properties += &format!("Labels: {}\n", issue_text::visible(&labels.join(", ")));
        }
        Ok(Body {
            files: files::in_markdown(&self.client, &text),
            text,
            properties,
            missing: Vec::from_iter(missing),
        })
    }

    async fn comments(&self, id: &str) -> BoardResult<Vec<Comment>> {
        let comment = |remark: Remark| {
            let is_own = remark.is_own();
            let comment =
                issue_text::comment(remark.id, &remark.body, remark.user.and_then(|user| user.id), is_own);
            let passage = remark.quoted_text.as_deref().map(issue_text::visible);
            Comment { files: files::in_markdown(&self.client, &comment.text), passage, ..comment }
        };
        Ok(self.remarks(id).await?.into_iter().map(comment).collect())
    }

    async fn fetch(&self, attachment: &Attachment, limit: u64) -> Result<Vec<u8>, String> {
        files::fetch(&self.client, attachment, limit).await
    }

    /// The key may be a person's, whose edits look the same.
    async fn is_own_edit(&self, _card: &Card) -> BoardResult<bool> {
        Ok(false)
    }

    async fn set_stage(&self, id: &str, stage: Stage) -> BoardResult<()> {
        let issue = self.writable(id).await?;
        let to = |team: Arc<Team>| -> BoardResult<Value> {
            let state = team.required(stage, &self.schema).map_err(BoardError::Schema)?;
            Ok(json!({"id": issue.id, "input": {"stateId": state.id}}))
        };
        if let Ok(variables) = to(self.team().await?) {
            match self.client.write(queries::UPDATE_ISSUE, &variables).await {
                // The state may have been deleted since the team was read.
                Err(Failure::Invalid(_) | Failure::Board(BoardError::Gone(_))) => {}
                outcome => return Ok(outcome.map(drop)?),
            }
        }
        Ok(self.client.write(queries::UPDATE_ISSUE, &to(self.fresh_team().await?)?).await.map(drop)?)
    }

    async fn add_note(&self, id: &str, note: &Note) -> BoardResult<()> {
        let body = issue_text::signed(&note.text, &note.marker);
        let input = json!({"id": chosen_id(&[id, &note.marker]), "issueId": id, "body": body});
        match self.client.create_once(queries::CREATE_COMMENT, input).await {
            Err(Failure::Invalid(cause)) => self.writable(id).await.and(Err(BoardError::TextRefused(cause))),
            outcome => Ok(outcome?),
        }
    }

    async fn has_note(&self, id: &str, marker: &str) -> BoardResult<bool> {
        let is_it = |remark: &Remark| issue_text::split_marker(&remark.body).1.as_deref() == Some(marker);
        Ok(self.remarks(id).await?.iter().any(|remark| remark.is_own() && is_it(remark)))
    }
}

impl LinearBoard {
    fn in_state(&self, stage: Stage, name: &str) -> Value {
        let named = json!({"name": {"eqIgnoreCase": name}});
        let state =
            if stage == Stage::Done { json!({"or": [named, {"type": {"in": CLOSED}}]}) } else { named };
        self.in_team(json!({"state": state}))
    }

    async fn issues(&self, filter: Value) -> Outcome<(Arc<Team>, Vec<Issue>)> {
        let variables = json!({"team": self.place.team, "filter": filter});
        let data = self.client.read(queries::ISSUES, &variables).await?;
        let team = self.keep_team(&data)?;
        Ok((team, self.client.rest(part(&data, "/issues")?, queries::ISSUES, variables, "/issues").await?))
    }

    /// Archived issues too, with few of their fields.
    pub(super) async fn index(&self, filter: Value) -> Outcome<Vec<Issue>> {
        let issues: Vec<Issue> =
            self.client.list(queries::INDEX, json!({"filter": filter}), "/issues").await?;
        Ok(issues.into_iter().filter(|issue| issue.trashed != Some(true)).collect())
    }

    /// The comments of members and of the worker, oldest first.
    async fn remarks(&self, id: &str) -> Outcome<Vec<Remark>> {
        let mut remarks: Vec<Remark> =
            self.client.list(queries::COMMENTS, json!({"id": id}), "/issue/comments").await?;
        remarks.retain(|remark| {
            is_member(remark.user.as_ref(), remark.bot_actor.is_some()) && remark.external_user.is_none()
        });
        // They come newest first, which decides between equal times.
        remarks.reverse();
        sort::by_key(&mut remarks, |remark| remark.created_at);
        Ok(remarks)
    }
}
