//! The cards whose claim ended without a status write of the worker, until it is known where they are.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Db, facts};
use crate::base::clock::Time;
use crate::model::Address;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Watched {
    pub address: Address,
    pub since: Time,
    /// When it is next looked for. `None` before the first time.
    pub next_check: Option<Time>,
    /// Why it needs a person, if it does.
    pub problem: Option<String>,
}

fn fact(org: &str) -> String {
    format!("watched/{org}")
}

pub fn all(db: &Db, org: &str) -> Result<Vec<Watched>> {
    Ok(facts::get(db, &fact(org))?.unwrap_or_default())
}

pub fn add(db: &Db, address: &Address, now: Time) -> Result<()> {
    replace(
        db,
        address,
        Some(Watched { address: address.clone(), since: now, next_check: None, problem: None }),
    )
}

/// `None` stops watching it.
pub fn replace(db: &Db, address: &Address, new: Option<Watched>) -> Result<()> {
    let mut cards = all(db, &address.org)?;
    cards.retain(|card| card.address != *address);
    cards.extend(new);
    facts::set(db, &fact(&address.org), &cards)
}
