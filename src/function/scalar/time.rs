//! The clock, and the parts of a date or time. An instant is read in the local time zone.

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
        prepare: |site| {
            let of_months = site.kind(1) == TypeKind::IntervalMonths;
            let field = calendar::interval_field(site.constant_text(0).unwrap_or_default(), of_months)?;
            kernel(move |args| {
                let interval = args.ints(1);
                args.map(|row| Ok(field(interval(row))))
            })
        },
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
        names: &["FLOOR", "CEIL"],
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
        returns: Returns::Exactly(|args| Ok(TypeKind::TimestampLtz(epoch_precision(args)?.max(3)).nullable())),
        summary: "The instant so long after 1970. The precision gives the unit: 0 for seconds, 3 (the default) for \
            milliseconds, and so on to 9.",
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

fn round(site: &Site, index: usize, week_start: i64) -> Result<Kernel> {
    let unit = Unit::named(site.constant_text(1 - index).unwrap_or_default())?;
    let (clock, up) = (LocalClock::new(site.kind(index), site.zone), site.name == "CEIL");
    kernel(move |args| {
        let time = args.ints(index);
        args.map(|row| {
            let wall = clock.read(time(row));
            let floor = unit.floor(wall, week_start);
            clock.store(floor.and_then(|floor| if up && floor != wall { unit.add(floor, 1) } else { Some(floor) }))
        })
    })
}

fn epoch_precision(args: &[Expr]) -> Result<u8> {
    match args.get(1).map_or(Some(3), |precision| precision.constant()?.as_int()) {
        Some(precision @ 0..=9) => Ok(precision as u8),
        _ => Err(Error::invalid("the precision must be a constant from 0 to 9")),
    }
}

fn from_epoch(site: &Site) -> Result<Kernel> {
    let (input, result, precision) = (site.kind(0), site.result.clone(), epoch_precision(site.args)?);
    let digits = result.timestamp_precision().unwrap_or(3);
    // The decimal places of the input that the result's unit keeps.
    let places = time::ticks_per_second(digits).ilog10() as u8 - precision;
    kernel(move |args| {
        let store = |ticks: Option<i128>| {
            let moment =
                ticks.and_then(|ticks| i64::try_from(ticks).ok()).map(|ticks| Moment::from_ticks(ticks, digits));
            moment.and_then(|moment| moment.to_stored(&result)).ok_or_else(|| time::out_of_range(&result))
        };
        match input.layout() {
            Layout::Int => {
                let count = args.ints(0);
                args.map(|row| store(decimal::rescale(count(row).into(), 0, places)))
            }
            Layout::Decimal => {
                let (count, one) = (args.decimals(0), decimal::pow10(input.scale()));
                args.map(|row| store(decimal::rescale(count(row), 0, places).map(|scaled| scaled / one)))
            }
            _ => {
                let (count, unit) = (args.floats(0), decimal::pow10(places) as f64);
                args.map(|row| {
                    store(Some(count(row) * unit).filter(|ticks| ticks.is_finite()).map(|ticks| ticks as i128))
                })
            }
        }
    })
}
