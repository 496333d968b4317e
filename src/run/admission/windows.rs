//! How full the subscription's usage windows were, as the last run reported.

use std::time::Duration;

use anyhow::Result;

use crate::base::clock::{self, Time};
use crate::base::sort;
use crate::model::Window;
use crate::store::{Db, facts};

const FACT: &str = "windows";
/// How long a reported figure stays valid if its window has no reset time.
const WITHOUT_RESET: Duration = Duration::from_secs(3600);

/// Those that have not reset since. Each has a reset time.
pub fn current(db: &Db, now: Time) -> Result<Vec<Window>> {
    let mut windows: Vec<Window> = facts::get(db, FACT)?.unwrap_or_default();
    windows.retain(|window| window.resets_at > Some(now));
    Ok(windows)
}

pub fn note(db: &Db, reported: &[Window], now: Time) -> Result<()> {
    if reported.is_empty() {
        return Ok(());
    }
    let mut windows = current(db, now)?;
    windows.retain(|known| {
        reported.iter().all(|window| (window.provider, &window.name) != (known.provider, &known.name))
    });
    let dated = |window: &Window| Window {
        resets_at: window.resets_at.or(Some(clock::after(now, WITHOUT_RESET))),
        ..window.clone()
    };
    windows.extend(reported.iter().map(dated));
    sort::by(&mut windows, |a, b| (a.provider, &a.name).cmp(&(b.provider, &b.name)));
    facts::set(db, FACT, &windows)
}
