//! `/start CODE`.

use anyhow::Result;

use crate::base::clock::Time;
use crate::config::Config;
use crate::model::Incoming;
use crate::store::Db;

pub fn start(_: &Db, _: &Config, _: &Incoming, _code: &str, _now: Time) -> Result<()> {
    Ok(())
}
