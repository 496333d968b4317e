//! Mail to agents. It stays in the inbox until the turn that read it is in the history.

use anyhow::{Result, bail};

use super::definition::OPERATOR;
use super::{Agent, Roster};
use crate::base::clock::Time;
use crate::base::text::{cut, fence};
use crate::config::Usage;
use crate::store::{Db, inbox, requests};

/// Starts the line that names a mail's sender and subject.
pub const SENDER_PREFIX: &str = "[mailbox from";
pub const SUBJECT_LIMIT: usize = 200;
pub const BODY_LIMIT: usize = 20_000;
const MOST_UNREAD: usize = 100;
/// The longest chain of agents' mail, counted from the last message of a person or a schedule.
const MOST_HOPS: u32 = 12;

/// How sending went. A refusal is no error here, since its alert has to be stored.
pub enum Sent {
    Delivered,
    TooManyHops,
}

fn text(from: &str, subject: &str, body: &str) -> String {
    let plain = |text: &str| fence::masked(text).replace(SENDER_PREFIX, "[mailbox\u{a0}quote, from");
    fence::untrusted(
        "mail",
        &format!("{SENDER_PREFIX} {from}] {}\n{}", plain(&cut::line(subject, SUBJECT_LIMIT)), plain(body)),
    )
}

fn deliver(db: &Db, recipient: &str, text: &str, hops: u32) -> Result<()> {
    if inbox::unread(db, recipient)?.len() >= MOST_UNREAD {
        bail!("that mailbox is full, with {MOST_UNREAD} unread messages");
    }
    inbox::push_mail(db, recipient, text, hops)
}

/// `recipient` is a mailbox or a session's id.
pub fn from_person(db: &Db, recipient: &str, subject: Option<&str>, body: &str) -> Result<()> {
    if body.trim().is_empty() || body.chars().count() > BODY_LIMIT {
        bail!(Usage(format!(
            "mail has 1 to {BODY_LIMIT} characters, and this has {}",
            body.trim().chars().count()
        )));
    }
    deliver(db, recipient, &text(OPERATOR, subject.unwrap_or("Message"), body), 0)
}

pub fn recipient<'a>(roster: &'a Roster, from: &'a Agent, name: &str) -> Result<&'a Agent> {
    // Unknown and unreachable agents get the same error, so that it reveals nothing of other orgs.
    match roster.get(name).filter(|to| from.relation_to(to).is_some()) {
        Some(to) => Ok(to),
        None => {
            let names: Vec<_> = roster.reachable(from).map(|(agent, _)| agent.name.as_str()).collect();
            bail!(
                "you cannot reach `{}`. You can reach: {}",
                cut::line(name, 80),
                if names.is_empty() { "nobody".into() } else { names.join(", ") }
            )
        }
    }
}

pub fn from_agent(db: &Db, from: &Agent, to: &Agent, subject: &str, body: &str, now: Time) -> Result<Sent> {
    let hops =
        inbox::unread(db, &inbox::mailbox(&from.name))?.iter().map(|message| message.hops).max().unwrap_or(0)
            + 1;
    if hops > MOST_HOPS {
        let cause = format!(
            "`{}` and `{}` have passed mail on {MOST_HOPS} times in a row, which is the limit on hops",
            from.name, to.name
        );
        return raise_alert(db, &from.org, &cause, now).map(|()| Sent::TooManyHops);
    }
    deliver(db, &inbox::mailbox(&to.name), &text(&from.name, subject, body), hops).map(|()| Sent::Delivered)
}

/// One for each org, whichever limit is met.
pub fn raise_alert(db: &Db, org: &str, cause: &str, now: Time) -> Result<()> {
    let alert = ("loop".into(), format!("{org}: mail between agents is stopped: {cause}"));
    requests::set_alerts(db, &format!("mail:{org}"), Some(org), &[alert], now)
}

/// For when a person has spoken to one of the org's agents.
pub fn clear_alert(db: &Db, org: &str, now: Time) -> Result<()> {
    requests::set_alerts(db, &format!("mail:{org}"), Some(org), &[], now)
}
