//! A forge with a pull request for each card, and the checks of what the worker does about them.

use std::time::Duration;

use async_trait::async_trait;

use super::world::{CardPull, Editor, ORGS, Outside, Page, World, trace};
use crate::config::schema::Stage;
use crate::model::{Address, Outcome, PullRequest, Run, Task};
use crate::services::forge::{
    FailedCheck, Forge, ForgeError, ForgeResult, Pull, PullState, PullText, Remark,
};
use crate::store::{Store, runs, tasks};

const HEAD: &str = "head";
const OWN_LOGIN: &str = "operator";
const OUTSIDER: &str = "outsider";

fn address(page: &Page) -> Address {
    Address { org: ORGS[page.org].into(), board: "simulated".into(), lane: page.card.id.clone() }
}

impl World {
    /// Stores what `publish` would have.
    pub fn open_pull_requests(&mut self, store: &Store) {
        for (index, page) in self.cards.iter_mut().enumerate() {
            page.pull = Some(CardPull::default());
            let request = PullRequest { number: index as u64, head: HEAD.into(), ..PullRequest::default() };
            store
                .write(|db| tasks::update(db, &address(page), |task| task.pull_requests = vec![request]))
                .unwrap();
        }
    }

    pub fn act_on_pull(&mut self, index: usize) {
        // `publish` opens it only after a session has worked.
        if self.cards[index].claims_that_worked.is_empty() {
            return;
        }
        let (kind, id, at) = (self.rng.u32(..20), self.rng.u64(..).to_string(), self.now());
        let Some(pull) = self.cards[index].pull.as_mut().filter(|pull| pull.end.is_none()) else { return };
        let remark = |author: &str| {
            let (id, text) = (id.clone(), format!("{author} says {id}."));
            Remark { id, author: author.into(), is_bot: false, at, text, place: None, review_state: None }
        };
        let what = match kind {
            0..6 => {
                let name = format!("check {id}.");
                pull.events.push(name.clone());
                pull.checks.push(FailedCheck { id, name, description: String::new(), url: String::new() });
                "pull request: CI fails"
            }
            6..12 => {
                // The token is a person's own, and that person reviews too.
                pull.events.push(remark(OWN_LOGIN).text);
                pull.remarks.push(remark(OWN_LOGIN));
                "pull request: a review"
            }
            12..15 => {
                pull.remarks.push(remark(OUTSIDER));
                "pull request: an outsider's comment"
            }
            15..17 => {
                pull.conflicts += 1;
                "pull request: a conflict"
            }
            17..19 => {
                pull.end = Some(PullState::Merged);
                "pull request: merged"
            }
            _ => {
                pull.end = Some(PullState::Closed);
                "pull request: closed"
            }
        };
        self.count(what);
        trace!(self, "{what} (card-{index})");
    }

    pub fn conflict_of(&self, base: &str) -> Option<String> {
        let conflicts = self.cards[World::index(base)].pull.as_ref()?.conflicts;
        (conflicts > 0).then(|| conflicts.to_string())
    }

    pub fn check_round(&mut self, index: usize, claim: &String) {
        let pull = self.cards[index].pull.as_mut().unwrap();
        if pull.rounds.contains(claim) {
            return;
        }
        pull.rounds.push(claim.clone());
        if pull.rounds.len() > pull.calls_for_rounds() {
            self.breach(format!("handled twice: card-{index} has more rounds than events"));
        }
        self.count("rounds");
    }

    pub fn check_message(&mut self, run: &Run, text: &str) {
        let Some(pull) = run.task_id().and_then(|id| self.cards[World::index(id)].pull.as_mut()) else {
            return;
        };
        pull.heard.extend(pull.events.iter().filter(|event| text.contains(*event)).cloned());
        if pull.events.iter().any(|event| text.matches(event).count() > 1) {
            self.breach(format!("handled twice: run {} is told of one event twice", run.id));
        }
        if text.contains(OUTSIDER) {
            self.breach(format!("outsider heard: by run {}", run.id));
        }
    }
}

/// What the worker still has to do about the card's pull request, if anything.
pub fn unfinished(store: &Store, page: &Page) -> Option<String> {
    let pull = page.pull.as_ref()?;
    let task: Task = store.read(|db| tasks::get(db, &address(page))).unwrap();
    let last = store.read(|db| runs::latest(db, &task.key())).unwrap()?;
    let is_left_in_review = page.card.stage == Some(Stage::Review) && page.editor == Editor::Worker;
    let is_followed = is_left_in_review
        && !page.is_trashed
        && !task.following.is_capped
        && matches!(last.outcome, Some(Outcome::Done | Outcome::Flagged));
    let what = match pull.end {
        _ if pull.replies.is_empty() && pull.heard.iter().any(|event| event.starts_with(OWN_LOGIN)) => {
            "has no reply"
        }
        None if !task.following.replies.is_empty() => "is owed a reply",
        None if is_followed && pull.events.iter().any(|event| !pull.heard.contains(event)) => {
            "has an event that no session got"
        }
        Some(PullState::Merged) if is_left_in_review && page.releases == 1 && !page.move_was_refused => {
            "is merged, and not Done"
        }
        _ => return None,
    };
    Some(format!("the pull request of {} {what}", page.card.id))
}

impl Outside {
    async fn ask<T>(&self, number: u64, answer: impl FnOnce(&mut CardPull) -> T) -> ForgeResult<T> {
        self.wait(1..300).await;
        let answer = {
            let mut world = self.world();
            let odds = world.odds.board_fault / 2;
            match world.trouble(odds).then(|| world.chance(80)) {
                Some(true) => Err(ForgeError::Unavailable("502".into())),
                Some(false) => Err(ForgeError::Limited(Duration::from_secs(200))),
                None => Ok(answer(world.cards[number as usize].pull.as_mut().unwrap())),
            }
        };
        self.wait(1..300).await;
        answer
    }
}

#[async_trait]
impl Forge for Outside {
    fn project(&self, _: &str) -> Option<String> {
        None
    }

    async fn find(&self, _: &str, _: &str) -> ForgeResult<Option<Pull>> {
        panic!("following opens nothing")
    }

    async fn open(&self, _: &str, _: &PullText<'_>) -> ForgeResult<Pull> {
        panic!("following opens nothing")
    }

    async fn update(&self, _: &str, _: &Pull, _: &PullText<'_>) -> ForgeResult<Pull> {
        panic!("following updates nothing")
    }

    async fn merge(&self, _: &str, _: u64, _: &str, _: &str, _: &str) -> ForgeResult<()> {
        panic!("following merges nothing")
    }

    /// Its head and its base are named after its number, so that the later questions can be answered.
    async fn pull(&self, _: &str, number: u64) -> ForgeResult<Pull> {
        self.ask(number, |pull| Pull {
            number,
            url: String::new(),
            state: pull.end.unwrap_or(PullState::Open),
            head: number.to_string(),
            base: format!("card-{number}"),
            is_draft: false,
            may_conflict: true,
        })
        .await
    }

    async fn failed_checks(&self, _: &str, head: &str) -> ForgeResult<Vec<FailedCheck>> {
        self.ask(head.parse().unwrap(), |pull| pull.checks.clone()).await
    }

    async fn log_end(&self, _: &str, _: &FailedCheck) -> ForgeResult<Option<String>> {
        self.ask(0, |_| None).await
    }

    async fn remarks(&self, _: &str, number: u64) -> ForgeResult<Vec<Remark>> {
        self.ask(number, |pull| pull.remarks.clone()).await
    }

    async fn can_write(&self, _: &str, login: &str) -> ForgeResult<bool> {
        self.ask(0, |_| login == OWN_LOGIN).await
    }

    async fn own_login(&self) -> ForgeResult<String> {
        self.ask(0, |_| OWN_LOGIN.into()).await
    }

    async fn comment(&self, _: &str, number: u64, text: &str) -> ForgeResult<()> {
        self.ask(number, |_| ()).await?;
        let is_answered = {
            let mut world = self.world();
            let (marker, at) = (text.lines().next().unwrap().to_string(), world.now());
            let pull = world.cards[number as usize].pull.as_mut().unwrap();
            let (id, author) = (format!("reply-{}", pull.replies.len()), OWN_LOGIN.into());
            pull.remarks.push(Remark {
                id,
                author,
                is_bot: false,
                at,
                text: text.into(),
                place: None,
                review_state: None,
            });
            let is_twin = pull.replies.contains(&marker);
            pull.replies.push(marker);
            if is_twin {
                world.breach(format!("reply doubled: on card-{number}"));
            }
            world.count("replies");
            !world.trouble(30)
        };
        self.wait(1..300).await;
        if is_answered { Ok(()) } else { Err(ForgeError::Unavailable("503, but saved".into())) }
    }
}
