//! Calendar arithmetic, and the unit in which each timestamp type counts.

use chrono::{DateTime, Datelike, Months, NaiveDate, NaiveDateTime};

use super::TypeKind;
use crate::error::Error;

pub const MILLIS_PER_DAY: i64 = 86_400_000;
pub const SECONDS_PER_DAY: i64 = 86_400;
const NANOS_PER_SECOND: i64 = 1_000_000_000;
/// 1970-01-01 in chrono's count of days.
const EPOCH_FROM_CE: i64 = 719_163;
/// The years 0000 to 9999, in days since 1970.
const DAYS: std::ops::RangeInclusive<i64> = -719_528..=2_932_896;
const SECONDS: std::ops::Range<i64> = *DAYS.start() * SECONDS_PER_DAY..(*DAYS.end() + 1) * SECONDS_PER_DAY;

/// How many of a timestamp's units make a second.
#[inline]
pub fn ticks_per_second(precision: u8) -> i64 {
    match precision {
        0..=3 => 1_000,
        4..=6 => 1_000_000,
        _ => NANOS_PER_SECOND,
    }
}

/// The values that a timestamp of this precision may have.
pub fn tick_range(precision: u8) -> std::ops::RangeInclusive<i64> {
    let ticks = |seconds: i64| seconds.saturating_mul(ticks_per_second(precision));
    ticks(SECONDS.start)..=ticks(SECONDS.end) - 1
}

/// A point on a clock, of whatever zone, to the nanosecond.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment {
    pub seconds: i64,
    pub nanos: u32,
}

/// A stored timestamp of this precision, cut to milliseconds.
#[inline]
pub fn ticks_to_millis(ticks: i64, precision: u8) -> i64 {
    if precision <= 3 { ticks } else { Moment::from_ticks(ticks, precision).millis() }
}

impl Moment {
    #[inline]
    pub fn from_ticks(ticks: i64, precision: u8) -> Moment {
        // One arm per unit, so that each divides by a constant.
        let (seconds, nanos) = match precision {
            0..=3 => (ticks.div_euclid(1_000), ticks.rem_euclid(1_000) * 1_000_000),
            4..=6 => (ticks.div_euclid(1_000_000), ticks.rem_euclid(1_000_000) * 1_000),
            _ => (ticks.div_euclid(NANOS_PER_SECOND), ticks.rem_euclid(NANOS_PER_SECOND)),
        };
        Moment { seconds, nanos: nanos as u32 }
    }

    #[inline]
    pub fn from_millis(millis: i64) -> Moment {
        Moment::from_ticks(millis, 3)
    }

    pub fn from_days(days: i64) -> Moment {
        Moment { seconds: days * SECONDS_PER_DAY, nanos: 0 }
    }

    /// A stored DATE, TIME or timestamp. A TIME falls on the first day of 1970.
    #[inline]
    pub fn from_stored(value: i64, kind: &TypeKind) -> Moment {
        match kind {
            TypeKind::Timestamp(precision) | TypeKind::TimestampLtz(precision) => Moment::from_ticks(value, *precision),
            TypeKind::Date => Moment::from_days(value),
            _ => Moment::from_millis(value),
        }
    }

    /// The stored form in `kind`, cut to its precision, or None outside its range.
    #[inline]
    pub fn to_stored(self, kind: &TypeKind) -> Option<i64> {
        match kind {
            TypeKind::Timestamp(precision) | TypeKind::TimestampLtz(precision) => self.to_ticks(*precision),
            TypeKind::Time(precision) => {
                Moment { seconds: self.seconds.rem_euclid(SECONDS_PER_DAY), ..self }.to_ticks(*precision.min(&3))
            }
            _ => Some(self.days()).filter(|days| DAYS.contains(days)),
        }
    }

    #[inline]
    pub fn to_ticks(self, precision: u8) -> Option<i64> {
        let nanos = i64::from(self.nanos);
        let fraction = match precision {
            3 => nanos / 1_000_000,
            6 => nanos / 1_000,
            _ if nanos == 0 => 0,
            _ => {
                (nanos - nanos % 10_i64.pow(9 - u32::from(precision)))
                    / (NANOS_PER_SECOND / ticks_per_second(precision))
            }
        };
        let in_range = SECONDS.contains(&self.seconds);
        self.seconds.checked_mul(ticks_per_second(precision))?.checked_add(fraction).filter(|_| in_range)
    }

    #[inline]
    pub fn millis(self) -> i64 {
        self.seconds * 1000 + i64::from(self.nanos / 1_000_000)
    }

    #[inline]
    pub fn days(self) -> i64 {
        self.seconds.div_euclid(SECONDS_PER_DAY)
    }

    #[inline]
    pub fn second_of_day(self) -> i64 {
        self.seconds.rem_euclid(SECONDS_PER_DAY)
    }

    pub fn date(self) -> NaiveDate {
        date_of(self.days())
    }

    pub fn datetime(self) -> NaiveDateTime {
        DateTime::from_timestamp(self.seconds, self.nanos).unwrap_or_default().naive_utc()
    }

    #[inline]
    pub fn plus_seconds(self, seconds: i64) -> Moment {
        Moment { seconds: self.seconds + seconds, ..self }
    }

    #[inline]
    pub fn plus_millis(self, millis: i64) -> Moment {
        let nanos = i64::from(self.nanos) + millis.rem_euclid(1000) * 1_000_000;
        let seconds = self.seconds + millis.div_euclid(1000) + nanos / NANOS_PER_SECOND;
        Moment { seconds, nanos: (nanos % NANOS_PER_SECOND) as u32 }
    }

    /// The same day of a later month, or that month's last day if it is shorter.
    pub fn plus_months(self, months: i64) -> Option<Moment> {
        let count = Months::new(u32::try_from(months.unsigned_abs()).ok()?);
        let date =
            if months < 0 { self.date().checked_sub_months(count) } else { self.date().checked_add_months(count) };
        Some(self.plus_seconds((days_of(date?) - self.days()) * SECONDS_PER_DAY))
    }

    /// Whole months since January 1970.
    pub fn months(self) -> i64 {
        let date = self.date();
        (i64::from(date.year()) - 1970) * 12 + i64::from(date.month0())
    }

    /// The start of a month counted from January 1970.
    pub fn from_months(months: i64) -> Option<Moment> {
        Moment::from_days(0).plus_months(months)
    }
}

#[inline]
pub fn days_of(date: NaiveDate) -> i64 {
    i64::from(date.num_days_from_ce()) - EPOCH_FROM_CE
}

#[inline]
pub fn date_of(days: i64) -> NaiveDate {
    i32::try_from(days + EPOCH_FROM_CE).ok().and_then(NaiveDate::from_num_days_from_ce_opt).unwrap_or_default()
}

/// The machine's clock, in milliseconds since 1970.
pub fn now_millis() -> i64 {
    chrono::Utc::now().timestamp_millis()
}

pub fn out_of_range(kind: &TypeKind) -> Error {
    let error = Error::invalid(format!("the time is outside the range of {kind}"));
    match kind.timestamp_precision() {
        Some(7..) => error.hint("above precision 6 the years run from 1678 to 2261; use a precision of 6 or less"),
        _ => error.hint("the years run from 0000 to 9999; if this came from a number, check its unit"),
    }
}
