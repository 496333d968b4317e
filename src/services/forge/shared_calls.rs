//! The calls about pull requests that are the same on both forges.

use std::convert::identity;

use reqwest::Method;
use serde_json::{Value, json};

use super::client::Client;
use super::wire::{BODY_LIMIT, PullJson, User};
use super::{ForgeResult, Pull};
use crate::base::text::cut;

impl Client {
    /// `query` narrows or orders the list of open pull requests.
    pub async fn find_pull(&self, project: &str, branch: &str, query: &str) -> ForgeResult<Option<Pull>> {
        let open: Vec<PullJson> =
            self.list(&format!("/repos/{project}/pulls?state=open&{query}"), identity).await?;
        Ok(open.into_iter().find(|pull| pull.is_from(branch)).map(Pull::from))
    }

    pub async fn open_pull(&self, project: &str, fields: &Value) -> ForgeResult<Pull> {
        Ok(self.write::<PullJson>(Method::POST, &format!("/repos/{project}/pulls"), fields).await?.into())
    }

    pub async fn update_pull(&self, project: &str, number: u64, fields: &Value) -> ForgeResult<Pull> {
        let path = format!("/repos/{project}/pulls/{number}");
        Ok(self.write::<PullJson>(Method::PATCH, &path, fields).await?.into())
    }

    pub async fn pull(&self, project: &str, number: u64) -> ForgeResult<Pull> {
        Ok(self.get::<PullJson>(&format!("/repos/{project}/pulls/{number}")).await?.into())
    }

    pub async fn own_login(&self) -> ForgeResult<String> {
        Ok(self.get::<User>("/user").await?.login)
    }

    pub async fn comment(&self, project: &str, number: u64, text: &str) -> ForgeResult<()> {
        let path = format!("/repos/{project}/issues/{number}/comments");
        self.write::<Value>(Method::POST, &path, &json!({"body": cut::head(text, BODY_LIMIT)})).await?;
        Ok(())
    }
}
