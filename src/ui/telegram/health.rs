//! Turns the results of calls to Telegram into at most one alert.

use std::mem::discriminant;
use std::time::Duration;

use crate::base::clock::{self, Time};
use crate::run::Shared;
use crate::services::telegram::Failure;
use crate::store::requests;

pub const OUTAGE_SCOPE: &str = "telegram:outage";
const FAULT_SCOPE: &str = "telegram:fault";
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(60);
const FAILURES_BEFORE_ALERT: u32 = 3;
/// Two pollers take turns to succeed, so a success means nothing until the other would have retried.
const CONFLICT_LASTS: Duration = Duration::from_secs(180);

#[derive(Clone, Copy)]
pub enum Side {
    Receiving,
    Sending,
}

#[derive(Default)]
pub struct Health {
    /// For each side, its failures in a row and the last of them.
    sides: [(u32, Option<Failure>); 2],
    last_conflict: Option<Time>,
    /// `None` until it is known whether an alert that an earlier process left still holds.
    alert: Option<Option<Failure>>,
}

impl Health {
    /// Gives the alert, or the lack of one, if that has changed.
    pub fn note(&mut self, side: Side, failure: Option<&Failure>, now: Time) -> Option<Option<Failure>> {
        let (count, last) = &mut self.sides[side as usize];
        (*count, *last) = (failure.map_or(0, |_| count.saturating_add(1)), failure.cloned());
        if failure == Some(&Failure::OtherPoller) {
            self.last_conflict = Some(now);
        }
        let lasting = self.sides.iter().find_map(|(count, last)| {
            let is_certain =
                matches!(last, Some(Failure::BadToken | Failure::Webhook | Failure::OtherPoller));
            last.clone().filter(|_| is_certain || *count >= FAILURES_BEFORE_ALERT)
        });
        let conflict = self.last_conflict.filter(|at| clock::between(*at, now) < CONFLICT_LASTS);
        let alert = lasting.or(conflict.map(|_| Failure::OtherPoller));
        if alert.is_none() && self.sides.iter().any(|(count, _)| *count > 0) {
            return None;
        }
        let is_news = match &self.alert {
            Some(old) => old.as_ref().map(discriminant) != alert.as_ref().map(discriminant),
            None => alert.is_some() || matches!(side, Side::Receiving),
        };
        is_news.then(|| self.alert.insert(alert).clone())
    }
}

pub fn retry_wait(failure: &Failure, failures: u32) -> Duration {
    match failure {
        Failure::Wait(asked) => *asked,
        _ => clock::backoff(FIRST_RETRY, failures, LONGEST_RETRY),
    }
}

/// Makes `failure` the bot's only alert. It writes and logs only a change.
pub fn publish(shared: &Shared, failure: Option<&Failure>) {
    let alert = failure.map(|failure| {
        let (scope, key) = match failure {
            Failure::BadToken => (FAULT_SCOPE, "token"),
            Failure::OtherPoller => (FAULT_SCOPE, "poller"),
            Failure::Webhook => (FAULT_SCOPE, "webhook"),
            _ => (OUTAGE_SCOPE, "down"),
        };
        (scope, (key.to_string(), format!("{failure}; {}", failure.fix())))
    });
    let published = [OUTAGE_SCOPE, FAULT_SCOPE].into_iter().try_for_each(|scope| {
        let wanted = alert.iter().filter(|(own, _)| *own == scope).map(|(_, alert)| alert.clone());
        let wanted = Vec::from_iter(wanted);
        let open = shared.store.read(|db| requests::open_in(db, scope))?;
        if open.iter().map(|alert| &alert.key).eq(wanted.iter().map(|(key, _)| key)) {
            return Ok(());
        }
        open.iter().for_each(|alert| tracing::info!("no longer so: {}", alert.title));
        wanted.iter().for_each(|(_, message)| tracing::error!("{message}"));
        shared.store.write(|db| requests::set_alerts(db, scope, None, &wanted, shared.clock.now()))
    });
    if let Err(error) = published {
        tracing::error!("{error:#}");
    }
}

#[cfg(test)]
mod tests {
    use super::Side::{Receiving, Sending};
    use super::*;

    fn at(seconds: i64) -> Time {
        Time::UNIX_EPOCH + chrono::TimeDelta::seconds(seconds)
    }

    #[test]
    fn another_kind_of_failure_does_not_clear_an_alert() {
        let mut health = Health::default();
        assert!(health.note(Receiving, Some(&Failure::Webhook), at(0)).is_some());
        assert_eq!(health.note(Receiving, Some(&Failure::Down("reset".into())), at(1)), None);
        assert_eq!(health.note(Sending, None, at(2)), None);
    }

    #[test]
    fn an_outage_alerts_once_and_clears_when_both_sides_work() {
        let (mut health, down) = (Health::default(), Failure::Down("refused".into()));
        let changes = [(); 4].map(|()| health.note(Sending, Some(&down), at(0)));
        assert_eq!(changes, [None, None, Some(Some(down)), None]);
        assert_eq!(health.note(Receiving, None, at(1)), None);
        assert_eq!(health.note(Sending, None, at(2)), Some(None));
    }

    #[test]
    fn pollers_that_take_turns_give_one_alert() {
        let (mut health, other) = (Health::default(), Failure::OtherPoller);
        assert_eq!(health.note(Receiving, Some(&other), at(0)), Some(Some(other.clone())));
        assert_eq!(health.note(Receiving, None, at(50)), None);
        assert_eq!(health.note(Receiving, Some(&other), at(70)), None);
        assert_eq!(health.note(Receiving, None, at(240)), None);
        assert_eq!(health.note(Receiving, None, at(250)), Some(None));
    }
}
