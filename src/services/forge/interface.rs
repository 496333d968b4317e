//! What the worker asks of a forge. A project is `owner/name`.

use std::time::Duration;

use async_trait::async_trait;

use crate::base::clock::Time;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ForgeError {
    /// No answer, or a server's fault. A write may have been saved.
    #[error("the forge is unavailable: {0}")]
    Unavailable(String),
    #[error("the forge's rate limit is reached for {} more seconds", .0.as_secs())]
    Limited(Duration),
    /// It will refuse the same request again. The text says what to do.
    #[error("the forge refused: {0}")]
    Refused(String),
}

pub type ForgeResult<T> = Result<T, ForgeError>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PullState {
    Open,
    Merged,
    Closed,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Pull {
    pub number: u64,
    pub url: String,
    pub state: PullState,
    /// The commit at its head.
    pub head: String,
    /// The branch that it is to be merged into.
    pub base: String,
    pub is_draft: bool,
    /// The forge says that it cannot be merged. Only git can confirm that a conflict is why.
    pub may_conflict: bool,
}

pub struct PullText<'a> {
    pub branch: &'a str,
    pub base: &'a str,
    pub title: &'a str,
    pub body: &'a str,
    /// Counts only when it is opened.
    pub is_draft: bool,
}

/// A check of one commit that has ended in failure. Cancelled and pending ones are not among these.
#[derive(Clone, Debug, PartialEq)]
pub struct FailedCheck {
    /// Differs between two runs of the same check.
    pub id: String,
    pub name: String,
    pub description: String,
    pub url: String,
}

/// A review, an inline comment or a comment.
#[derive(Clone, Debug, PartialEq)]
pub struct Remark {
    /// Unique among all three kinds.
    pub id: String,
    /// The login, a bot's without `[bot]`.
    pub author: String,
    pub is_bot: bool,
    pub at: Time,
    pub text: String,
    /// The file and the line of an inline comment.
    pub place: Option<(String, Option<u64>)>,
    pub review_state: Option<ReviewState>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ReviewState {
    Approved,
    ChangesRequested,
}

#[async_trait]
pub trait Forge: Send + Sync {
    /// The project that a git remote's address names.
    fn project(&self, remote_url: &str) -> Option<String> {
        super::remote::project(remote_url)
    }

    /// The open pull request of a branch.
    async fn find(&self, project: &str, branch: &str) -> ForgeResult<Option<Pull>>;
    async fn open(&self, project: &str, text: &PullText<'_>) -> ForgeResult<Pull>;
    /// Replaces the title, the body and the base. A draft stays one.
    async fn update(&self, project: &str, pull: &Pull, text: &PullText<'_>) -> ForgeResult<Pull>;
    /// Merges it if `head` is still its head: squashed, or in the way that the project allows.
    /// It waits a short while for a forge that has not caught up with a push.
    async fn merge(&self, project: &str, number: u64, head: &str, title: &str, body: &str)
    -> ForgeResult<()>;

    async fn pull(&self, project: &str, number: u64) -> ForgeResult<Pull>;
    async fn failed_checks(&self, project: &str, head: &str) -> ForgeResult<Vec<FailedCheck>>;
    /// The end of its log, where the forge gives one.
    async fn log_end(&self, project: &str, check: &FailedCheck) -> ForgeResult<Option<String>>;
    /// Oldest first, without pending and dismissed reviews.
    async fn remarks(&self, project: &str, number: u64) -> ForgeResult<Vec<Remark>>;
    async fn can_write(&self, project: &str, login: &str) -> ForgeResult<bool>;
    /// Fails if `can_write` has no answer for some people.
    async fn check_rights_are_visible(&self, _project: &str) -> ForgeResult<()> {
        Ok(())
    }
    /// The login that the token belongs to.
    async fn own_login(&self) -> ForgeResult<String>;
    async fn comment(&self, project: &str, number: u64, text: &str) -> ForgeResult<()>;
}
