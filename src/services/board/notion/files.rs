//! Files that Notion hosts. Their links are signed, so they are fetched without the token.

use serde_json::Value;
use url::Url;

use super::client::{Call, Client, checked_id};
use crate::base::http;
use crate::base::text::json;
use crate::base::text::links::{self, Link};
use crate::services::board::{Attachment, BoardError, Origin, too_large};

/// Exact names, since anyone can own a bucket with a similar one.
const HOSTS: [&str; 8] = [
    "prod-files-secure.s3.us-west-2.amazonaws.com/",
    "prod-files-secure-euc1.s3.eu-central-1.amazonaws.com/",
    "prod-files-secure-apne1.s3.ap-northeast-1.amazonaws.com/",
    "prod-files-secure-apne2.s3.ap-northeast-2.amazonaws.com/",
    "s3.us-west-2.amazonaws.com/secure.notion-static.com/",
    "s3-us-west-2.amazonaws.com/secure.notion-static.com/",
    "file.notion.so/",
    "file.notion.com/",
];
const REDIRECT_LIMIT: usize = 3;
/// Markdown may give a file as this, followed by encoded JSON that names its block.
const REFERENCE: &str = "file://";

/// Whatever stands in for the API at `notion.base_url` may serve files too.
fn is_hosted(base_url: &str, address: &str) -> bool {
    let Ok(url) = Url::parse(address) else { return false };
    let rest = url.as_str().strip_prefix("https://");
    let is_own_domain = url.domain().is_some_and(|domain| domain.ends_with(".notionusercontent.com"));
    rest.is_some_and(|rest| is_own_domain || HOSTS.iter().any(|host| rest.starts_with(host)))
        || url.as_str().starts_with(&format!("{base_url}/files/"))
}

fn reference(address: &str) -> Option<Value> {
    json::parse(links::decoded(address.strip_prefix(REFERENCE)?).as_bytes()).ok().map(|(value, _)| value)
}

fn at(client: &Client, address: &str) -> Attachment {
    let upload = |name: &str, key: &str| Attachment {
        name: name.into(),
        key: key.into(),
        origin: Origin::Upload(address.into()),
    };
    if let Some(source) = reference(address).as_ref().and_then(|found| found["source"].as_str()) {
        return upload(source.rsplit([':', '/']).next().unwrap_or(source), source);
    }
    if !is_hosted(client.base_url(), address) {
        return Attachment::elsewhere(address);
    }
    let key = address.split('?').next().unwrap_or(address);
    upload(&links::decoded(key.rsplit('/').next().unwrap_or(key)), key)
}

pub fn in_markdown(client: &Client, markdown: &str) -> Vec<Attachment> {
    let attachment = |Link { target, is_embed }| {
        Some(at(client, &target.replace("&amp;", "&").replace('\\', "")))
            .filter(|found| is_embed || found.origin != Origin::Elsewhere)
    };
    links::find(markdown).into_iter().filter_map(attachment).collect()
}

/// The items of a files property, or a comment's attachments.
pub fn in_list(client: &Client, items: &[Value]) -> Vec<Attachment> {
    items.iter().filter_map(address_in).map(|address| at(client, address)).collect()
}

fn address_in(item: &Value) -> Option<&str> {
    item["file"]["url"].as_str().or(item["external"]["url"].as_str())
}

/// Without the queries of hosted links, which hold a signature that changes with every read.
pub fn unsigned(client: &Client, markdown: &str) -> String {
    let length = |text: &str, ends: &str| {
        text.find(|c: char| c.is_ascii_whitespace() || ends.contains(c)).unwrap_or(text.len())
    };
    let (mut kept, mut rest) = (String::new(), markdown);
    while let Some(start) = rest.find("http") {
        let is_link = ["http://", "https://"].iter().any(|scheme| rest[start..].starts_with(scheme));
        let end = start + if is_link { length(&rest[start..], "\"<>?[]") } else { "http".len() };
        let is_signed =
            is_link && rest[end..].starts_with('?') && is_hosted(client.base_url(), &rest[start..end]);
        kept += &rest[..end];
        rest = &rest[end..];
        if is_signed {
            rest = &rest[length(rest, "\"<>()[]")..];
        }
    }
    kept + rest
}

pub async fn fetch(client: &Client, address: &str, limit: u64) -> Result<Vec<u8>, String> {
    let mut address = match reference(address) {
        Some(reference) => signed_link(client, &reference).await?,
        None => address.to_string(),
    };
    // An error's own text would hold the signed link.
    let broken =
        |error: reqwest::Error| format!("the download failed: {}", http::root_cause(&error.without_url()));
    for _ in 0..=REDIRECT_LIMIT {
        if !is_hosted(client.base_url(), &address) {
            return Err("its link leads away from Notion's file hosts".into());
        }
        let response = http::client(&address)?.get(&address).send().await.map_err(broken)?;
        let (status, location) = (response.status(), response.headers().get("location"));
        match location.and_then(|next| response.url().join(next.to_str().ok()?).ok()) {
            Some(next) if status.is_redirection() => address = next.into(),
            _ if matches!(status.as_u16(), 400 | 403 | 410) => {
                return Err(format!("its link has expired or was refused ({status})"));
            }
            _ if !status.is_success() => return Err(format!("the file host answered {status}")),
            _ if response.content_length().is_some_and(|length| length > limit) => {
                return Err(too_large(limit));
            }
            _ => {
                let body = http::read_bounded(response, limit as usize).await.map_err(broken)?;
                return body.ok_or_else(|| too_large(limit));
            }
        }
    }
    Err("its link redirects too often".into())
}

async fn signed_link(client: &Client, reference: &Value) -> Result<String, String> {
    let read = async {
        let id = checked_id(reference["permissionRecord"]["id"].as_str().unwrap_or_default())?;
        client.send::<Value>(&Call::get(format!("blocks/{id}"))).await
    };
    let block = read.await.map_err(|failure| BoardError::from(failure).to_string())?;
    let address = address_in(&block[block["type"].as_str().unwrap_or_default()]);
    address.map(String::from).ok_or_else(|| "Notion gives no link to it".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_look_alike_is_not_notions_host() {
        let hosted = |address| is_hosted("https://api.notion.com", address);
        assert!(hosted("https://prod-files-secure.s3.us-west-2.amazonaws.com/a/b/c.png?X-Amz-Signature=1"));
        assert!(hosted("https://prod-files-secure-apne1.s3.ap-northeast-1.amazonaws.com/a/b/c.png"));
        assert!(hosted("https://prod-files-secure-apne2.s3.ap-northeast-2.amazonaws.com/a/b/c.png"));
        assert!(hosted("https://img.notionusercontent.com/s3/a"));
        for address in [
            "http://file.notion.so/a",
            "https://file.notion.so@example.com/a",
            "https://file.notion.so.example.com/a",
            "https://example.com/.notionusercontent.com",
            "https://prod-files-secure-mine.s3.us-west-2.amazonaws.com/a",
            "https://s3.us-west-2.amazonaws.com/secure.notion-static.com/../mine/a",
            "https://api.notion.com/files/../v1/users",
        ] {
            assert!(!hosted(address), "{address}");
        }
    }
}
