//! The shared HTTP client.

use std::error::Error;
use std::sync::OnceLock;
use std::time::Duration;

use reqwest::Response;
use url::{Host, Url};

/// Built at the first request, and shared by every org. It holds no token and follows no redirect.
pub fn client(base_url: &str) -> Result<&'static reqwest::Client, String> {
    static CLIENTS: [OnceLock<reqwest::Client>; 4] = [const { OnceLock::new() }; 4];
    let url = Url::parse(base_url).map_err(|error| error.to_string())?;
    let is_plain = url.scheme() == "http";
    let is_loopback = match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    };
    let cell = &CLIENTS[usize::from(is_plain) * 2 + usize::from(is_loopback)];
    if let Some(client) = cell.get() {
        return Ok(client);
    }
    let mut builder = reqwest::Client::builder()
        .user_agent(concat!("agent-worker/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(10))
        .redirect(reqwest::redirect::Policy::none());
    if is_plain {
        // Loading the system's certificates costs time and memory.
        builder = builder.tls_certs_only([]);
    }
    if is_loopback {
        builder = builder.no_proxy();
    }
    let client = builder.build().map_err(|error| root_cause(&error))?;
    Ok(cell.get_or_init(|| client))
}

pub async fn read_bounded(mut response: Response, limit: usize) -> reqwest::Result<Option<Vec<u8>>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > limit {
            return Ok(None);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Some(body))
}

pub fn root_cause(mut error: &dyn Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}

/// The wait that a reply asks for, in seconds or as a date.
pub fn retry_after(response: &Response) -> Option<Duration> {
    let text = response.headers().get("retry-after")?.to_str().ok()?.trim();
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.or_else(|| {
        (chrono::DateTime::parse_from_rfc2822(text).ok()?.to_utc() - chrono::Utc::now()).to_std().ok()
    })
}
