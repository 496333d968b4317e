//! `/start CODE`.

use anyhow::Result;

use crate::base::clock::Time;
use crate::config::Config;
use crate::model::{Incoming, Outgoing, Person, telegram_address};
use crate::ops::people::{self, Redeemed};
use crate::store::{Db, telegram};

const REFUSED: &str = "That code is unknown, used or too old. This chat stays paired as it was.";

pub fn start(db: &Db, config: &Config, update: &Incoming, code: &str, now: Time) -> Result<()> {
    let address = telegram_address(update.chat);
    let text = match people::redeem(db, code, &address, now)? {
        Redeemed::Paired(person) => {
            tracing::info!("{address} is paired as {}", person.name);
            welcome(config, &person)
        }
        Redeemed::Taken(owner) => format!(
            "This chat is paired as {} and stays so. To change that, run `agent-worker people remove {address}` \
             and make a new code.",
            owner.name
        ),
        Redeemed::Refused if crate::store::people::at(db, &address)?.is_some() => REFUSED.into(),
        // A stranger learns nothing, not even that a worker listens.
        Redeemed::Refused => return Ok(()),
    };
    telegram::queue(db, Outgoing::new(update.chat, text), now)
}

fn welcome(config: &Config, person: &Person) -> String {
    let orgs: Vec<_> =
        config.orgs.iter().map(|org| org.name.as_str()).filter(|org| person.sees(org)).collect();
    format!(
        "You are paired as {}, for {}. What needs you arrives here; reply to a message to answer it. \
         /help lists the commands.",
        person.name,
        orgs.join(", ")
    )
}
