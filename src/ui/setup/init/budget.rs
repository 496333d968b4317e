//! Asks for the budget: the reserved share of the subscription, and the working hours.

use anyhow::Result;

use super::Options;
use super::ask::question;
use super::setup::{Change, Setup};
use crate::base::text::words;
use crate::config::budget::{self, Hours};

type Parse = fn(&str) -> Option<String>;

const NONE: &str = "none";

pub async fn choose(setup: &mut Setup, options: &Options) -> Result<()> {
    // The worker's own budget covers a further org. A script that pipes its answers has to use the flags.
    let is_first = setup.change == Change::NewConfig;
    let is_asked = is_first && std::io::IsTerminal::is_terminal(&std::io::stdin());
    let reserve = |text: &str| budget::parse_reserve(text).map(|share| share.to_string());
    let hours = |text: &str| Hours::parse(text).map(|hours| format!("\"{hours}\""));
    let questions: [(_, _, _, _, Parse); 2] = [
        (
            "reserve",
            &options.reserve,
            "Share of the subscription to keep for yourself, such as 0.3",
            budget::RESERVE_FORM,
            reserve,
        ),
        (
            "hours",
            &options.hours,
            "Hours in which Claude may work, such as 22:00-07:00",
            budget::HOURS_FORM,
            hours,
        ),
    ];
    let mut keys = Vec::new();
    for (key, given, text, form, parse) in
        questions.into_iter().filter(|(_, given, ..)| is_asked || given.is_some())
    {
        let flag = format!("--{key}");
        let read = async |answer: &str| match parse(answer) {
            Some(value) => Ok(Some(format!("{key}: {value}"))),
            None if words::same(answer, NONE) || words::same(answer, "no") => Ok(None),
            None => Err(format!("write {form}, or `{NONE}`")),
        };
        keys.extend(setup.asker.ask(question(&flag, given, text).or(NONE), read).await?);
    }
    let lines = if is_first { &mut setup.top_lines } else { &mut setup.org_lines };
    lines.extend((!keys.is_empty()).then(|| format!("budget: {{{}}}", keys.join(", "))));
    Ok(())
}
