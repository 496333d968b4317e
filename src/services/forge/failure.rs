//! What a forge's error answer means.

use std::time::Duration;

use reqwest::header::HeaderMap;
use serde_json::Value;

use super::ForgeError;
use crate::base::text::cut;

const LONGEST_WAIT: u64 = 3600;

/// An error with its HTTP status, for the callers to which one status means something else.
#[derive(Debug)]
pub struct Failure {
    pub status: Option<u16>,
    pub error: ForgeError,
}

impl Failure {
    pub fn is_refusal(&self, statuses: &[u16]) -> bool {
        matches!(self.error, ForgeError::Refused(_))
            && self.status.is_some_and(|code| statuses.contains(&code))
    }

    /// `request` is the method and the path, and `now` is in epoch seconds.
    pub fn of_answer(
        request: &str,
        status: u16,
        headers: &HeaderMap,
        body: &[u8],
        token_env: &str,
        now: u64,
    ) -> Failure {
        let message = message(body);
        let said = format!("{request} gave {status} {message}");
        let refused = |fix: &str| ForgeError::Refused(format!("{}; {fix}", said.trim_end()));
        let error = match (status, wait(status, headers, &message, now)) {
            (_, Some(wait)) => ForgeError::Limited(wait),
            (300..=399, _) => {
                refused("the project or the forge has moved: correct the remote or `forge.url`")
            }
            (401, _) => refused(&format!("put a valid token in {token_env}")),
            (403, _) => refused(&format!("give the token in {token_env} the right to do this")),
            (404, _) => refused(&format!("check `forge.url`, and that the token in {token_env} can see it")),
            (408 | 500.., _) => ForgeError::Unavailable(said.trim_end().to_string()),
            _ => refused("put that right on the forge, and try again"),
        };
        Failure { status: Some(status), error }
    }
}

impl From<ForgeError> for Failure {
    fn from(error: ForgeError) -> Failure {
        Failure { status: None, error }
    }
}

impl From<Failure> for ForgeError {
    fn from(failure: Failure) -> ForgeError {
        failure.error
    }
}

fn message(body: &[u8]) -> String {
    let body: Value = serde_json::from_slice(body).unwrap_or_default();
    let details = body["errors"].as_array().into_iter().flatten().map(|error| match error {
        Value::String(text) => text.clone(),
        _ => ["message", "field", "code"].map(|key| error[key].as_str().unwrap_or_default()).join(" "),
    });
    let parts: Vec<_> = body["message"].as_str().map(String::from).into_iter().chain(details).collect();
    cut::line(&parts.join(": "), 300)
}

/// How long to wait, if the answer is a rate limit.
fn wait(status: u16, headers: &HeaderMap, message: &str, now: u64) -> Option<Duration> {
    let number = |name: &str| headers.get(name)?.to_str().ok()?.trim().parse::<u64>().ok();
    let reset = number("x-ratelimit-reset").filter(|_| number("x-ratelimit-remaining") == Some(0));
    let asked = number("retry-after").or(reset.map(|reset| reset.saturating_sub(now)));
    let is_limit = status == 429
        || (status == 403 && (asked.is_some() || message.to_lowercase().contains("rate limit")));
    is_limit.then(|| Duration::from_secs(asked.unwrap_or(60).clamp(1, LONGEST_WAIT)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_is_told_from_a_refusal() {
        let spent = [("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "1300")];
        let left = [("x-ratelimit-remaining", "7"), ("x-ratelimit-reset", "1300")];
        for (status, pairs, message, seconds) in [
            (403, &spent[..], "", Some(300)),
            (403, &[("retry-after", "9"), spent[0], spent[1]], "", Some(9)),
            (403, &left, "You have exceeded a secondary rate limit", Some(60)),
            (429, &[], "", Some(60)),
            (429, &[("retry-after", "99999999")], "", Some(3600)),
            (403, &left, "Resource not accessible", None),
            (404, &spent, "", None),
        ] {
            let headers = pairs.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
            assert_eq!(wait(status, &headers.collect(), message, 1000), seconds.map(Duration::from_secs));
        }
    }
}
