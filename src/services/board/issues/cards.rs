//! Issues as cards, one by one and in listings.

use std::time::Duration;

use super::board::IssueBoard;
use super::ids::{Key, name_of};
use super::release::IssueState;
use super::{labels, stage};
use crate::base::clock::{self, Clock};
use crate::base::sort;
use crate::config::schema::Stage;
use crate::services::board::{BoardError, BoardResult, Card, Listing, Route, issue_text};
use crate::services::forge::{Filter, Issue, State};

/// A forge's times are in whole seconds, so an issue that has just changed can change again and look the same.
const JUST_EDITED: Duration = Duration::from_secs(2);

pub fn is_just_edited(issue: &Issue) -> bool {
    clock::after(issue.updated_at, JUST_EDITED) >= Clock::default().now()
}

impl IssueBoard {
    pub(super) async fn card_of(&self, key: &Key, issue: &Issue) -> BoardResult<Card> {
        let id = self.ids.id(key);
        let plain =
            Card { id: id.clone(), url: issue.url.clone(), created: issue.created_at, ..Card::default() };
        if self.listed(key).is_none() {
            let stage = (!issue.is_open()).then_some(Stage::Done);
            let status = stage.map_or("open", |stage| self.stages.name(stage)).into();
            return Ok(Card { title: id, stage, status, ..plain });
        }
        let IssueState { stage, text, unreleased } = self.state_of(issue).await?;
        let card = Card {
            // A card's title reaches sessions, as a blocker's for one.
            title: text.map_or_else(|| format!("Issue {id} of an outside author"), |text| text.title),
            status: self.stages.name(stage).into(),
            stage: Some(stage),
            priority: issue_text::priority(issue.label_names()),
            blocked_by: self.blockers(key, issue).await?,
            route: self.route(key, issue),
            settings: issue_text::settings(issue.label_names()),
            unreleased,
            ..plain
        };
        match is_just_edited(issue) {
            true => self.cards.forget(&id),
            false => self.cards.put(&id, (issue.clone(), card.clone())),
        }
        Ok(card)
    }

    /// Its `repo:` labels, else its own repository. Empty if that has the name of an earlier one.
    pub(super) fn route(&self, key: &Key, issue: &Issue) -> Route {
        let mut repos = issue_text::repos(issue.label_names());
        let first = self.project_named(name_of(&key.project));
        if let Some(own) = first.filter(|first| repos.is_empty() && first.eq_ignore_ascii_case(&key.project))
        {
            repos.push(name_of(own).into());
        }
        Route { filled: vec![(0, repos)] }
    }

    pub(super) fn project_named(&self, name: &str) -> Option<&String> {
        self.projects.iter().find(|project| name_of(project).eq_ignore_ascii_case(name))
    }

    async fn blockers(&self, key: &Key, issue: &Issue) -> BoardResult<Vec<String>> {
        let mut blockers = self.forge.blockers(issue).await?;
        // A pull request is never a card, so it could not be seen as Done.
        blockers.retain(|blocker| blocker.is_open() || !blocker.is_pull_request());
        let id = |blocker: &Issue| {
            let project = Some(blocker.project()).filter(|project| *project != issue.project());
            self.ids.id(&Key::new(project.as_ref().unwrap_or(&key.project), blocker.number))
        };
        Ok(blockers.iter().map(id).collect())
    }

    /// A repository or an issue that cannot be read stops no other.
    pub(super) async fn listing(&self, stage: Stage) -> BoardResult<Listing> {
        let (mut listing, mut failures) = (Listing::default(), Vec::new());
        for project in &self.projects {
            match self.add_cards(project, stage, &mut listing).await {
                Err(BoardError::Schema(problem)) => failures.push(problem),
                added => added?,
            }
        }
        if let Some(problem) = failures.first().filter(|_| failures.len() == self.projects.len()) {
            return Err(BoardError::Schema(problem.clone()));
        }
        listing.broken.extend(failures);
        Ok(listing)
    }

    async fn add_cards(&self, project: &str, stage: Stage, listing: &mut Listing) -> BoardResult<()> {
        for issue in self.candidates(project, stage).await? {
            let key = Key::new(project, issue.number);
            let card = match self.cards.get(&self.ids.id(&key)).filter(|(known, _)| *known == issue) {
                Some((_, card)) => Ok(card),
                None => self.card_of(&key, &issue).await,
            };
            match card {
                Ok(card) => listing.cards.extend(Some(card).filter(|card| card.stage == Some(stage))),
                Err(BoardError::Unavailable(cause)) => {
                    let cause = format!("{} cannot be read: {cause}", issue.url);
                    // Then it is not this one issue: GitHub tells only a writer who else may write.
                    if self.forge.repository(project).await.is_ok_and(|repository| !repository.can_push()) {
                        let fix = format!("give the token's account write access to {project}");
                        return Err(BoardError::Schema(self.problem("tracker", cause, fix)));
                    }
                    listing.broken.push(self.problem("tracker", cause, "it is read again at the next poll"));
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    async fn candidates(&self, project: &str, stage: Stage) -> BoardResult<Vec<Issue>> {
        // A card must not be claimed unless it can be handed back.
        for required in Stage::REQUIRED.into_iter().filter(|_| stage == Stage::Ready) {
            self.required_label(project, required).await?;
        }
        let label = match labels::LABELLED.contains(&stage) {
            true => self.stage_label(project, stage).await?,
            false => None,
        };
        if label.is_none() && labels::LABELLED.contains(&stage) {
            return Ok(Vec::new());
        }
        let state = if stage == Stage::Done { State::Closed } else { State::Open };
        let filter = Filter { state, label: label.as_ref().map(|label| &*label.name), ..Filter::default() };
        let (mut issues, _) =
            self.forge.list(project, filter).await.map_err(|failure| self.unreadable(project, failure))?;
        // Times are in whole seconds, so only the numbers tell which of two issues is older.
        sort::by_key(&mut issues, |issue| issue.number);
        let listed = issues.len();
        issues.retain(|issue| {
            let held = stage::labels(&self.stages, issue);
            stage == Stage::Done
                || held.iter().any(|(held, _)| *held == stage)
                || (held.is_empty() && stage == Stage::Unreleased)
        });
        // Gitea lists every issue for a label that it no longer has.
        if label.is_some() && issues.len() < listed {
            self.labels.forget(&project.to_lowercase());
        }
        Ok(issues)
    }
}
