//! Checks the bot's token. Fetching updates would end a running worker's poll, so it only asks `getMe`.

use crate::config::Config;
use crate::config::finding::Finding;
use crate::services::telegram::Client;

const KEY: &str = "telegram";

pub async fn check(config: &Config) -> Option<Finding> {
    let client = match Client::open(config) {
        Ok(client) => client?,
        Err(problem) => return Some(Finding::of_problem(KEY, &problem)),
    };
    Some(match client.me().await {
        Ok(bot) => {
            let name = bot.username.map_or(bot.id.to_string(), |name| format!("@{name}"));
            Finding::ok(KEY, format!("the bot is {name}; `people pair NAME` lets someone use it"))
        }
        Err(failure) => Finding::fail(KEY, failure.to_string(), failure.fix()),
    })
}
