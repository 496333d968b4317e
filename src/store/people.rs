//! People, their addresses, and the codes that bind the two. A name matches in any case.

use anyhow::Result;
use chrono::DateTime;

use super::{Db, rows};
use crate::base::clock::Time;
use crate::base::text::words;
use crate::model::{Pairing, Person, telegram_address, telegram_chat};

fn key(name: &str) -> String {
    name.trim().to_lowercase()
}

pub fn all(db: &Db) -> Result<Vec<Person>> {
    rows::all(db, "SELECT doc FROM people ORDER BY key", [])
}

pub fn named(db: &Db, name: &str) -> Result<Option<Person>> {
    rows::one(db, "SELECT doc FROM people WHERE key = ?", [key(name)])
}

/// The person whom the address is bound to. `None` for a stranger.
pub fn at(db: &Db, address: &str) -> Result<Option<Person>> {
    let sql = "SELECT people.doc FROM addresses JOIN people ON key = person WHERE address = ?";
    rows::one(db, sql, [address])
}

pub fn in_chat(db: &Db, chat: i64) -> Result<Option<Person>> {
    at(db, &telegram_address(chat))
}

pub fn save(db: &Db, person: &Person) -> Result<()> {
    rows::execute(db, "INSERT OR REPLACE INTO people VALUES (?, ?)", (key(&person.name), rows::doc(person)?))
}

/// Also removes their addresses and codes.
pub fn remove(db: &Db, name: &str) -> Result<()> {
    rows::execute(db, "DELETE FROM addresses WHERE person = ?", [key(name)])?;
    delete_codes(db, name)?;
    rows::execute(db, "DELETE FROM people WHERE key = ?", [key(name)])
}

/// Oldest first.
pub fn pairings(db: &Db, name: &str) -> Result<Vec<Pairing>> {
    rows::all(db, "SELECT doc FROM addresses WHERE person = ? ORDER BY rowid", [key(name)])
}

/// Every paired Telegram chat, with its person.
pub fn chats(db: &Db) -> Result<Vec<(i64, Person)>> {
    let sql = "SELECT json_array(address, json(people.doc)) FROM addresses JOIN people ON key = person
               ORDER BY addresses.rowid";
    let all: Vec<(String, Person)> = rows::all(db, sql, [])?;
    Ok(all.into_iter().filter_map(|(address, person)| Some((telegram_chat(&address)?, person))).collect())
}

pub fn bind(db: &Db, name: &str, address: &str, now: Time) -> Result<()> {
    let pairing = Pairing { address: address.into(), paired_at: now };
    rows::execute(db, "INSERT INTO addresses VALUES (?, ?, ?)", (address, key(name), rows::doc(&pairing)?))
}

pub fn unbind(db: &Db, address: &str) -> Result<()> {
    rows::execute(db, "DELETE FROM addresses WHERE address = ?", [address])
}

fn hash(code: &str) -> String {
    words::digest(&code.trim().to_lowercase(), 64)
}

/// Stores the code's hash, and deletes the codes that have expired.
pub fn add_code(db: &Db, name: &str, code: &str, expires_at: Time, now: Time) -> Result<()> {
    rows::execute(db, "DELETE FROM pairing_codes WHERE expires_at <= ?", [now.timestamp_millis()])?;
    let values = (hash(code), key(name), expires_at.timestamp_millis());
    rows::execute(db, "INSERT INTO pairing_codes VALUES (?, ?, ?)", values)
}

/// The person for whom the code was made, while it is unused and has not expired.
pub fn with_code(db: &Db, code: &str, now: Time) -> Result<Option<Person>> {
    let sql = "SELECT doc FROM pairing_codes JOIN people ON key = person WHERE hash = ? AND expires_at > ?";
    rows::one(db, sql, (hash(code), now.timestamp_millis()))
}

pub fn delete_code(db: &Db, code: &str) -> Result<()> {
    rows::execute(db, "DELETE FROM pairing_codes WHERE hash = ?", [hash(code)])
}

pub fn delete_codes(db: &Db, name: &str) -> Result<()> {
    rows::execute(db, "DELETE FROM pairing_codes WHERE person = ?", [key(name)])
}

/// When the last of the person's unused codes expires.
pub fn code_expiry(db: &Db, name: &str, now: Time) -> Result<Option<Time>> {
    let sql = "SELECT json_quote(expires_at) FROM pairing_codes WHERE person = ? AND expires_at > ?
               ORDER BY expires_at DESC LIMIT 1";
    Ok(rows::one(db, sql, (key(name), now.timestamp_millis()))?.and_then(DateTime::from_timestamp_millis))
}
