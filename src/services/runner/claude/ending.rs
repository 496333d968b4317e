//! Reads a run's ending from the CLI's result. Its exit code and `subtype` alone do not tell the endings apart.

use super::event::TurnResult;
use crate::base::text::{cut, secrets};
use crate::model::{Ending, Fault};
use crate::services::runner::Limits;

/// How the CLI says that it cannot resume a conversation.
pub(super) const SESSION_LOST: [&str; 2] = ["No conversation found", "Failed to resume"];

/// The kinds of error that no run gets past until a person sees to the account.
const ACCOUNT_ERRORS: [&str; 5] = [
    "authentication_failed",
    "billing_error",
    "oauth_org_not_allowed",
    "account_on_hold",
    "verification_required",
];

impl Ending {
    /// `api_error` is the kind of the CLI's last error message, and whether it named the usage limit.
    pub(super) fn of(result: &TurnResult, api_error: Option<&(String, bool)>, limits: &Limits) -> Ending {
        let (kind, named_limit) = api_error.map_or(("", false), |(kind, named)| (kind.as_str(), *named));
        let message = cut::line(&secrets::mask(&result.text), 400);
        let at_limit = result.api_status == Some(429) && limits.rejected && limits.resets_at.is_some();
        match (result.terminal_reason.as_str(), result.subtype.as_str()) {
            _ if result.is_empty_result() => {
                Ending::fault(Fault::CliStart, "Claude Code ended without asking the model")
            }
            ("completed" | "", _) if !result.is_error => Ending::Finished,
            _ if result.errors.contains("[auto_mode_unchecked]") => Ending::Failed(format!(
                "`permission_mode: auto` cannot work, because Claude Code's safety check is unavailable. Choose another `permission_mode`. It said: {}",
                cut::line(&result.errors, 400)
            )),
            ("hook_stopped" | "stop_hook_prevented", _) => Ending::Failed(
                "A hook in the repository's Claude settings stopped the session. Check that hook.".into(),
            ),
            ("max_turns", _) | (_, "error_max_turns") => Ending::TurnLimit,
            ("budget_exhausted", _) | (_, "error_max_budget_usd") => Ending::CostLimit,
            ("prompt_too_long" | "blocking_limit", _) => Ending::context_full(),
            ("structured_output_retry_exhausted", _) => Ending::Failed(message),
            _ if result.stop_reason == "refusal" => Ending::model_refused(&message),
            _ if SESSION_LOST.iter().any(|words| message.starts_with(words)) => Ending::SessionLost,
            _ if named_limit || at_limit || result.api_error == "usage_limit_reached" => {
                Ending::UsageLimit { resets_at: limits.resets_at.filter(|_| limits.rejected), message }
            }
            _ if ACCOUNT_ERRORS.contains(&kind) || matches!(result.api_status, Some(401 | 402)) => {
                Ending::LoginRefused(message)
            }
            _ if kind == "model_not_found" => Ending::Fault(Fault::UnknownModel, message),
            _ if matches!(result.api_status, Some(400 | 413 | 422)) => {
                Ending::Fault(Fault::Rejected, message)
            }
            ("api_error", _) => Ending::Fault(Fault::Api, message),
            ("aborted_tools" | "aborted_streaming", _) => {
                Ending::fault(Fault::CliCrash, "something interrupted Claude Code")
            }
            _ => Ending::fault(Fault::CliCrash, format!("Claude Code failed: {message}")),
        }
    }
}
