//! GitHub and GitHub Enterprise.

use std::convert::identity;
use std::sync::Arc;

use async_trait::async_trait;
use reqwest::Method;
use serde_json::{Value, json};

use super::client::{Client, escaped};
use super::github_checks::{self, Checks};
use super::wire::{self, BODY_LIMIT};
use super::{FailedCheck, Forge, ForgeResult, Pull, PullText, Remark, merge};
use crate::base::text::cut;

const TITLE_LIMIT: usize = 256;
const MERGE_METHODS: [(&str, &str); 3] =
    [("squash", "allow_squash_merge"), ("merge", "allow_merge_commit"), ("rebase", "allow_rebase_merge")];

pub struct GitHub {
    client: Arc<Client>,
    checks: Checks,
}

impl GitHub {
    pub fn new(client: Arc<Client>) -> GitHub {
        GitHub { client, checks: Checks::default() }
    }
}

fn fields(text: &PullText<'_>) -> Value {
    json!({"base": text.base, "title": cut::line(text.title, TITLE_LIMIT), "body": cut::head(text.body, BODY_LIMIT)})
}

#[async_trait]
impl Forge for GitHub {
    async fn find(&self, project: &str, branch: &str) -> ForgeResult<Option<Pull>> {
        let head = escaped(&format!("{}:{branch}", project.split('/').next().unwrap_or(project)));
        self.client.find_pull(project, branch, &format!("head={head}")).await
    }

    async fn open(&self, project: &str, text: &PullText<'_>) -> ForgeResult<Pull> {
        let mut body = fields(text);
        body["head"] = text.branch.into();
        body["draft"] = text.is_draft.into();
        self.client.open_pull(project, &body).await
    }

    async fn update(&self, project: &str, pull: &Pull, text: &PullText<'_>) -> ForgeResult<Pull> {
        self.client.update_pull(project, pull.number, &fields(text)).await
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
        let body =
            json!({"merge_method": method, "sha": head, "commit_title": title, "commit_message": body});
        merge::send(&self.client, Method::PUT, &format!("/repos/{project}/pulls/{number}"), head, &body).await
    }

    async fn pull(&self, project: &str, number: u64) -> ForgeResult<Pull> {
        self.client.pull(project, number).await
    }

    async fn failed_checks(&self, project: &str, head: &str) -> ForgeResult<Vec<FailedCheck>> {
        self.checks.failed(&self.client, project, &escaped(head)).await
    }

    async fn log_end(&self, project: &str, check: &FailedCheck) -> ForgeResult<Option<String>> {
        github_checks::log_end(&self.client, project, check).await
    }

    async fn remarks(&self, project: &str, number: u64) -> ForgeResult<Vec<Remark>> {
        // Inline comments first, so that the review of each is in the list that is read after them.
        let inline = self.client.list(&format!("/repos/{project}/pulls/{number}/comments"), identity).await?;
        let reviews = self.client.list(&format!("/repos/{project}/pulls/{number}/reviews"), identity).await?;
        let comments =
            self.client.list(&format!("/repos/{project}/issues/{number}/comments"), identity).await?;
        Ok(wire::remarks(reviews, inline, comments, |inline| inline.line.or(inline.original_line)))
    }

    async fn can_write(&self, project: &str, login: &str) -> ForgeResult<bool> {
        let path = format!("/repos/{project}/collaborators/{}/permission", escaped(login));
        match self.client.get::<Value>(&path).await {
            Ok(answer) => Ok(matches!(answer["permission"].as_str(), Some("admin" | "write"))),
            // No such user, unless it is the project that cannot be seen.
            Err(failure) if failure.is_refusal(&[404]) => {
                Ok(self.client.get::<Value>(&format!("/repos/{project}")).await.map(|_| false)?)
            }
            Err(failure) => Err(failure.into()),
        }
    }

    async fn own_login(&self) -> ForgeResult<String> {
        self.client.own_login().await
    }

    async fn comment(&self, project: &str, number: u64, text: &str) -> ForgeResult<()> {
        self.client.comment(project, number, text).await
    }
}
