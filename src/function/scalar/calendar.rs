//! Units of time: reading one from a moment, and rounding a moment down to one.

use chrono::Datelike;

use crate::data::time::{MILLIS_PER_DAY, Moment};
use crate::error::{Error, Result, listed};

/// A length of time.
#[derive(Clone, Copy)]
pub enum Unit {
    Months(i64),
    Nanos(i64),
}

const SECOND: i64 = 1_000_000_000;
const DAY: i64 = MILLIS_PER_DAY * 1_000_000;
const UNITS: [(&str, Unit); 14] = [
    ("MILLENNIUM", Unit::Months(12_000)),
    ("CENTURY", Unit::Months(1200)),
    ("DECADE", Unit::Months(120)),
    ("YEAR", Unit::Months(12)),
    ("QUARTER", Unit::Months(3)),
    ("MONTH", Unit::Months(1)),
    ("WEEK", Unit::Nanos(7 * DAY)),
    ("DAY", Unit::Nanos(DAY)),
    ("HOUR", Unit::Nanos(3600 * SECOND)),
    ("MINUTE", Unit::Nanos(60 * SECOND)),
    ("SECOND", Unit::Nanos(SECOND)),
    ("MILLISECOND", Unit::Nanos(1_000_000)),
    ("MICROSECOND", Unit::Nanos(1_000)),
    ("NANOSECOND", Unit::Nanos(1)),
];

/// Finds a name in any case, singular or plural.
fn lookup<T: Copy>(table: &[(&str, T)], name: &str) -> Result<T> {
    let upper = name.to_uppercase();
    let singular = upper.trim_start_matches("SQL_TSI_").trim_end_matches('S');
    table.iter().find(|(known, _)| *known == singular).map(|(_, found)| *found).ok_or_else(|| {
        let known = listed(table.iter().map(|(known, _)| known));
        Error::invalid(format!("{name} is not a unit that this function takes")).hint(format!("use one of {known}"))
    })
}

fn nanos_of(moment: Moment) -> i128 {
    i128::from(moment.seconds) * i128::from(SECOND) + i128::from(moment.nanos)
}

impl Unit {
    pub fn named(name: &str) -> Result<Unit> {
        lookup(&UNITS, name)
    }

    pub fn is_below_a_day(self) -> bool {
        matches!(self, Unit::Nanos(nanos) if nanos < DAY)
    }

    /// How many digits of a second it takes to show one of this unit.
    pub fn precision(self) -> u8 {
        if let Unit::Nanos(nanos @ ..SECOND) = self { 9 - nanos.ilog10() as u8 } else { 0 }
    }

    pub fn add(self, moment: Moment, count: i64) -> Option<Moment> {
        match self {
            Unit::Months(months) => moment.plus_months(count.checked_mul(months)?),
            Unit::Nanos(nanos @ SECOND..) => {
                Some(Moment { seconds: moment.seconds.checked_add(count.checked_mul(nanos / SECOND)?)?, ..moment })
            }
            Unit::Nanos(nanos) => {
                let total = count.checked_mul(nanos)?.checked_add(moment.nanos.into())?;
                Some(Moment {
                    seconds: moment.seconds + total.div_euclid(SECOND),
                    nanos: total.rem_euclid(SECOND) as u32,
                })
            }
        }
    }

    /// Whole units from one moment to another.
    pub fn between(self, from: Moment, to: Moment) -> Option<i64> {
        match self {
            Unit::Months(_) if to < from => self.between(to, from).map(|count| -count),
            Unit::Months(months) => {
                let most = to.months() - from.months();
                Some((most - i64::from(from.plus_months(most)? > to)) / months)
            }
            Unit::Nanos(nanos) => i64::try_from((nanos_of(to) - nanos_of(from)) / i128::from(nanos)).ok(),
        }
    }

    /// The start of the unit that holds the moment. Weeks start on `week_start`, counted from Monday as 0.
    pub fn floor(self, moment: Moment, week_start: i64) -> Option<Moment> {
        // 1970 began on a Thursday.
        let origin = (week_start - 3) * DAY / SECOND;
        Some(match self {
            Unit::Months(months) => {
                // A century and a millennium began in 2001.
                let origin = if months >= 1200 { (2001 - 1970) * 12 } else { 0 };
                Moment::from_months(moment.months() - (moment.months() - origin).rem_euclid(months))?
            }
            Unit::Nanos(nanos @ SECOND..) => {
                Moment { seconds: moment.seconds - (moment.seconds - origin).rem_euclid(nanos / SECOND), nanos: 0 }
            }
            Unit::Nanos(nanos) => Moment { nanos: moment.nanos - moment.nanos % nanos as u32, ..moment },
        })
    }
}

/// Reads one field of a moment.
pub type Field = fn(Moment) -> i64;

fn year(moment: Moment) -> i64 {
    moment.date().year().into()
}

const FIELDS: [(&str, Field); 22] = [
    ("MILLENNIUM", |at| (year(at) + 999) / 1000),
    ("CENTURY", |at| (year(at) + 99) / 100),
    ("DECADE", |at| year(at) / 10),
    ("YEAR", year),
    ("ISOYEAR", |at| at.date().iso_week().year().into()),
    ("QUARTER", |at| at.date().quarter().into()),
    ("MONTH", |at| at.date().month().into()),
    ("WEEK", |at| at.date().iso_week().week().into()),
    ("DAY", |at| at.date().day().into()),
    ("DAYOFMONTH", |at| at.date().day().into()),
    ("DOY", |at| at.date().ordinal().into()),
    ("DAYOFYEAR", |at| at.date().ordinal().into()),
    ("DOW", |at| (at.days() + 4).rem_euclid(7) + 1),
    ("DAYOFWEEK", |at| (at.days() + 4).rem_euclid(7) + 1),
    ("ISODOW", |at| (at.days() + 3).rem_euclid(7) + 1),
    ("HOUR", |at| at.second_of_day() / 3600),
    ("MINUTE", |at| at.second_of_day() / 60 % 60),
    ("SECOND", |at| at.second_of_day() % 60),
    ("MILLISECOND", |at| i64::from(at.nanos / 1_000_000)),
    ("MICROSECOND", |at| i64::from(at.nanos / 1_000)),
    ("NANOSECOND", |at| at.nanos.into()),
    ("EPOCH", |at| at.seconds),
];

pub fn field(name: &str) -> Result<Field> {
    lookup(&FIELDS, name)
}

/// Reads one field of an interval's months or milliseconds.
pub fn interval_field(name: &str, of_months: bool) -> Result<fn(i64) -> i64> {
    type Fields<'a> = &'a [(&'a str, fn(i64) -> i64)];
    let months: Fields = &[
        ("YEAR", |months| months / 12),
        ("QUARTER", |months| (months % 12 - 1) / 3 + 1),
        ("MONTH", |months| months % 12),
    ];
    let millis: Fields = &[
        ("DAY", |millis| millis / MILLIS_PER_DAY),
        ("HOUR", |millis| millis / 3_600_000 % 24),
        ("MINUTE", |millis| millis / 60_000 % 60),
        ("SECOND", |millis| millis / 1000 % 60),
        ("MILLISECOND", |millis| millis % 1000),
    ];
    lookup(if of_months { months } else { millis }, name)
}
