//! Files that were uploaded to Linear. They need the key, which goes to no other host.

use std::time::Duration;

use url::Url;

use super::client::Client;
use crate::base::http;
use crate::base::text::links::{self, Link};
use crate::services::board::{Attachment, BoardError, Origin, too_large};

const HOST: &str = "https://uploads.linear.app/";
const MOST_REDIRECTS: usize = 3;
const TIMEOUT: Duration = Duration::from_secs(120);

/// Whatever stands in for the API at `linear.base_url` may serve files too.
fn is_hosted(client: &Client, url: &Url) -> bool {
    url.as_str().starts_with(HOST) || url.as_str().starts_with(&format!("{}/uploads/", client.base_url))
}

pub fn in_markdown(client: &Client, markdown: &str) -> Vec<Attachment> {
    let attachment = |Link { target, is_embed }| {
        let Some(url) = Url::parse(&target.replace('\\', "")).ok().filter(|url| is_hosted(client, url))
        else {
            return is_embed.then(|| Attachment::elsewhere(&target));
        };
        let key = url.as_str().split(['?', '#']).next()?;
        // The address ends in an id, so the file's name is in the link's text alone.
        let before = markdown.split_once(&format!("]({target}")).map(|(before, _)| before);
        let label =
            before.and_then(|before| before.rsplit_once('[')).map(|(_, label)| label.replace('\\', ""));
        let name = label.filter(|label| !label.trim().is_empty());
        let name = name.unwrap_or_else(|| links::decoded(key.rsplit('/').next().unwrap_or(key)));
        Some(Attachment { name, key: key.into(), origin: Origin::Upload(url.as_str().into()) })
    };
    links::find(markdown).into_iter().filter_map(attachment).collect()
}

pub async fn fetch(client: &Client, attachment: &Attachment, limit: u64) -> Result<Vec<u8>, String> {
    let Origin::Upload(address) = &attachment.origin else { return Err("Linear does not host it".into()) };
    let mut url = Url::parse(address).map_err(|error| error.to_string())?;
    // An error's own text could hold a signed link.
    let broken =
        |error: reqwest::Error| format!("the download failed: {}", http::root_cause(&error.without_url()));
    for _ in 0..=MOST_REDIRECTS {
        let mut request = http::client(url.as_str())?.get(url.clone()).timeout(TIMEOUT);
        if is_hosted(client, &url) {
            request = client.with_key(request).map_err(|failure| BoardError::from(failure).to_string())?;
        }
        let response = request.send().await.map_err(broken)?;
        let (status, location) = (response.status(), response.headers().get("location"));
        match location.and_then(|next| url.join(next.to_str().ok()?).ok()).filter(|_| status.is_redirection())
        {
            Some(next) if ["https", url.scheme()].contains(&next.scheme()) => url = next,
            _ if !status.is_success() => return Err(format!("Linear's file host answered {status}")),
            _ => {
                let body = http::read_bounded(response, limit as usize).await.map_err(broken)?;
                return body.ok_or_else(|| too_large(limit));
            }
        }
    }
    Err("its link redirects too often".into())
}
