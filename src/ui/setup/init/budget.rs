//! Asks for the budget: the reserved share of the subscription, and the working hours.

use anyhow::Result;

use super::Options;
use super::ask::question;
use super::setup::{Change, Setup};
use crate::base::text::words;
use crate::config::budget::{self, Hours};

const NONE: &str = "none";

pub async fn choose(setup: &mut Setup, options: &Options) -> Result<()> {
    // The worker's own budget covers a further org. A script that pipes its answers has to use the flags.
    let is_first = setup.change == Change::NewConfig;
    let is_asked = is_first && std::io::IsTerminal::is_terminal(&std::io::stdin());
    let ask = async |key: &str,
                     given: &Option<String>,
                     text: &str,
                     form: &str,
                     parse: fn(&str) -> Option<String>| {
        if !is_asked && given.is_none() {
            return Ok(None);
        }
        let read = async |answer: &str| match parse(answer) {
            Some(value) => Ok(Some(format!("{key}: {value}"))),
            None if words::same(answer, NONE) || words::same(answer, "no") => Ok(None),
            None => Err(format!("write {form}, or `{NONE}`")),
        };
        setup.asker.ask(question(&format!("--{key}"), given, text).or(NONE), read).await
    };
    let text = "Share of the subscription to keep for yourself, such as 0.3";
    let parse = |text: &str| budget::parse_reserve(text).map(|share| share.to_string());
    let mut keys = Vec::from_iter(ask("reserve", &options.reserve, text, budget::RESERVE_FORM, parse).await?);
    let text = "Hours in which sessions may start, such as 22:00-07:00";
    let parse = |text: &str| Hours::parse(text).map(|hours| format!("\"{hours}\""));
    keys.extend(ask("hours", &options.hours, text, budget::HOURS_FORM, parse).await?);
    let lines = if is_first { &mut setup.top_lines } else { &mut setup.org_lines };
    lines.extend((!keys.is_empty()).then(|| format!("budget: {{{}}}", keys.join(", "))));
    Ok(())
}
