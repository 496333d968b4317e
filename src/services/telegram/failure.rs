//! Why a call to Telegram failed. No variant holds the URL, which has the token in it.

use std::time::Duration;

use super::wire::Answer;
use crate::base::http;
use crate::base::text::{cut, secrets};

const LONGEST_WAIT: u64 = 86_400;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Failure {
    #[error("Telegram does not answer ({0})")]
    Down(String),
    #[error("Telegram refuses the bot's token")]
    BadToken,
    #[error("another program fetches this Telegram bot's messages, and takes some of them")]
    OtherPoller,
    #[error("this Telegram bot has a webhook, so its messages cannot be fetched")]
    Webhook,
    #[error("Telegram asks to wait {} seconds", .0.as_secs())]
    Wait(Duration),
    /// The same call would fail again, as when the person has blocked the bot.
    #[error("Telegram refuses it ({0})")]
    Refused(String),
    #[error("the file is too large")]
    TooLarge,
}

impl Failure {
    pub(super) fn of_answer(status: u16, answer: &Answer) -> Failure {
        let said = cut::line(&secrets::mask(&answer.description), 200);
        match status {
            // A token of the wrong form gets 404.
            401 | 404 => Failure::BadToken,
            409 if said.to_lowercase().contains("webhook") => Failure::Webhook,
            409 => Failure::OtherPoller,
            429 => Failure::Wait(Duration::from_secs(answer.parameters.retry_after.clamp(1, LONGEST_WAIT))),
            400 if said.contains("file is too big") => Failure::TooLarge,
            400 | 403 | 413 => Failure::Refused(said),
            _ => Failure::Down(format!("HTTP {status}")),
        }
    }

    pub fn may_pass(&self) -> bool {
        !matches!(self, Failure::Refused(_) | Failure::TooLarge)
    }

    /// What the operator can do about it.
    pub fn fix(&self) -> &'static str {
        match self {
            Failure::BadToken => "get the token from @BotFather, and put it in the `env` file",
            Failure::OtherPoller => "stop that program, or give each worker a bot of its own",
            Failure::Webhook => "remove it with the Bot API's `deleteWebhook`, or use another bot",
            _ => "if it lasts, check the network and `telegram.base_url`",
        }
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Failure {
        Failure::Down(secrets::mask(&http::root_cause(&error.without_url())))
    }
}
