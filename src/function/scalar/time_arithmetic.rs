//! Moving a time by an interval, the distance between two times, and arithmetic on intervals.

use super::calendar::Unit;
use super::prelude::*;
use super::time::LocalClock;
use crate::data::time::{MILLIS_PER_DAY, tick_range, ticks_per_second};
use crate::data::{Zone, column, decimal};
use crate::expr::Op;
use crate::expr::kernel::Output;

pub static FUNCTIONS: &[ScalarFunction] = &[
    ScalarFunction {
        names: &["+", "-"],
        params: &[required("time", Family::DateTime), required("interval", Family::Interval)],
        returns: Returns::First,
        summary: "A later or earlier time of the same type. A DATE moves by whole days, and a TIME wraps at midnight.",
        example: ("DATE '2024-01-31' + INTERVAL '1' MONTH", "2024-02-29"),
        prepare: |site| shift(site, 0),
    },
    ScalarFunction {
        names: &["+"],
        params: &[required("interval", Family::Interval), required("time", Family::DateTime)],
        returns: Returns::Derived(|args| Ok(args[1].ty.kind.clone())),
        summary: "The same, the other way round.",
        example: ("INTERVAL '2' HOUR + TIME '23:00:00'", "01:00:00"),
        prepare: |site| shift(site, 1),
    },
    ScalarFunction {
        names: &["+", "-"],
        params: &[required("a", Family::Interval), required("b", Family::Interval)],
        returns: Returns::Derived(|args| {
            let mixed =
                || Error::invalid("months and days do not add up").hint("add each interval to the time in turn");
            args[0].ty.kind.common(&args[1].ty.kind).ok_or_else(mixed)
        }),
        summary: "The sum or difference of two intervals.",
        example: ("INTERVAL '1' DAY - INTERVAL '1' HOUR", "+0 23:00:00.000"),
        prepare: |site| combine(site, if site.name == "+" { i64::checked_add } else { i64::checked_sub }),
    },
    ScalarFunction {
        names: &["-"],
        params: &[required("interval", Family::Interval)],
        returns: Returns::First,
        summary: "The interval with the other sign.",
        example: ("-INTERVAL '1' YEAR", "-1-00"),
        prepare: |site| super::arithmetic::unary(site, i64::checked_neg, |x| x, |x, _| x),
    },
    ScalarFunction {
        names: &["*", "/"],
        params: &[required("interval", Family::Interval), required("number", Family::Numeric)],
        returns: Returns::First,
        summary: "A multiple or a part of an interval, cut to whole milliseconds or months.",
        example: ("INTERVAL '45' MINUTE * 2", "+0 01:30:00.000"),
        prepare: |site| scale(site, 0),
    },
    ScalarFunction {
        names: &["*"],
        params: &[required("number", Family::Numeric), required("interval", Family::Interval)],
        returns: Returns::Derived(|args| Ok(args[1].ty.kind.clone())),
        summary: "The same, the other way round.",
        example: ("14 * INTERVAL '1' MONTH", "+1-02"),
        prepare: |site| scale(site, 1),
    },
    ScalarFunction {
        names: &["ABS"],
        params: &[required("interval", Family::Interval)],
        returns: Returns::First,
        summary: "The interval without its sign.",
        example: ("ABS(INTERVAL '-1' YEAR)", "+1-00"),
        prepare: |site| super::arithmetic::unary(site, i64::checked_abs, |x| x, |x, _| x),
    },
    ScalarFunction {
        names: &["OVERLAPS"],
        params: &[
            required("start", Family::DateTime),
            required("end", Family::Any),
            required("start", Family::DateTime),
            required("end", Family::Any),
        ],
        returns: Returns::Type(TypeKind::Boolean),
        summary: "Whether two periods share a moment, their ends included. An end may be an interval from the start.",
        example: ("OVERLAPS(DATE '2024-03-01', INTERVAL '2' DAY, DATE '2024-03-03', DATE '2024-03-09')", "TRUE"),
        prepare: overlaps,
    },
    ScalarFunction {
        names: &["TIMESTAMPADD"],
        params: &[
            required("unit", Family::ConstantText),
            required("count", Family::Integer),
            required("time", Family::DateTime),
        ],
        returns: Returns::Derived(|args| {
            let unit = unit_of(args)?;
            Ok(match args[2].ty.kind.clone() {
                TypeKind::Date if unit.is_below_a_day() => TypeKind::Timestamp(6),
                TypeKind::Timestamp(precision) => TypeKind::Timestamp(precision.max(unit.precision())),
                TypeKind::TimestampLtz(precision) => TypeKind::TimestampLtz(precision.max(unit.precision())),
                kind => kind,
            })
        }),
        summary: "Adds so many of a unit, which is written as a bare word.",
        example: ("TIMESTAMPADD(WEEK, 1, DATE '2024-02-26')", "2024-03-04"),
        prepare: |site| {
            let unit = unit_of(site.args)?;
            let (from, to) = (clock_for(unit, site.kind(2), site), clock_for(unit, site.result.clone(), site));
            kernel(move |args| {
                let (count, time) = (args.ints(1), args.ints(2));
                args.map(|row| to.store(unit.add(from.read(time(row)), count(row))))
            })
        },
    },
    ScalarFunction {
        names: &["TIMESTAMPDIFF"],
        params: &[
            required("unit", Family::ConstantText),
            required("from", Family::Comparable),
            required("to", Family::Comparable),
        ],
        returns: Returns::Derived(|args| match args[1].ty.kind.is_datetime() {
            true => Ok(if unit_of(args)?.precision() == 9 { TypeKind::BigInt } else { TypeKind::Int }),
            false => Err(Error::invalid(format!("TIMESTAMPDIFF takes dates or times, not {}", args[1].ty.kind))),
        }),
        summary: "The whole units from one time to another.",
        example: ("TIMESTAMPDIFF(DAY, DATE '2024-02-01', DATE '2024-03-01')", "29"),
        prepare: |site| {
            let (unit, result) = (unit_of(site.args)?, site.result.clone());
            let (clock, range) = (clock_for(unit, site.kind(1), site), result.integer_range());
            let too_far =
                move || Error::invalid(format!("the difference does not fit in {result}")).hint("use a larger unit");
            kernel(move |args| {
                let (from, to) = (args.ints(1), args.ints(2));
                let count = |row| unit.between(clock.read(from(row)), clock.read(to(row)));
                args.map(|row| count(row).filter(|count| range.contains(count)).ok_or_else(&too_far))
            })
        },
    },
];

fn unit_of(args: &[Expr]) -> Result<Unit> {
    Unit::named(args[0].constant().and_then(Value::as_text).unwrap_or_default())
}

/// Months are counted on the local calendar. Anything shorter is a fixed length, even across daylight saving.
fn clock_for(unit: Unit, kind: TypeKind, site: &Site) -> LocalClock {
    LocalClock::new(kind, if let Unit::Months(_) = unit { site.zone } else { Zone::UTC })
}

fn shift(site: &Site, index: usize) -> Result<Kernel> {
    let sign = if site.name == "-" { -1 } else { 1 };
    let by_months = site.kind(1 - index) == TypeKind::IntervalMonths;
    let clock = clock_for(if by_months { Unit::Months(1) } else { Unit::Nanos(1) }, site.kind(index), site);
    let whole_days = site.kind(index) == TypeKind::Date;
    let precision = site.kind(index).timestamp_precision().filter(|precision| *precision >= 3 && !by_months);
    let step = precision.zip(site.args[1 - index].constant()).and_then(|(precision, interval)| match interval {
        Value::Int(millis) => {
            Some((millis.checked_mul(sign * ticks_per_second(precision) / 1000)?, tick_range(precision)))
        }
        _ => None,
    });
    kernel(move |args| {
        // Every watermark takes this way, which is one addition for each row.
        if let Some((step, range)) = step.as_ref().filter(|_| !args.operands[index].constant) {
            let times = &args.operands[index].array;
            let moved: Vec<i64> = column::ints(times).iter().map(|time| time.saturating_add(*step)).collect();
            if moved.iter().fold(true, |fits, time| fits & (range.start() < time) & (time < range.end())) {
                return Ok(i64::column(moved, args.live()));
            }
        }
        let (time, interval) = (args.ints(index), args.ints(1 - index));
        args.map(|row| {
            let (time, amount) = (clock.read(time(row)), interval(row).saturating_mul(sign));
            clock.store(match (by_months, whole_days) {
                (true, _) => time.plus_months(amount),
                (false, true) => Some(time.plus_millis(amount - amount % MILLIS_PER_DAY)),
                (false, false) => Some(time.plus_millis(amount)),
            })
        })
    })
}

fn combine(site: &Site, compute: fn(i64, i64) -> Option<i64>) -> Result<Kernel> {
    let result = site.result.clone();
    kernel(move |args| {
        let (a, b, range) = (args.ints(0), args.ints(1), result.integer_range());
        args.map(|row| compute(a(row), b(row)).filter(|value| range.contains(value)).ok_or_else(|| too_long(&result)))
    })
}

/// Multiplies or divides the interval at `index` by the other argument.
fn scale(site: &Site, index: usize) -> Result<Kernel> {
    let (result, factor, divides) = (site.result.clone(), site.kind(1 - index), site.name == "/");
    kernel(move |args| {
        let (interval, range) = (args.ints(index), result.integer_range());
        let fit = |scaled: Option<i128>, by_zero: bool| match scaled.and_then(|scaled| i64::try_from(scaled).ok()) {
            _ if divides && by_zero => Err(super::arithmetic::division_by_zero()),
            Some(scaled) if range.contains(&scaled) => Ok(scaled),
            _ => Err(too_long(&result)),
        };
        let one = decimal::pow10(factor.scale());
        let exactly = |row, number: i128| {
            let (times, over) = if divides { (one, number) } else { (number, one) };
            let product = i128::from(interval(row)).checked_mul(times);
            fit(if over == 1 { product } else { product.and_then(|product| product.checked_div(over)) }, number == 0)
        };
        match factor.layout() {
            Layout::Int => {
                let number = args.ints(1 - index);
                args.map(|row| exactly(row, number(row).into()))
            }
            Layout::Decimal => {
                let number = args.decimals(1 - index);
                args.map(|row| exactly(row, number(row)))
            }
            _ => {
                let number = args.floats(1 - index);
                args.map(|row| {
                    let scaled =
                        if divides { interval(row) as f64 / number(row) } else { interval(row) as f64 * number(row) };
                    fit(scaled.is_finite().then_some(scaled as i128), number(row) == 0.0)
                })
            }
        }
    })
}

#[cold]
fn too_long(kind: &TypeKind) -> Error {
    Error::invalid(format!("the result does not fit in {kind}"))
}

/// Each period must end no sooner than the other starts, whichever way round its bounds are given.
fn overlaps(site: &Site) -> Result<Kernel> {
    let call = |name, args: &[Expr]| super::call(name, args.to_vec(), site.zone, site.span);
    let period = |first: usize| -> Result<[Expr; 2]> {
        let [start, end] = [first, first + 1].map(|index| Expr::column(index, site.args[index].ty.clone()));
        let end = if end.ty.kind.is_interval() { call("+", &[start.clone(), end])? } else { end };
        let bounds = [start, end];
        Ok([call("LEAST", &bounds)?, call("GREATEST", &bounds)?])
    };
    let ([start, end], [other_start, other_end]) = (period(0)?, period(2)?);
    let tests = vec![call("<=", &[start, other_end])?, call("<=", &[other_start, end])?];
    let test = [Expr::connect(Op::And, tests)?];
    kernel(move |args| Ok(args.evaluate(&test)?.remove(0)))
}
