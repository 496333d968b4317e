//! How a run ended. Neither the CLI's exit code nor its `subtype` tells these apart.

use serde::{Deserialize, Serialize};

use super::event::TurnResult;
use super::usage::Limits;
use crate::base::clock::Time;
use crate::base::text::{cut, secrets};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Finished,
    TurnLimit,
    CostLimit,
    TimeLimit,
    /// It met a cost limit that a budget had lowered.
    BudgetSpent,
    /// Trying again would end the same way. It says why, and what to do.
    Failed(String),
    UsageLimit {
        resets_at: Option<Time>,
        message: String,
    },
    LoginRefused(String),
    /// Trying again may work.
    Fault(Fault, String),
    /// The CLI has no conversation to resume under this id.
    SessionLost,
    Stopped(Stop),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    Api,
    UnknownModel,
    /// The CLI is missing, or gave up before it asked the model anything.
    CliStart,
    CliCrash,
    Stall,
    /// The CLI would have billed something other than the subscription.
    Billing,
    Board,
    /// The worker could not do its own part.
    Worker,
    /// The worker died.
    Crash,
}

/// Why the worker ended a run that was going well.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    Shutdown,
    CardMoved,
    LeaseLost,
    /// By `cancel`.
    Cancelled,
    /// By `release`.
    Released,
}

impl Ending {
    pub fn fault(kind: Fault, cause: impl std::fmt::Display) -> Ending {
        Ending::Fault(kind, cut::line(&secrets::mask(&format!("{cause:#}")), 400))
    }

    /// `api_error` is the kind of the CLI's last error message, and whether it named the usage limit.
    pub(super) fn of(result: &TurnResult, api_error: Option<&(String, bool)>, limits: &Limits) -> Ending {
        let (kind, named_limit) = api_error.map_or(("", false), |(kind, named)| (kind.as_str(), *named));
        let message = cut::line(&secrets::mask(&result.text), 400);
        let at_limit = result.api_status == Some(429) && limits.rejected && limits.resets_at.is_some();
        match (result.terminal_reason.as_str(), result.subtype.as_str()) {
            _ if result.is_hollow() => {
                Ending::fault(Fault::CliStart, "Claude Code ended without asking the model")
            }
            ("completed" | "", _) if !result.is_error => Ending::Finished,
            ("hook_stopped" | "stop_hook_prevented", _) => Ending::Failed(
                "A hook in the repository's Claude settings stopped the session. Check that hook.".into(),
            ),
            ("max_turns", _) | (_, "error_max_turns") => Ending::TurnLimit,
            ("budget_exhausted", _) | (_, "error_max_budget_usd") => Ending::CostLimit,
            ("prompt_too_long" | "blocking_limit", _) => Ending::Failed(
                "The conversation no longer fits the model's context. Split the work into smaller parts."
                    .into(),
            ),
            ("structured_output_retry_exhausted", _) => Ending::Failed(message),
            _ if result.stop_reason == "refusal" => {
                Ending::Failed(format!("The model refused. Reword the instruction. {message}"))
            }
            _ if message.starts_with("No conversation found") || message.starts_with("Failed to resume") => {
                Ending::SessionLost
            }
            _ if named_limit || at_limit || result.api_error == "usage_limit_reached" => {
                Ending::UsageLimit { resets_at: limits.resets_at.filter(|_| limits.rejected), message }
            }
            _ if matches!(kind, "authentication_failed" | "billing_error")
                || result.api_status == Some(401) =>
            {
                Ending::LoginRefused(message)
            }
            _ if kind == "model_not_found" => Ending::Fault(Fault::UnknownModel, message),
            ("api_error", _) => Ending::Fault(Fault::Api, message),
            ("aborted_tools" | "aborted_streaming", _) => {
                Ending::fault(Fault::CliCrash, "something interrupted Claude Code")
            }
            _ => Ending::fault(Fault::CliCrash, format!("Claude Code failed: {message}")),
        }
    }

    /// Why it did not finish, in a sentence or two for a person. Empty if it did.
    pub fn reason(&self) -> String {
        match self {
            Ending::Finished => String::new(),
            Ending::TurnLimit => "It reached the turn limit. Raise `max_turns`, or split the work.".into(),
            Ending::CostLimit => "It reached the cost limit. Raise `max_cost_usd`, or split the work.".into(),
            Ending::BudgetSpent => "It has spent what the budget had left for it.".into(),
            Ending::TimeLimit => "It reached the time limit. Raise `timeout`, or split the work.".into(),
            Ending::Failed(reason) | Ending::Fault(_, reason) => reason.clone(),
            Ending::UsageLimit { message, .. } => {
                format!("The subscription's usage limit is reached: {message}")
            }
            Ending::LoginRefused(message) => format!(
                "Claude refused the login ({message}). Run `claude auth login`, or put a token from \
                 `claude setup-token` in the `env` file as CLAUDE_CODE_OAUTH_TOKEN."
            ),
            Ending::SessionLost => "Claude Code no longer has this session's conversation.".into(),
            Ending::Stopped(Stop::Shutdown) => "The worker was told to stop.".into(),
            Ending::Stopped(Stop::LeaseLost) => "The claim's lease could not be renewed.".into(),
            Ending::Stopped(Stop::Cancelled) => "A person cancelled it.".into(),
            Ending::Stopped(Stop::Released) => "A person released the card again.".into(),
            Ending::Stopped(Stop::CardMoved) => "A person moved or trashed the card.".into(),
        }
    }
}
