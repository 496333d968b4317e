//! Gitea and Forgejo.

use std::convert::identity;
use std::sync::Arc;

use async_trait::async_trait;
use reqwest::Method;
use serde_json::json;
use url::Url;

use super::client::{Client, escaped};
use super::wire::{self, BODY_LIMIT, Inline, Review, Statuses};
use super::{FailedCheck, Forge, ForgeResult, Pull, PullText, Remark, gitea_rights, merge};
use crate::base::text::cut;

const TITLE_BYTES: usize = 255;
const MERGE_METHODS: [(&str, &str); 5] = [
    ("squash", "allow_squash_merge"),
    ("merge", "allow_merge_commits"),
    ("rebase", "allow_rebase"),
    ("rebase-merge", "allow_rebase_explicit"),
    ("fast-forward-only", "allow_fast_forward_only_merge"),
];

pub struct Gitea {
    client: Arc<Client>,
}

impl Gitea {
    pub fn new(client: Arc<Client>) -> Gitea {
        Gitea { client }
    }

    /// Gitea Actions links to its jobs by a path.
    fn absolute(&self, link: String) -> String {
        let joined =
            self.client.url("").ok().filter(|_| link.starts_with('/')).and_then(|api| api.join(&link).ok());
        joined.as_ref().map_or(link, Url::to_string)
    }
}

/// A prefix of the title is what makes a draft, so a title that has one by chance is put in quotes.
fn title(text: &str, is_draft: bool) -> String {
    let line = cut::line(text, TITLE_BYTES);
    let has_prefix = ["WIP:", "[WIP]"].iter().any(|prefix| line.to_uppercase().starts_with(prefix));
    let title = match (is_draft, has_prefix) {
        (true, _) => format!("WIP: {line}"),
        (false, true) => format!("\"{line}\""),
        (false, false) => line,
    };
    if title.len() <= TITLE_BYTES {
        return title;
    }
    let fitting = title[..title.floor_char_boundary(TITLE_BYTES - '…'.len_utf8())].chars().count();
    cut::head(&title, fitting + 1)
}

#[async_trait]
impl Forge for Gitea {
    async fn find(&self, project: &str, branch: &str) -> ForgeResult<Option<Pull>> {
        // Gitea's own look-up by branch may give a closed one.
        self.client.find_pull(project, branch, "sort=oldest").await
    }

    async fn open(&self, project: &str, text: &PullText<'_>) -> ForgeResult<Pull> {
        let (title, body) = (title(text.title, text.is_draft), cut::head(text.body, BODY_LIMIT));
        let body = json!({"head": text.branch, "base": text.base, "title": title, "body": body});
        self.client.open_pull(project, &body).await
    }

    async fn update(&self, project: &str, pull: &Pull, text: &PullText<'_>) -> ForgeResult<Pull> {
        let (title, body) = (title(text.title, pull.is_draft), cut::head(text.body, BODY_LIMIT));
        let body = json!({"base": text.base, "title": title, "body": body});
        self.client.update_pull(project, pull.number, &body).await
    }

    async fn merge(
        &self,
        project: &str,
        number: u64,
        head: &str,
        title: &str,
        body: &str,
    ) -> ForgeResult<()> {
        let method = merge::method(&self.client, project, &MERGE_METHODS).await?;
        let body = json!({"Do": method, "head_commit_id": head, "MergeTitleField": title, "MergeMessageField": body});
        merge::send(&self.client, Method::POST, &format!("/repos/{project}/pulls/{number}"), head, &body)
            .await
    }

    async fn pull(&self, project: &str, number: u64) -> ForgeResult<Pull> {
        self.client.pull(project, number).await
    }

    async fn failed_checks(&self, project: &str, head: &str) -> ForgeResult<Vec<FailedCheck>> {
        let path = format!("/repos/{project}/commits/{}/status", escaped(head));
        let failed = wire::failed_statuses(self.client.list(&path, Statuses::items).await?);
        Ok(failed.into_iter().map(|check| FailedCheck { url: self.absolute(check.url), ..check }).collect())
    }

    /// A status does not name its job, and Gitea lists jobs to a project's owner only.
    async fn log_end(&self, _project: &str, _check: &FailedCheck) -> ForgeResult<Option<String>> {
        Ok(None)
    }

    async fn remarks(&self, project: &str, number: u64) -> ForgeResult<Vec<Remark>> {
        let path = format!("/repos/{project}/pulls/{number}/reviews");
        let reviews: Vec<Review> = self.client.list(&path, identity).await?;
        let mut inline = Vec::new();
        // Neither list of comments is paged.
        for review in reviews.iter().filter(|review| review.counts() && review.comments_count != Some(0)) {
            inline.extend(self.client.get::<Vec<Inline>>(&format!("{path}/{}/comments", review.id)).await?);
        }
        let comments = self.client.get(&format!("/repos/{project}/issues/{number}/comments")).await?;
        let line = |inline: &Inline| {
            [inline.position, inline.original_position].into_iter().flatten().find(|line| *line > 0)
        };
        Ok(wire::remarks(reviews, inline, comments, line))
    }

    async fn can_write(&self, project: &str, login: &str) -> ForgeResult<bool> {
        gitea_rights::can_write(&self.client, project, login).await
    }

    async fn check_rights_are_visible(&self, project: &str) -> ForgeResult<()> {
        gitea_rights::check_visible(&self.client, project).await
    }

    async fn own_login(&self) -> ForgeResult<String> {
        self.client.own_login().await
    }

    async fn comment(&self, project: &str, number: u64, text: &str) -> ForgeResult<()> {
        self.client.comment(project, number, text).await
    }
}
