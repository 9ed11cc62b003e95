//! The clock, and the parts of a date or time. An instant is read in the local time zone.

use arrow_array::ArrayRef;

use super::calendar::{self, Unit};
use super::prelude::*;
use crate::data::time::{self, Moment};
use crate::data::{Zone, decimal};
use crate::expr::kernel::volatile_kernel;

const MONDAY: i64 = 0;
const SUNDAY: i64 = 6;

pub static FUNCTIONS: &[ScalarFunction] = &[
    ScalarFunction {
        names: &["PROCTIME"],
        params: &[],
        returns: Returns::NotNull(TypeKind::TimestampLtz(3)),
        summary: "The time at which the row is processed. A column made of it can drive windows.",
        example: ("YEAR(PROCTIME()) > 2000", "TRUE"),
        prepare: clock,
    },
    ScalarFunction {
        names: &["NOW", "CURRENT_TIMESTAMP", "CURRENT_ROW_TIMESTAMP"],
        params: &[],
        returns: Returns::NotNull(TypeKind::TimestampLtz(3)),
        summary: "The instant at which the row is processed.",
        example: ("NOW() = CURRENT_TIMESTAMP", "TRUE"),
        prepare: clock,
    },
    ScalarFunction {
        names: &["LOCALTIMESTAMP"],
        params: &[],
        returns: Returns::NotNull(TypeKind::Timestamp(3)),
        summary: "The local date and time. Written without parentheses.",
        example: ("LOCALTIMESTAMP > TIMESTAMP '2000-01-01 00:00:00'", "TRUE"),
        prepare: clock,
    },
    ScalarFunction {
        names: &["CURRENT_DATE"],
        params: &[],
        returns: Returns::NotNull(TypeKind::Date),
        summary: "The local date. Written without parentheses.",
        example: ("CURRENT_DATE = CAST(NOW() AS DATE)", "TRUE"),
        prepare: clock,
    },
    ScalarFunction {
        names: &["CURRENT_TIME", "LOCALTIME"],
        params: &[],
        returns: Returns::NotNull(TypeKind::Time(0)),
        summary: "The local time of day. Written without parentheses.",
        example: ("HOUR(CURRENT_TIME) = HOUR(NOW())", "TRUE"),
        prepare: clock,
    },
    ScalarFunction {
        names: &["EXTRACT"],
        params: &[required("field", Family::ConstantText), required("time", Family::DateTime)],
        returns: Returns::Type(TypeKind::BigInt),
        summary: "One field, written `EXTRACT(field FROM time)`: MILLENNIUM down to NANOSECOND, DOY, DOW, ISODOW, \
            ISOYEAR or EPOCH.",
        example: ("EXTRACT(DOY FROM DATE '2024-02-29')", "60"),
        prepare: |site| extract(site, site.constant_text(0).unwrap_or_default(), 1),
    },
    ScalarFunction {
        names: &["EXTRACT"],
        params: &[required("field", Family::ConstantText), required("interval", Family::Interval)],
        returns: Returns::Type(TypeKind::BigInt),
        summary: "One field of an interval.",
        example: ("EXTRACT(HOUR FROM INTERVAL '26' HOUR)", "2"),
        prepare: |site| extract_from_interval(site, site.constant_text(0).unwrap_or_default(), 1),
    },
    ScalarFunction {
        names: &[
            "YEAR",
            "QUARTER",
            "MONTH",
            "WEEK",
            "DAYOFYEAR",
            "DAYOFMONTH",
            "DAYOFWEEK",
            "HOUR",
            "MINUTE",
            "SECOND",
        ],
        params: &[required("time", Family::DateTime)],
        returns: Returns::Type(TypeKind::BigInt),
        summary: "That field. WEEK is the ISO week, and DAYOFWEEK is 1 on Sunday.",
        example: ("MONTH(DATE '2024-02-29')", "2"),
        prepare: |site| extract(site, site.name, 0),
    },
    ScalarFunction {
        names: &["YEAR", "QUARTER", "MONTH", "HOUR", "MINUTE", "SECOND"],
        params: &[required("interval", Family::Interval)],
        returns: Returns::Type(TypeKind::BigInt),
        summary: "That field of an interval.",
        example: ("MINUTE(INTERVAL '90' MINUTE)", "30"),
        prepare: |site| extract_from_interval(site, site.name, 0),
    },
    ScalarFunction {
        names: &["FLOOR", "CEIL", "CEILING"],
        params: &[required("time", Family::DateTime), required("unit", Family::ConstantText)],
        returns: Returns::First,
        summary: "Rounds down or up to a unit, written `FLOOR(time TO unit)`. Weeks start on Sunday.",
        example: ("FLOOR(TIMESTAMP '2024-02-29 13:45:30' TO HOUR)", "2024-02-29 13:00:00"),
        prepare: |site| round(site, 0, SUNDAY),
    },
    ScalarFunction {
        names: &["DATE_TRUNC"],
        params: &[required("unit", Family::ConstantText), required("time", Family::DateTime)],
        returns: Returns::Derived(|args| Ok(args[1].ty.kind.clone())),
        summary: "Rounds down to a unit. Weeks start on Monday.",
        example: ("DATE_TRUNC('week', DATE '2024-02-29')", "2024-02-26"),
        prepare: |site| round(site, 1, MONDAY),
    },
    ScalarFunction {
        names: &["TO_TIMESTAMP_LTZ"],
        params: &[required("since_1970", Family::Numeric), optional("precision", Family::Integer)],
        returns: Returns::Exactly(|args| {
            let precision = args.get(1).and_then(Expr::constant).and_then(Value::as_int).unwrap_or(3);
            Ok(TypeKind::TimestampLtz(epoch_precision(precision)?.max(3)).nullable())
        }),
        summary: "The instant so long after 1970. The precision gives the unit: 0 for seconds, 3 (the default) for \
            milliseconds, and so on to 9. The fraction of a DOUBLE counts, and that of a DECIMAL does not.",
        example: ("TO_TIMESTAMP_LTZ(86400, 0)", "1970-01-02 00:00:00.000"),
        prepare: from_epoch,
    },
];

/// Moves between stored values of a type and what a local clock shows.
#[derive(Clone)]
pub struct LocalClock {
    kind: TypeKind,
    /// UTC for every type but an instant, since those hold the clock's reading itself.
    zone: Zone,
}

impl LocalClock {
    pub fn new(kind: TypeKind, zone: Zone) -> Self {
        LocalClock { zone: if matches!(kind, TypeKind::TimestampLtz(_)) { zone } else { Zone::UTC }, kind }
    }

    #[inline]
    pub fn read(&self, stored: i64) -> Moment {
        self.zone.wall_clock(Moment::from_stored(stored, &self.kind))
    }

    /// `None` stands for a time out of range.
    #[inline]
    pub fn store(&self, wall: Option<Moment>) -> Result<i64> {
        wall.and_then(|wall| self.zone.instant(wall).to_stored(&self.kind))
            .ok_or_else(|| time::out_of_range(&self.kind))
    }
}

fn clock(site: &Site) -> Result<Kernel> {
    let (kind, zone) = (site.result.clone(), site.zone);
    volatile_kernel(move |args| {
        let now = Moment::from_millis(args.now);
        let now = if let TypeKind::TimestampLtz(_) = kind { now } else { zone.wall_clock(now) }.to_stored(&kind);
        args.map_or_null(|_| Ok(now))
    })
}

fn extract(site: &Site, name: &str, index: usize) -> Result<Kernel> {
    let zone = if name.eq_ignore_ascii_case("EPOCH") { Zone::UTC } else { site.zone };
    let (field, clock) = (calendar::field(name)?, LocalClock::new(site.kind(index), zone));
    if matches!(clock.kind, TypeKind::Time(_)) && !Unit::named(name).is_ok_and(Unit::is_below_a_day) {
        return Err(Error::invalid(format!("a TIME has no {name}")));
    }
    kernel(move |args| {
        let time = args.ints(index);
        args.map(|row| Ok(field(clock.read(time(row)))))
    })
}

fn extract_from_interval(site: &Site, name: &str, index: usize) -> Result<Kernel> {
    let field = calendar::interval_field(name, site.kind(index) == TypeKind::IntervalMonths)?;
    kernel(move |args| {
        let interval = args.ints(index);
        args.map(|row| Ok(field(interval(row))))
    })
}

fn round(site: &Site, index: usize, week_start: i64) -> Result<Kernel> {
    let unit = Unit::named(site.constant_text(1 - index).unwrap_or_default())?;
    let (clock, up) = (LocalClock::new(site.kind(index), site.zone), site.name.starts_with("CEIL"));
    kernel(move |args| {
        let time = args.ints(index);
        args.map(|row| {
            let wall = clock.read(time(row));
            let floor = unit.floor(wall, week_start);
            clock.store(floor.and_then(|floor| if up && floor != wall { unit.add(floor, 1) } else { Some(floor) }))
        })
    })
}

fn epoch_precision(precision: i64) -> Result<u8> {
    match precision {
        0..=9 => Ok(precision as u8),
        _ => Err(Error::invalid(format!("the precision is {precision}, and must be from 0 to 9"))),
    }
}

fn from_epoch(site: &Site) -> Result<Kernel> {
    let (input, result) = (site.kind(0), site.result.clone());
    kernel(move |args| match input.layout() {
        Layout::Int => {
            let count = args.ints(0);
            instants(args, &result, |row, places| decimal::rescale(count(row).into(), 0, places))
        }
        Layout::Decimal => {
            let (count, one) = (args.decimals(0), decimal::pow10(input.scale()));
            instants(args, &result, |row, places| decimal::rescale(count(row) / one, 0, places))
        }
        _ => {
            let count = args.floats(0);
            instants(args, &result, |row, places| {
                let ticks = count(row) * decimal::pow10(places) as f64;
                ticks.is_finite().then_some(ticks as i128)
            })
        }
    })
}

/// `scaled` gives a row's count with its point moved so many places to the right.
fn instants(args: &Args, result: &TypeKind, scaled: impl Fn(usize, u8) -> Option<i128>) -> Result<ArrayRef> {
    let precision = args.ints_or(1, 3);
    args.map(|row| {
        let precision = epoch_precision(precision(row))?;
        let digits = precision.max(3).next_multiple_of(3);
        let ticks = scaled(row, digits - precision).and_then(|ticks| i64::try_from(ticks).ok());
        let stored = ticks.and_then(|ticks| Moment::from_ticks(ticks, digits).to_stored(result));
        stored.ok_or_else(|| time::out_of_range(result))
    })
}
