//! Pairs people with their chat accounts, lists them, and revokes them.

use std::time::Duration;

use anyhow::{Result, bail};
use serde::Serialize;

use super::steering::refuse_sessions;
use crate::base::clock::{self, Time};
use crate::base::text::{cut, words};
use crate::config::{Config, Usage};
use crate::model::{Person, telegram_chat};
use crate::store::{Db, Store, people, telegram, telegram_updates};

pub const CODE_LIFE: Duration = Duration::from_secs(600);
/// In hexadecimal digits.
const CODE_LENGTH: usize = 16;
const LONGEST_NAME: usize = 60;

/// What `people pair --json` prints. Users' scripts rely on these JSON keys.
#[derive(Serialize)]
pub struct Invitation {
    #[serde(flatten)]
    pub person: Person,
    pub code: String,
    pub expires_at: Time,
    /// Those that the person has already.
    pub addresses: Vec<String>,
}

/// A row of `people --json`. Users' scripts rely on these JSON keys.
#[derive(Serialize)]
pub struct Listed {
    #[serde(flatten)]
    pub person: Person,
    pub addresses: Vec<String>,
    /// Of the newest unused code.
    pub code_expires_at: Option<Time>,
}

/// What `people remove --json` prints. Users' scripts rely on these JSON keys.
#[derive(Serialize)]
pub struct Removed {
    pub name: String,
    /// False if only an address was removed.
    pub person_removed: bool,
    pub addresses: Vec<String>,
}

pub enum Orgs<'a> {
    /// A known person keeps theirs, and a new one gets all.
    Unchanged,
    All,
    Only(&'a [String]),
}

#[derive(Debug, PartialEq)]
pub enum Redeemed {
    Paired(Person),
    /// The address is this other person's, and stays theirs.
    Taken(Person),
    /// The code is unknown, used or too old.
    Refused,
}

/// Makes a code, and the person if they are new. A change of orgs holds at once for all of their addresses.
pub fn pair(config: &Config, name: &str, orgs: Orgs, now: Time) -> Result<Invitation> {
    refuse_sessions("people pair")?;
    let name = checked_name(name)?;
    let change = match orgs {
        Orgs::Unchanged => None,
        Orgs::All => Some(None),
        Orgs::Only(names) => Some(Some(configured(config, names)?)),
    };
    let code = words::digest(uuid::Uuid::new_v4().as_bytes(), CODE_LENGTH);
    let expires_at = clock::after(now, CODE_LIFE);
    Store::open(&config.state_dir)?.write(|db| {
        let mut person = people::named(db, &name)?.unwrap_or(Person { name, orgs: None });
        let addresses = addresses(db, &person)?;
        if let Some(orgs) = change.filter(|orgs| *orgs != person.orgs) {
            // What is queued was written for the earlier orgs. Open requests are queued anew.
            if orgs.is_some() {
                chats(&addresses).try_for_each(|chat| telegram::delete_unsent(db, chat))?;
            }
            person.orgs = orgs;
        }
        people::save(db, &person)?;
        people::add_code(db, &person.name, &code, expires_at, now)?;
        Ok(Invitation { addresses, person, code, expires_at })
    })
}

/// Uses up the code, and binds the address to the person whom it was made for.
pub fn redeem(db: &Db, code: &str, address: &str, now: Time) -> Result<Redeemed> {
    let Some(person) = people::with_code(db, code, now)? else { return Ok(Redeemed::Refused) };
    people::delete_code(db, code)?;
    match people::at(db, address)? {
        Some(owner) if owner != person => return Ok(Redeemed::Taken(owner)),
        Some(_) => {}
        None => people::bind(db, &person.name, address, now)?,
    }
    Ok(Redeemed::Paired(person))
}

pub fn list(db: &Db, now: Time) -> Result<Vec<Listed>> {
    let listed = |person: Person| {
        let code_expires_at = people::code_expiry(db, &person.name, now)?;
        Ok(Listed { addresses: addresses(db, &person)?, code_expires_at, person })
    };
    people::all(db)?.into_iter().map(listed).collect()
}

/// `which` is a name or an address. The person's unused codes go in either case.
pub fn remove(config: &Config, which: &str) -> Result<Removed> {
    refuse_sessions("people remove")?;
    Store::open_if_present(&config.state_dir)?.write(|db| {
        let removed = revoke(db, which)?;
        for chat in chats(&removed.addresses) {
            telegram::delete_chat(db, chat)?;
            telegram_updates::delete_chat(db, chat)?;
        }
        Ok(removed)
    })
}

fn revoke(db: &Db, which: &str) -> Result<Removed> {
    let address = which.trim().to_lowercase();
    if let Some(person) = people::at(db, &address)? {
        people::unbind(db, &address)?;
        people::delete_codes(db, &person.name)?;
        return Ok(Removed { name: person.name, person_removed: false, addresses: vec![address] });
    }
    let Some(person) = people::named(db, &single_spaced(which))? else {
        bail!("there is no person or address `{}`; `agent-worker people` lists them", cut::line(which, 80))
    };
    let addresses = addresses(db, &person)?;
    people::remove(db, &person.name)?;
    Ok(Removed { name: person.name, person_removed: true, addresses })
}

fn chats(addresses: &[String]) -> impl Iterator<Item = i64> {
    addresses.iter().filter_map(|address| telegram_chat(address))
}

fn addresses(db: &Db, person: &Person) -> Result<Vec<String>> {
    Ok(people::pairings(db, &person.name)?.into_iter().map(|pairing| pairing.address).collect())
}

/// The orgs as the configuration spells them, each once.
fn configured(config: &Config, names: &[String]) -> Result<Vec<String>> {
    let mut orgs = names.iter().map(|name| Ok(config.org(name)?.name.clone())).collect::<Result<Vec<_>>>()?;
    orgs.sort();
    orgs.dedup();
    Ok(orgs)
}

fn single_spaced(name: &str) -> String {
    name.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A name goes into prompts and onto cards, and must not look like an address.
fn checked_name(name: &str) -> Result<String, Usage> {
    let name = single_spaced(name);
    let is_valid = name.starts_with(char::is_alphanumeric)
        && name.chars().count() <= LONGEST_NAME
        && name.chars().all(|c| c.is_alphanumeric() || " -_.'".contains(c));
    if is_valid {
        return Ok(name);
    }
    Err(Usage(format!(
        "`{}` cannot be a name; start with a letter or digit, and use at most {LONGEST_NAME} letters, digits, \
         spaces and - _ . '",
        cut::line(&name, 80)
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_works_once_for_ten_minutes_and_takes_no_address_from_its_owner() {
        let (store, start) = (Store::in_memory().unwrap(), Time::default());
        let [ann, bob] = ["Ann", "Bob"].map(|name| Person { name: name.into(), orgs: None });
        for (person, code) in [(&ann, "a1"), (&ann, "a2"), (&bob, "b1")] {
            let expiry = clock::after(start, CODE_LIFE);
            store.write(|db| people::save(db, person)).unwrap();
            store.write(|db| people::add_code(db, &person.name, code, expiry, start)).unwrap();
        }
        let redeem = |code, address, seconds| {
            let now = clock::after(start, Duration::from_secs(seconds));
            store.write(|db| redeem(db, code, address, now)).unwrap()
        };

        assert_eq!(redeem(" A1 ", "telegram:1", 599), Redeemed::Paired(ann.clone()));
        assert_eq!(redeem("a1", "telegram:2", 0), Redeemed::Refused);
        assert_eq!(redeem("a2", "telegram:2", 600), Redeemed::Refused);
        assert_eq!(redeem("b1", "telegram:1", 0), Redeemed::Taken(ann.clone()));
        assert_eq!(store.read(people::chats).unwrap(), [(1, ann)]);
    }
}
