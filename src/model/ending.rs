//! Why a run ended.

use serde::{Deserialize, Serialize};

use super::Provider;
use crate::base::clock::Time;
use crate::base::text::{cut, secrets};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Finished,
    TurnLimit,
    CostLimit,
    TokenLimit,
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
    /// Its session did not start, for a reason that is not the task's and that holds other work too.
    Held(String),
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
    /// The API refuses the conversation itself, so resuming it would fail the same way.
    Rejected,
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

    pub fn context_full() -> Ending {
        Ending::Failed(
            "The conversation no longer fits the model's context. Split the work into smaller parts.".into(),
        )
    }

    pub fn model_refused(message: &str) -> Ending {
        Ending::Failed(format!("The model refused. Reword the instruction. {message}"))
    }

    /// Whether the runner was limited, logged out or down, so that another one might go on.
    pub fn blames_runner(&self) -> bool {
        use Fault::{Api, Billing, CliStart};
        matches!(
            self,
            Ending::UsageLimit { .. } | Ending::LoginRefused(_) | Ending::Fault(Api | Billing | CliStart, _)
        )
    }

    /// For an ending whose wording names no runner.
    pub fn reason(&self) -> String {
        self.reason_on(Provider::default())
    }

    /// Why it did not finish, in a sentence or two for a person. Empty if it did.
    pub fn reason_on(&self, runner: Provider) -> String {
        match self {
            Ending::UsageLimit { message, .. } if runner == Provider::Codex => {
                format!("Codex's usage limit is reached: {message}")
            }
            Ending::LoginRefused(message) if runner == Provider::Codex => format!(
                "Codex refused the login ({message}). Run `agent-worker login codex`, or with `codex.server` correct the \
                 key that `key_env` names. A new login is tried at once, and so is the old one after `agent-worker resume`."
            ),
            Ending::Finished => String::new(),
            Ending::TurnLimit => "It reached the turn limit. Raise `max_turns`, or split the work.".into(),
            Ending::CostLimit => "It reached the cost limit. Raise `max_cost_usd`, or split the work.".into(),
            Ending::TokenLimit => "It reached the token limit. Raise `max_tokens`, or split the work.".into(),
            Ending::BudgetSpent => "It has spent what the budget had left for it.".into(),
            Ending::TimeLimit => "It reached the time limit. Raise `timeout`, or split the work.".into(),
            Ending::Failed(reason) | Ending::Held(reason) | Ending::Fault(_, reason) => reason.clone(),
            Ending::UsageLimit { message, .. } => {
                format!("The subscription's usage limit is reached: {message}")
            }
            Ending::LoginRefused(message) => format!(
                "Claude refused the login ({message}). Renew the plan if it has ended. Otherwise run `claude auth login`, or put a token from \
                 `claude setup-token` in the `env` file as CLAUDE_CODE_OAUTH_TOKEN. A new login is tried at once, and so is the old one after `agent-worker resume`."
            ),
            Ending::SessionLost => format!("{} no longer has this session's conversation.", runner.program()),
            Ending::Stopped(Stop::Shutdown) => "The worker was asked to stop.".into(),
            Ending::Stopped(Stop::LeaseLost) => "The claim's lease could not be renewed.".into(),
            Ending::Stopped(Stop::Cancelled) => "A person cancelled it.".into(),
            Ending::Stopped(Stop::Released) => "A person released the card again.".into(),
            Ending::Stopped(Stop::CardMoved) => "A person moved or trashed the card.".into(),
        }
    }
}

impl From<anyhow::Error> for Ending {
    fn from(error: anyhow::Error) -> Ending {
        Ending::fault(Fault::Worker, format!("{error:#}"))
    }
}
