//! Named time zones for `chrono`, from the database that `jiff` bundles.
//!
//! `chrono-tz` would do, but its tables hold pointers, which every process relocates into 2 MiB of memory.

use std::collections::BTreeMap;
use std::fmt;

use chrono::{DateTime, FixedOffset, MappedLocalTime, NaiveDate, NaiveDateTime, NaiveTime, Offset, Utc};
use jiff::Timestamp;
use jiff::tz::{AmbiguousOffset, TimeZone};
use parking_lot::Mutex;

use super::Time;

static UTC: TimeZone = TimeZone::UTC;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tz {
    rules: &'static TimeZone,
    name: &'static str,
}

#[derive(Clone, Copy, Debug)]
pub struct TzOffset {
    zone: Tz,
    fixed: FixedOffset,
}

impl Tz {
    pub const UTC: Tz = Tz { rules: &UTC, name: "UTC" };

    /// In any letter case.
    pub fn named(name: &str) -> Option<Tz> {
        let rules = TimeZone::get(name).ok().filter(|zone| !zone.is_unknown())?;
        Some(Tz::intern(rules.iana_name().unwrap_or("UTC").into(), rules))
    }

    /// A value of `TZ`: a name, the path of a zone's file, or a POSIX rule.
    pub fn of_variable(value: &str) -> Option<Tz> {
        let name = value.trim_start_matches(':').rsplit("/zoneinfo/").next()?;
        Tz::named(name).or_else(|| Some(Tz::intern(value.into(), TimeZone::posix(value).ok()?)))
    }

    /// Leaks each zone once, so that a `Tz` can be copied.
    fn intern(name: String, rules: TimeZone) -> Tz {
        static KNOWN: Mutex<BTreeMap<String, Tz>> = Mutex::new(BTreeMap::new());
        let mut known = KNOWN.lock();
        *known
            .entry(name.clone())
            .or_insert_with(|| Tz { rules: Box::leak(Box::new(rules)), name: name.leak() })
    }

    /// The first moment after a wall-clock time that the clocks skip.
    pub(super) fn end_of_gap(self, local: NaiveDateTime) -> Option<Time> {
        let AmbiguousOffset::Gap { after, .. } = self.offsets_at(&local) else { return None };
        let before_gap = Timestamp::from_second(local.and_utc().timestamp() - i64::from(after.seconds()));
        DateTime::from_timestamp(self.rules.following(before_gap.ok()?).next()?.timestamp().as_second(), 0)
    }

    fn offsets_at(self, local: &NaiveDateTime) -> AmbiguousOffset {
        self.rules.to_ambiguous_timestamp(UTC.to_datetime(timestamp(local))).offset()
    }

    fn with(self, offset: jiff::tz::Offset) -> TzOffset {
        TzOffset { zone: self, fixed: FixedOffset::east_opt(offset.seconds()).unwrap_or(Utc.fix()) }
    }
}

/// Clamps to the range of years that `jiff` supports.
fn timestamp(utc: &NaiveDateTime) -> Timestamp {
    let second = utc.and_utc().timestamp();
    Timestamp::from_second(second).unwrap_or(if second < 0 { Timestamp::MIN } else { Timestamp::MAX })
}

impl chrono::TimeZone for Tz {
    type Offset = TzOffset;

    fn from_offset(offset: &TzOffset) -> Tz {
        offset.zone
    }

    fn offset_from_local_datetime(&self, local: &NaiveDateTime) -> MappedLocalTime<TzOffset> {
        match self.offsets_at(local) {
            AmbiguousOffset::Unambiguous { offset } => MappedLocalTime::Single(self.with(offset)),
            AmbiguousOffset::Fold { before, after } => {
                MappedLocalTime::Ambiguous(self.with(before), self.with(after))
            }
            AmbiguousOffset::Gap { .. } => MappedLocalTime::None,
        }
    }

    fn offset_from_utc_datetime(&self, utc: &NaiveDateTime) -> TzOffset {
        self.with(self.rules.to_offset(timestamp(utc)))
    }

    fn offset_from_local_date(&self, local: &NaiveDate) -> MappedLocalTime<TzOffset> {
        self.offset_from_local_datetime(&local.and_time(NaiveTime::MIN))
    }

    fn offset_from_utc_date(&self, utc: &NaiveDate) -> TzOffset {
        self.offset_from_utc_datetime(&utc.and_time(NaiveTime::MIN))
    }
}

impl fmt::Display for Tz {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl Offset for TzOffset {
    fn fix(&self) -> FixedOffset {
        self.fixed
    }
}

impl fmt::Display for TzOffset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fixed.fmt(f)
    }
}

#[cfg(test)]
impl Tz {
    pub fn all() -> Vec<Tz> {
        jiff::tz::db().available().filter_map(|name| Tz::named(name.as_str())).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::clock::{moment, rfc3339};

    #[test]
    fn every_form_of_the_tz_variable_is_understood() {
        for (value, shown, utc) in [
            (":Asia/Tokyo", "Asia/Tokyo", "2027-07-01T00:00:00Z"),
            (":/usr/share/zoneinfo/Asia/Tokyo", "Asia/Tokyo", "2027-07-01T00:00:00Z"),
            ("JST-9", "JST-9", "2027-07-01T00:00:00Z"),
            ("EET-2EEST,M3.5.0/3,M10.5.0/4", "EET-2EEST,M3.5.0/3,M10.5.0/4", "2027-07-01T06:00:00Z"),
        ] {
            let zone = Tz::of_variable(value).unwrap();
            let found = moment("2027-07-01T09:00:00".parse().unwrap(), zone).map(rfc3339);
            assert_eq!((zone.to_string().as_str(), found.as_deref()), (shown, Some(utc)));
        }
        assert_eq!([":/etc/localtime", ""].map(Tz::of_variable), [None; 2]);
    }

    #[test]
    fn skipped_repeated_and_distant_times_have_a_moment() {
        for (zone, local, utc) in [
            ("america/new_york", "2027-03-14T02:00:00", "2027-03-14T07:00:00Z"),
            ("America/New_York", "2027-03-14T02:59:59", "2027-03-14T07:00:00Z"),
            ("America/New_York", "2027-11-07T01:30:00", "2027-11-07T05:30:00Z"),
            ("Pacific/Apia", "2011-12-30T12:00:00", "2011-12-30T10:00:00Z"),
            ("Europe/Helsinki", "2150-07-01T12:00:00", "2150-07-01T09:00:00Z"),
            ("Asia/Tokyo", "9999-12-31T23:00:00", "9999-12-31T14:00:00Z"),
        ] {
            let found = moment(local.parse().unwrap(), Tz::named(zone).unwrap());
            assert_eq!(found.map(rfc3339).as_deref(), Some(utc), "{zone} {local}");
        }
        assert_eq!(Tz::named("europe/helsinki").unwrap().to_string(), "Europe/Helsinki");
        assert_eq!(["Mars/Olympus", "Etc/Unknown", ""].map(Tz::named), [None; 3]);
    }
}
