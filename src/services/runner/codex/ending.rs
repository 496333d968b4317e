//! Reads a run's ending from the CLI's completed turn, or from its refusal of a request.

use serde_json::Value;

use super::message::text_of;
use crate::base::text::{cut, secrets};
use crate::model::{Ending, Fault};
use crate::services::runner::Limits;

/// How the CLI says that it cannot resume a thread: it has none, or the thread belongs to another model server.
const SESSION_LOST: [&str; 4] =
    ["no rollout found", "invalid session id", "thread not found", "model provider"];

pub fn shown(message: &str) -> String {
    cut::line(&secrets::mask(message), 400)
}

pub fn of_turn(turn: &Value, limits: &Limits) -> Ending {
    match text_of(&turn["status"]) {
        "completed" => Ending::Finished,
        "interrupted" => Ending::fault(Fault::CliCrash, "something interrupted Codex"),
        _ => of_error(&turn["error"], limits),
    }
}

fn of_error(error: &Value, limits: &Limits) -> Ending {
    let (info, said) = (&error["codexErrorInfo"], text_of(&error["message"]));
    let message = shown(if said.is_empty() { "Codex failed, and gave no reason." } else { said });
    // A kind is a word, or an object with that word as its one key.
    let (kind, status) = match info.as_object().and_then(|fields| fields.iter().next()) {
        Some((kind, details)) => (kind.as_str(), details["httpStatusCode"].as_u64()),
        None => (text_of(info), None),
    };
    let is_at_limit = limits.rejected && (status == Some(429) || kind == "rateLimitExceeded");
    match kind {
        _ if is_at_limit || kind == "usageLimitExceeded" || kind.ends_with("SpendLimitExceeded") => {
            Ending::UsageLimit { resets_at: limits.resets_at, message }
        }
        _ if kind == "unauthorized" || matches!(status, Some(401 | 402)) => Ending::LoginRefused(message),
        "contextWindowExceeded" => Ending::context_full(),
        "cyberPolicy" | "bioPolicy" | "misalignmentPolicyViolation" | "inferenceHookDenied" => {
            Ending::model_refused(&message)
        }
        "sessionBudgetExceeded" | "tooManyDenials" => Ending::Failed(message),
        "modelNotFound" => Ending::Fault(Fault::UnknownModel, message),
        _ if kind == "badRequest" || matches!(status, Some(400 | 413 | 422)) => {
            Ending::Fault(Fault::Rejected, message)
        }
        "sandboxError" => Ending::Fault(Fault::CliStart, message),
        "threadRollbackFailed" | "activeTurnNotSteerable" => Ending::Fault(Fault::CliCrash, message),
        _ => Ending::Fault(Fault::Api, message),
    }
}

/// The CLI answered one of the worker's requests with an error.
pub fn of_refusal(method: &str, message: &str) -> Ending {
    let names = |phrases: &[&str]| phrases.iter().any(|words| message.to_lowercase().contains(words));
    match method {
        "thread/resume" if names(&SESSION_LOST) => Ending::SessionLost,
        "account/read" if names(&["sign in", "log in", "401", "unauthorized"]) => {
            Ending::LoginRefused(shown(message))
        }
        "account/read" => Ending::fault(Fault::Api, format!("Codex cannot check its account: {message}")),
        "turn/start" if names(&["maximum length"]) => {
            Ending::Failed(format!("The prompt is too long for Codex. Shorten it. {}", shown(message)))
        }
        _ => Ending::fault(Fault::CliStart, format!("Codex refused `{method}`: {message}")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_kind_of_error_has_its_ending() {
        let http = |status: u16| json!({"httpConnectionFailed": {"httpStatusCode": status}});
        for (info, is_window_full, expected) in [
            (json!("usageLimitExceeded"), false, "UsageLimit"),
            (json!("projectSpendLimitExceeded"), false, "UsageLimit"),
            (http(429), true, "UsageLimit"),
            (http(429), false, "Fault(Api"),
            (http(401), false, "LoginRefused"),
            (http(413), false, "Fault(Rejected"),
            (json!("serverOverloaded"), true, "Fault(Api"),
            (json!("contextWindowExceeded"), false, "Failed"),
            (json!("cyberPolicy"), false, "Failed"),
            (json!("modelNotFound"), false, "Fault(UnknownModel"),
            (json!("aKindFromTheFuture"), false, "Fault(Api"),
            (Value::Null, false, "Fault(Api"),
        ] {
            let turn = json!({"status": "failed", "error": {"message": "m", "codexErrorInfo": info}});
            let ending = of_turn(&turn, &Limits { rejected: is_window_full, ..Limits::default() });
            assert!(format!("{ending:?}").starts_with(expected), "{info}: {ending:?}");
        }
    }
}
