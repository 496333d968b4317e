//! How parallel runs share what is left of a budget. A run's cost is known only when it ends, so each is
//! promised a share when it starts.

use super::budget::Meter;
use crate::run::seats::Occupant;

/// Smaller shares would spend the budget on resuming, so near its end fewer runs go at once.
const LEAST_SHARE_USD: f64 = 1.0;
/// Promises are a hair above their share, which must not keep the last run out.
const CENT: f64 = 0.01;

/// What one meter has left, beside the runs that are seated.
struct Pool {
    unpromised: f64,
    /// Set aside for runs whose session has yet to start.
    awaited: f64,
    promises: usize,
}

impl Pool {
    fn of(meter: &Meter, others: &[Occupant]) -> Option<Pool> {
        let mut pool = Pool { unpromised: meter.usd_left()?, awaited: 0.0, promises: 0 };
        for other in others.iter().filter(|other| meter.covers(&other.org)) {
            if other.allowance > 0.0 {
                (pool.unpromised, pool.promises) = (pool.unpromised - other.allowance, pool.promises + 1);
            } else {
                pool.awaited += LEAST_SHARE_USD;
            }
        }
        Some(pool)
    }

    fn spare(&self) -> f64 {
        self.unpromised - self.awaited
    }
}

/// Whether one more run can have a share. A run that would be alone takes whatever is left.
pub fn has_room(meters: &[Meter], seated: &[Occupant]) -> bool {
    let shared = meters.iter().filter(|meter| seated.iter().any(|other| meter.covers(&other.org)));
    shared.filter_map(|meter| Pool::of(meter, seated)).all(|pool| pool.spare() > LEAST_SHARE_USD - CENT)
}

/// The most that a run which starts now may spend. `slots` says among how many runs a meter is divided.
pub fn allowance(meters: &[Meter], others: &[Occupant], slots: impl Fn(&Meter) -> usize) -> Option<f64> {
    let share = |meter: &Meter| {
        let pool = Pool::of(meter, others)?;
        let even = pool.unpromised / slots(meter).saturating_sub(pool.promises).max(1) as f64;
        Some(even.min(pool.spare()).max(LEAST_SHARE_USD).min(pool.unpromised).max(0.0))
    };
    meters.iter().filter_map(share).reduce(f64::min)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::clock::Time;
    use crate::run::admission::budget::Measure;

    fn left(usd: f64, org: Option<&str>) -> [Meter; 1] {
        let org = org.map(String::from);
        [Meter { org, key: Measure::DayUsd, window: None, used: 0.0, limit: usd, resets_at: Time::MAX_UTC }]
    }

    fn seated(allowances: &[f64]) -> Vec<Occupant> {
        let occupant = |usd: &f64| Occupant { org: "a".into(), allowance: *usd, ..Occupant::default() };
        allowances.iter().map(occupant).collect()
    }

    #[test]
    fn promised_money_is_not_given_twice() {
        for (usd, others, slots, expected) in [
            (40.0, &[][..], 8, Some(5.0)),
            (40.0, &[5.0, 0.0], 8, Some(5.0)),
            (4.0, &[], 8, Some(1.0)),
            (0.5, &[], 8, Some(0.5)),
            (40.0, &[5.0, 0.0], 1, Some(34.0)),
            (2.0, &[2.0], 2, None),
            (2.5, &[1.0, 0.0], 8, None),
        ] {
            let (meters, others) = (left(usd, None), seated(others));
            let given = allowance(&meters, &others, |_| slots).filter(|_| has_room(&meters, &others));
            assert_eq!(given, expected, "${usd} beside {others:?}");
        }
    }

    #[test]
    fn an_orgs_budget_is_not_shared_with_other_orgs() {
        let (meters, others) = (left(0.5, Some("b")), seated(&[3.0, 0.0]));
        assert!(has_room(&meters, &others));
        assert_eq!(allowance(&meters, &others, |_| 8), Some(0.5));
    }
}
