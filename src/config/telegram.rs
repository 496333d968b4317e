//! The `telegram` key, and the bot's token.

use super::table::{Read, Table};
use super::values::{base_url, variable_name};

#[derive(Clone, Debug, PartialEq)]
pub struct TelegramSettings {
    pub token_env: String,
    /// Without a trailing slash.
    pub base_url: String,
}

impl TelegramSettings {
    pub(super) fn read(top: &mut Table) -> Read<Option<TelegramSettings>> {
        let Some(node) = top.node("telegram")? else { return Ok(None) };
        let mut table = Table::new(top.file(), "telegram", node).map_err(|_| {
            let fix = "write `telegram: {}` to turn it on, or remove the key to turn it off";
            top.problem("telegram", "expected keys with values", fix)
        })?;
        let settings = TelegramSettings {
            token_env: variable_name(&mut table, "token_env")?.unwrap_or("TELEGRAM_BOT_TOKEN".into()),
            base_url: base_url(&mut table)?.unwrap_or("https://api.telegram.org".into()),
        };
        table.finish().map(|()| Some(settings))
    }
}

/// `<bot id>:<secret>`. It has no `Debug` form, so that it cannot be logged by accident.
#[derive(Clone, PartialEq)]
pub struct BotToken {
    pub bot: i64,
    pub secret: String,
}

impl BotToken {
    /// Refuses any character that would change the meaning of a URL.
    pub fn parse(text: &str) -> Option<BotToken> {
        let (bot, secret) = text.split_once(':')?;
        let is_plain = secret.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        let bot = bot.parse().ok().filter(|bot| *bot > 0 && is_plain && !secret.is_empty())?;
        Some(BotToken { bot, secret: secret.into() })
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::config::Config;

    fn parse(yaml: &str) -> Read<Option<TelegramSettings>> {
        let text = format!("constellation_root: a\norgs: [{{name: a}}]\n{yaml}");
        Config::parse(Path::new("/c/config.yaml"), &text).map(|config| config.telegram)
    }

    #[test]
    fn an_empty_map_turns_it_on() {
        let on = parse("telegram: {}").unwrap().unwrap();
        assert_eq!((&*on.token_env, &*on.base_url), ("TELEGRAM_BOT_TOKEN", "https://api.telegram.org"));
        assert_eq!((parse(""), parse("telegram:")), (Ok(None), Ok(None)));
        assert!(parse("telegram: true").unwrap_err().to_string().contains("`telegram: {}`"));
    }

    #[test]
    fn a_pasted_token_is_not_echoed() {
        for yaml in ["telegram: {token_env: '1234:hunter2'}", "telegram: '1234:hunter2'"] {
            assert!(!parse(yaml).unwrap_err().to_string().contains("hunter2"));
        }
    }

    #[test]
    fn a_token_is_an_id_and_a_plain_secret() {
        assert_eq!(BotToken::parse("42:a-B_9").map(|token| token.bot), Some(42));
        for text in ["42", "42:", "bot42:a", "42:a/b", "42:a?b", "42:a b", "-1:a"] {
            assert!(BotToken::parse(text).is_none(), "{text}");
        }
    }
}
