//! `/pause` and `/resume`. A person who is limited to some orgs reaches only those.

use std::time::Duration;

use anyhow::{Result, bail};

use super::bot::Bot;
use super::received::Received;
use crate::base::clock::{self, Time, Tz};
use crate::base::text::{cut, words};
use crate::config::table;
use crate::daemon::control;
use crate::model::Person;
use crate::ops::report::wording;
use crate::run::Context;
use crate::run::admission::choice::Choice;
use crate::run::admission::conditions::{self, WaitReason};
use crate::run::admission::pause::{self, Pause};
use crate::store::telegram;

#[derive(Debug, PartialEq)]
struct Reach {
    /// `None` is the whole worker.
    orgs: Option<Vec<String>>,
    span: Option<Duration>,
}

/// Reads the words after the command. `configured` are the names of all orgs.
fn reach(typed: &str, person: &Person, configured: &[&str]) -> Result<Reach> {
    let own = Vec::from_iter(configured.iter().copied().filter(|org| person.sees(org)));
    let (mut named, mut others) = (Vec::new(), Vec::new());
    for word in typed.split_whitespace() {
        match own.iter().find(|org| words::same(org, word)) {
            Some(org) => named.push(org.to_string()),
            None => others.push(word),
        }
    }
    let others = others.join(" ");
    let span = table::parse_duration(&others);
    if own.is_empty() && person.orgs.is_some() {
        bail!("none of your orgs is configured");
    } else if span.is_none() && !others.is_empty() {
        bail!(
            "`{}` is neither a time such as 2h nor one of your orgs: {}",
            cut::line(&others, 80),
            own.join(", ")
        );
    }
    let orgs = match named.is_empty() {
        true => person.orgs.as_ref().map(|_| own.iter().map(ToString::to_string).collect()),
        false => Some(named),
    };
    Ok(Reach { orgs, span })
}

fn reach_of(bot: &Bot, received: &Received, typed: &str) -> Result<Reach> {
    reach(typed, &received.person, &Vec::from_iter(bot.config.orgs.iter().map(|org| org.name.as_str())))
}

pub fn describe(pause: &Pause, now: Time, zone: Tz) -> String {
    let what = match (&pause.org, pause.runner()) {
        (Some(org), _) => org.clone(),
        (None, Some(runner)) => format!("{} work", pause.family().unwrap_or(runner.title())),
        (None, None) => "The worker".into(),
    };
    let until = pause.until.map(|until| format!(" until {}", wording::moment(until, now, zone)));
    format!("{what} is paused{}. {}", until.unwrap_or_default(), pause.reason)
}

/// Why no session of the org may start on these runners, other than for want of a slot.
pub fn hold(bot: &Bot, person: &Person, context: &Context, choices: &[Choice]) -> Result<Option<String>> {
    Ok(match conditions::wait_reason(context, choices)? {
        None | Some(WaitReason::NoSlot) => None,
        Some(WaitReason::Paused(pause)) => {
            Some(describe(&pause.as_seen_by(person), bot.now(), bot.config.timezone))
        }
        Some(WaitReason::Budget(meter)) if !person.may_see(meter.org.as_deref()) => {
            let until = wording::moment(meter.resets_at, bot.now(), bot.config.timezone);
            Some(format!("The worker's budget is spent until {until}."))
        }
        Some(reason) => Some(format!("Nothing starts: {reason}.")),
    })
}

pub async fn pause(bot: &Bot, received: &Received, typed: &str) -> Result<()> {
    let (Reach { orgs, span }, now) = (reach_of(bot, received, typed)?, bot.now());
    let reason = format!("{} asked for it.", received.person.name);
    let of = |org| Pause::of_operator(reason.clone(), span.map(|span| clock::after(now, span)), org);
    let pauses = orgs.map_or(vec![of(None)], |orgs| orgs.into_iter().map(Some).map(of).collect());
    let mut lines = Vec::from_iter(pauses.iter().map(|pause| describe(pause, now, bot.config.timezone)));
    lines.push("Live runs finish, and command jobs go on. /resume lifts it.".into());
    bot.finish(received, |db| {
        pauses.into_iter().try_for_each(|pause| pause::start(db, pause, now))?;
        telegram::queue(db, received.reply(lines.join("\n")), now)
    })?;
    control::wake(&bot.config.state_dir).await;
    Ok(())
}

pub async fn resume(bot: &Bot, received: &Received, typed: &str) -> Result<()> {
    let (Reach { orgs, span }, now) = (reach_of(bot, received, typed)?, bot.now());
    if span.is_some() {
        bail!("/resume takes no time; /pause 2h ends by itself");
    }
    let is_reached = |pause: &Pause| {
        orgs.as_ref().is_none_or(|orgs| pause.org.as_ref().is_some_and(|org| orgs.contains(org)))
    };
    bot.finish(received, |db| {
        let mut lifted = pause::lift(db, now, is_reached)?;
        lifted.retain(|pause| pause.holds_at(now));
        let resumed = |pause: &Pause| format!("Resumed {}.", pause.org.as_deref().unwrap_or("the worker"));
        let mut lines = Vec::from_iter(lifted.iter().map(resumed));
        lines.dedup();
        let way_out = match received.person.orgs {
            None => "/resume alone lifts that.",
            Some(_) => "Only a person who has every org can lift that.",
        };
        let left = pause::all(db)?.into_iter().filter(|pause| pause.org.is_none() && pause.holds_at(now));
        let left = left.map(|pause| pause.as_seen_by(&received.person));
        lines.extend(left.map(|pause| format!("{} {way_out}", describe(&pause, now, bot.config.timezone))));
        let text = if lines.is_empty() { "Nothing was paused.".into() } else { lines.join("\n") };
        telegram::queue(db, received.reply(text), now)
    })?;
    control::wake(&bot.config.state_dir).await;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limited_person_never_reaches_the_whole_worker_or_another_org() {
        let of = |typed, orgs: Option<&[&str]>| {
            let orgs = orgs.map(|orgs| orgs.iter().map(ToString::to_string).collect());
            reach(typed, &Person { name: "ann".into(), orgs }, &["acme", "beta"])
                .map_err(|error| error.to_string())
        };
        let only = |org: &str| Some(vec![org.to_string()]);
        assert_eq!(of("", None), Ok(Reach { orgs: None, span: None }));
        assert_eq!(
            of("2h Beta", None),
            Ok(Reach { orgs: only("beta"), span: Some(Duration::from_secs(7200)) })
        );
        assert_eq!(of("", Some(&["acme", "gone"])), Ok(Reach { orgs: only("acme"), span: None }));
        assert!(of("beta", Some(&["acme"])).unwrap_err().ends_with("your orgs: acme"));
        assert!(of("", Some(&["gone"])).is_err());
    }
}
