//! The JSON that both forges share. Either may send null for a text or a deleted user.

use serde::Deserialize;

use super::{FailedCheck, Pull, PullState, Remark, ReviewState};
use crate::base::clock::Time;
use crate::base::sort;

/// GitHub's limit for a body, in characters. Gitea gets no more.
pub const BODY_LIMIT: usize = 65_536;

#[derive(Deserialize)]
pub struct User {
    pub login: String,
    id: i64,
    #[serde(rename = "type")]
    kind: Option<String>,
}

impl User {
    fn is_bot(&self) -> bool {
        const GITEA_ACTIONS: i64 = -2;
        self.kind.as_deref() == Some("Bot") || self.id == GITEA_ACTIONS
    }
}

#[derive(Deserialize, PartialEq)]
struct Repo {
    id: i64,
}

#[derive(Deserialize)]
struct Branch {
    #[serde(rename = "ref")]
    name: String,
    sha: String,
    repo: Option<Repo>,
}

#[derive(Deserialize)]
pub struct PullJson {
    number: u64,
    html_url: String,
    state: String,
    merged_at: Option<String>,
    draft: Option<bool>,
    /// Null on GitHub while it is computed.
    mergeable: Option<bool>,
    head: Branch,
    base: Branch,
}

impl PullJson {
    /// A fork's branch of the same name does not count.
    pub fn is_from(&self, branch: &str) -> bool {
        self.head.name == branch && self.head.repo == self.base.repo
    }
}

impl From<PullJson> for Pull {
    fn from(json: PullJson) -> Pull {
        let state = match (json.merged_at, json.state.as_str()) {
            (Some(_), _) => PullState::Merged,
            (None, "open") => PullState::Open,
            (None, _) => PullState::Closed,
        };
        Pull {
            number: json.number,
            url: json.html_url,
            state,
            head: json.head.sha,
            base: json.base.name,
            is_draft: json.draft.unwrap_or(false),
            may_conflict: state == PullState::Open && json.mergeable == Some(false),
        }
    }
}

#[derive(Deserialize)]
pub struct Statuses {
    statuses: Option<Vec<Status>>,
}

impl Statuses {
    pub fn items(self) -> Vec<Status> {
        self.statuses.unwrap_or_default()
    }
}

#[derive(Deserialize)]
pub struct Status {
    id: u64,
    context: String,
    /// GitHub's name.
    state: Option<String>,
    /// Gitea's name.
    status: Option<String>,
    description: Option<String>,
    target_url: Option<String>,
}

/// Of each context only the latest status counts.
pub fn failed_statuses(mut statuses: Vec<Status>) -> Vec<FailedCheck> {
    sort::by(&mut statuses, |a, b| a.context.cmp(&b.context).then(b.id.cmp(&a.id)));
    statuses.dedup_by(|later, first| later.context == first.context);
    statuses.retain(|status| {
        // Gitea Actions reports a cancelled job as a failure with this text.
        let is_cancelled = status.description.as_deref() == Some("Has been cancelled");
        matches!(status.state.as_deref().or(status.status.as_deref()), Some("failure" | "error"))
            && !is_cancelled
    });
    let check = |status: Status| FailedCheck {
        id: format!("status-{}", status.id),
        name: status.context,
        description: status.description.unwrap_or_default(),
        url: status.target_url.unwrap_or_default(),
    };
    statuses.into_iter().map(check).collect()
}

#[derive(Deserialize)]
pub struct Review {
    pub id: u64,
    user: Option<User>,
    body: Option<String>,
    state: String,
    submitted_at: Option<Time>,
    dismissed: Option<bool>,
    pub comments_count: Option<u64>,
}

impl Review {
    pub fn counts(&self) -> bool {
        !matches!(self.state.as_str(), "PENDING" | "DISMISSED" | "REQUEST_REVIEW")
            && self.dismissed != Some(true)
    }
}

#[derive(Deserialize)]
pub struct Comment {
    id: u64,
    user: Option<User>,
    body: Option<String>,
    created_at: Time,
}

#[derive(Deserialize)]
pub struct Inline {
    #[serde(flatten)]
    comment: Comment,
    pull_request_review_id: Option<u64>,
    path: String,
    pub line: Option<u64>,
    pub original_line: Option<u64>,
    /// A line on Gitea, and an offset in the diff on GitHub.
    pub position: Option<u64>,
    pub original_position: Option<u64>,
}

fn remark(id: String, user: Option<User>, at: Time, text: Option<String>) -> Option<Remark> {
    let user = user?;
    let (is_bot, author) = (user.is_bot(), user.login.trim_end_matches("[bot]").to_string());
    Some(Remark { id, author, is_bot, at, text: text.unwrap_or_default(), place: None, review_state: None })
}

/// Oldest first. `line` reads an inline comment's line.
pub fn remarks(
    reviews: Vec<Review>,
    inline: Vec<Inline>,
    comments: Vec<Comment>,
    line: fn(&Inline) -> Option<u64>,
) -> Vec<Remark> {
    let of_inline = |inline: Inline| {
        let review = reviews.iter().find(|review| Some(review.id) == inline.pull_request_review_id);
        let (line, Inline { comment, path, .. }) = (line(&inline), inline);
        // It was written while its review was pending, and became visible with it.
        let at = comment.created_at.max(review.and_then(|review| review.submitted_at).unwrap_or_default());
        let remark = remark(format!("inline-{}", comment.id), comment.user, at, comment.body)?;
        review.is_none_or(Review::counts).then_some(Remark { place: Some((path, line)), ..remark })
    };
    let inline: Vec<_> = inline.into_iter().filter_map(of_inline).collect();
    let reviews = reviews.into_iter().filter(Review::counts).filter_map(|review| {
        let review_state = match review.state.as_str() {
            "APPROVED" => Some(ReviewState::Approved),
            "CHANGES_REQUESTED" | "REQUEST_CHANGES" => Some(ReviewState::ChangesRequested),
            _ => None,
        };
        let remark = remark(format!("review-{}", review.id), review.user, review.submitted_at?, review.body)?;
        (review_state.is_some() || !remark.text.trim().is_empty())
            .then_some(Remark { review_state, ..remark })
    });
    let comments = comments.into_iter().filter_map(|comment| {
        remark(format!("comment-{}", comment.id), comment.user, comment.created_at, comment.body)
    });
    let mut all: Vec<_> = reviews.chain(inline).chain(comments).collect();
    sort::by_key(&mut all, |remark| remark.at);
    all
}
