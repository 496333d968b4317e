//! The calls that the worker makes to the Bot API.

use std::time::Duration;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use super::Failure;
use super::wire::{Answer, File, Message, Update, User};
use crate::base::http;
use crate::config::telegram::BotToken;
use crate::config::{Config, Problem};

const TIMEOUT: Duration = Duration::from_secs(20);
const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(120);
/// Room for 100 of the longest messages, each with the one that it replies to.
const ANSWER_LIMIT: usize = 32 << 20;

#[derive(Clone, PartialEq)]
pub struct Client {
    base_url: String,
    token: BotToken,
}

impl Client {
    /// `None` without the `telegram` key. It makes no request.
    pub fn open(config: &Config) -> Result<Option<Client>, Problem> {
        let Some(settings) = &config.telegram else { return Ok(None) };
        Ok(Some(Client { base_url: settings.base_url.clone(), token: config.telegram_token(settings)? }))
    }

    pub fn bot(&self) -> i64 {
        self.token.bot
    }

    pub async fn me(&self) -> Result<User, Failure> {
        self.call("getMe", json!({}), TIMEOUT).await
    }

    /// Telegram forgets the updates below `offset`, and holds the call for `wait` if it has no others.
    pub async fn updates(&self, offset: Option<i64>, wait: Duration) -> Result<Vec<Update>, Failure> {
        let mut body = json!({"timeout": wait.as_secs(), "allowed_updates": ["message", "callback_query"]});
        if let Some(offset) = offset {
            body["offset"] = offset.into();
        }
        self.call("getUpdates", body, wait + TIMEOUT).await
    }

    /// Sends plain text, and gives the message's id. A button is its label and its data.
    pub async fn send(
        &self,
        chat: i64,
        text: &str,
        buttons: &[(String, String)],
        reply_to: Option<i64>,
    ) -> Result<i64, Failure> {
        let mut body = plain_text(chat, text);
        if !buttons.is_empty() {
            let key = |(label, data): &(String, String)| json!({"text": label, "callback_data": data});
            let rows: Vec<Value> = buttons.chunks(3).map(|row| row.iter().map(key).collect()).collect();
            body["reply_markup"] = json!({"inline_keyboard": rows});
        }
        if let Some(id) = reply_to {
            body["reply_parameters"] = json!({"message_id": id, "allow_sending_without_reply": true});
        }
        self.call("sendMessage", body, TIMEOUT).await.map(|message: Message| message.message_id)
    }

    /// Replaces a message's text, and removes its buttons.
    pub async fn edit(&self, chat: i64, message_id: i64, text: &str) -> Result<(), Failure> {
        let mut body = plain_text(chat, text);
        body["message_id"] = message_id.into();
        self.call("editMessageText", body, TIMEOUT).await.map(|IgnoredAny| ())
    }

    /// Stops the pressed button's spinner.
    pub async fn acknowledge(&self, query_id: &str) -> Result<(), Failure> {
        let body = json!({"callback_query_id": query_id});
        self.call("answerCallbackQuery", body, TIMEOUT).await.map(|IgnoredAny| ())
    }

    /// `limit` is in bytes.
    pub async fn download(&self, file_id: &str, limit: usize) -> Result<Vec<u8>, Failure> {
        let file: File = self.call("getFile", json!({"file_id": file_id}), TIMEOUT).await?;
        let request = self.http()?.get(self.url("file/", &file.file_path));
        let response = request.timeout(DOWNLOAD_TIMEOUT).send().await?;
        match response.status().as_u16() {
            200 => http::read_bounded(response, limit).await?.ok_or(Failure::TooLarge),
            status @ (400 | 403 | 404) => Err(Failure::Refused(format!("HTTP {status}"))),
            status => Err(Failure::Down(format!("HTTP {status}"))),
        }
    }

    async fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        body: Value,
        timeout: Duration,
    ) -> Result<T, Failure> {
        let response = self.http()?.post(self.url("", method)).json(&body).timeout(timeout).send().await?;
        let status = response.status().as_u16();
        // A proxy's page is an outage whatever its status, so no message is given up over it.
        let foreign = || Failure::Down(format!("HTTP {status}, and not from the Bot API"));
        let bytes = http::read_bounded(response, ANSWER_LIMIT).await?.ok_or_else(foreign)?;
        let answer: Answer = serde_json::from_slice(&bytes).map_err(|_| foreign())?;
        if !answer.ok {
            return Err(Failure::of_answer(status, &answer));
        }
        serde_json::from_value(answer.result).map_err(|_| foreign())
    }

    fn http(&self) -> Result<&'static reqwest::Client, Failure> {
        http::client(&self.base_url).map_err(Failure::Down)
    }

    fn url(&self, prefix: &str, path: &str) -> String {
        format!("{}/{prefix}bot{}:{}/{path}", self.base_url, self.token.bot, self.token.secret)
    }
}

/// A preview would make Telegram fetch any address that an agent writes.
fn plain_text(chat: i64, text: &str) -> Value {
    json!({"chat_id": chat, "text": text, "link_preview_options": {"is_disabled": true}})
}
