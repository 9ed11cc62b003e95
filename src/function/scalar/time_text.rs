//! Times as text, written and read by Java's date patterns.

use super::date_pattern::{DatePattern, Dialect, Reading};
use super::pattern::Patterns;
use super::prelude::*;
use crate::data::time::{self, Moment};
use crate::data::{Zone, digits};
use crate::error::quoted;
use crate::expr::kernel::volatile_kernel;

const TO_SECONDS: &str = "yyyy-MM-dd HH:mm:ss";
const DATE_OR_TIMESTAMP: &str = "yyyy-M-d[ H:m:s[.S]]";

pub static FUNCTIONS: &[ScalarFunction] = &[
    ScalarFunction {
        names: &["DATE_FORMAT"],
        params: &[required("time", Family::DateTime), required("pattern", Family::Text)],
        returns: Returns::Nullable(TypeKind::STRING),
        summary: "The time written by a pattern of Java's `DateTimeFormatter`: `yyyy` year, `MM` month, `dd` day, `HH` \
            hour, `mm` minute, `ss` second, `SSS` fraction, `EEE` weekday and so on. Other letters go in quotes.",
        example: ("DATE_FORMAT(TIMESTAMP '2024-02-29 13:45:30', 'EEE d MMM, h:mm a')", "Thu 29 Feb, 1:45 PM"),
        prepare: format_time,
    },
    ScalarFunction {
        names: &["DATE_FORMAT"],
        params: &[required("text", Family::Text), required("pattern", Family::Text)],
        returns: Returns::Nullable(TypeKind::STRING),
        summary: "Rewrites a `yyyy-MM-dd HH:mm:ss` by a pattern of Java's `SimpleDateFormat`; NULL for other text.",
        example: ("DATE_FORMAT('2024-02-29 13:45:30', 'dd/MM/yy')", "29/02/24"),
        prepare: |site| {
            let standard = DatePattern::new(TO_SECONDS, Dialect::Legacy)?;
            let patterns = Patterns::new(site, 1, |pattern| DatePattern::new(pattern, Dialect::Legacy))?;
            kernel(move |args| {
                let (text, mut pattern) = (args.texts(0), patterns.reader(args));
                args.map_texts(|row, out| {
                    let Some(reading) = standard.read(text(row)) else { return Ok(false) };
                    pattern.at(row)?.write(reading.wall, Zone::UTC, out);
                    Ok(true)
                })
            })
        },
    },
    ScalarFunction {
        names: &["FROM_UNIXTIME"],
        params: &[required("seconds", Family::Integer), optional("pattern", Family::Text)],
        returns: Returns::Nullable(TypeKind::STRING),
        summary: "The local time so many seconds after 1970, written by a `SimpleDateFormat` pattern.",
        example: ("FROM_UNIXTIME(90)", "1970-01-01 00:01:30"),
        prepare: from_unix_time,
    },
    ScalarFunction {
        names: &["UNIX_TIMESTAMP"],
        params: &[],
        returns: Returns::NotNull(TypeKind::BigInt),
        summary: "The seconds from 1970 to now.",
        example: ("UNIX_TIMESTAMP() > 1700000000", "TRUE"),
        prepare: |_| volatile_kernel(|args| args.map(|_| Ok(Moment::from_millis(args.now).seconds))),
    },
    ScalarFunction {
        names: &["UNIX_TIMESTAMP"],
        params: &[required("text", Family::Text), optional("pattern", Family::Text)],
        returns: Returns::Nullable(TypeKind::BigInt),
        summary: "The seconds from 1970 to a time that is read by a `SimpleDateFormat` pattern, `yyyy-MM-dd HH:mm:ss` \
            by default. It is local unless the text has a zone. NULL if the text does not fit.",
        example: ("UNIX_TIMESTAMP('1970-01-01 09:01 +0900', 'yyyy-MM-dd HH:mm Z')", "60"),
        prepare: |site| {
            let local = site.zone;
            read_legacy(site, move |reading| {
                Some(reading.zone.unwrap_or(local).last_instant(reading.wall).millis() / 1000)
            })
        },
    },
    ScalarFunction {
        names: &["TO_DATE"],
        params: &[required("text", Family::Text)],
        returns: Returns::Nullable(TypeKind::Date),
        summary: "The date in a text that starts with `yyyy-MM-dd`, or NULL.",
        example: ("TO_DATE('2024-02-29 13:45:30')", "2024-02-29"),
        prepare: |_| {
            let pattern = DatePattern::new("y[-M[-d]]", Dialect::Modern)?;
            kernel(move |args| {
                let text = args.texts(0);
                let date =
                    |row| pattern.read(text(row).trim_ascii().split(' ').next()?)?.wall.to_stored(&TypeKind::Date);
                args.map_or_null(|row| Ok(date(row)))
            })
        },
    },
    ScalarFunction {
        names: &["TO_DATE"],
        params: &[required("text", Family::Text), required("pattern", Family::Text)],
        returns: Returns::Nullable(TypeKind::Date),
        summary: "The date read by a `SimpleDateFormat` pattern, or NULL.",
        example: ("TO_DATE('29 Feb 2024', 'd MMM yyyy')", "2024-02-29"),
        prepare: |site| {
            read_legacy(site, |reading| {
                reading.zone.unwrap_or(Zone::UTC).instant(reading.wall).to_stored(&TypeKind::Date)
            })
        },
    },
    ScalarFunction {
        names: &["TO_TIMESTAMP"],
        params: &[required("text", Family::Text), optional("pattern", Family::Text)],
        returns: Returns::Nullable(TypeKind::Timestamp(3)),
        summary: "The timestamp read by a `DateTimeFormatter` pattern or, failing that, as `yyyy-MM-dd[ HH:mm:ss[.SSS]]`. \
            NULL if neither fits.",
        example: ("TO_TIMESTAMP('29/02/2024 13:45', 'dd/MM/yyyy HH:mm')", "2024-02-29 13:45:00.000"),
        prepare: |site| {
            let timestamps = Timestamps::new(site)?;
            kernel(move |args| {
                let mut read = timestamps.reader(args);
                args.map_or_null(|row| Ok(read(row)?.and_then(|reading| reading.wall.to_ticks(3))))
            })
        },
    },
    ScalarFunction {
        names: &["TO_TIMESTAMP_LTZ"],
        params: &[required("text", Family::Text), optional("pattern", Family::Text), optional("zone", Family::Text)],
        returns: Returns::Exactly(|args| {
            let pattern = args.get(1).and_then(Expr::constant).and_then(Value::as_text).unwrap_or_default();
            Ok(TypeKind::TimestampLtz(DatePattern::new(pattern, Dialect::Modern)?.precision().max(3)).nullable())
        }),
        summary: "The instant read as TO_TIMESTAMP reads, in the text's own zone, else the given one, else UTC. A text \
            that does not fit is an error.",
        example: ("TO_TIMESTAMP_LTZ('2024-02-29 09:00', 'yyyy-MM-dd HH:mm', 'Asia/Seoul')", "2024-02-29 00:00:00.000"),
        prepare: to_instant,
    },
    ScalarFunction {
        names: &["CONVERT_TZ"],
        params: &[required("text", Family::Text), required("from", Family::Text), required("to", Family::Text)],
        returns: Returns::Nullable(TypeKind::STRING),
        summary: "Moves a `yyyy-MM-dd HH:mm:ss` from one zone's clock to another's; NULL for other text.",
        example: ("CONVERT_TZ('2024-02-29 20:00:00', 'UTC', 'Asia/Seoul')", "2024-03-01 05:00:00"),
        prepare: |site| {
            let pattern = DatePattern::new(TO_SECONDS, Dialect::Legacy)?;
            let (from, to) =
                (Patterns::new(site, 1, Zone::parse_with_aliases)?, Patterns::new(site, 2, Zone::parse_with_aliases)?);
            kernel(move |args| {
                let (text, mut from, mut to) = (args.texts(0), from.reader(args), to.reader(args));
                args.map_texts(|row, out| {
                    let Some(reading) = pattern.read(text(row)) else { return Ok(false) };
                    pattern.write(from.at(row)?.last_instant(reading.wall), *to.at(row)?, out);
                    Ok(true)
                })
            })
        },
    },
];

fn format_time(site: &Site) -> Result<Kernel> {
    let kind = site.kind(0);
    let (is_instant, is_time) = (matches!(kind, TypeKind::TimestampLtz(_)), matches!(kind, TypeKind::Time(_)));
    let zone = if is_instant { site.zone } else { Zone::UTC };
    let patterns = Patterns::new(site, 1, move |source| {
        let pattern = DatePattern::new(source, Dialect::Modern)?;
        let lacks = |part| Error::invalid(format!("{} writes a {part}, and the value has none", quoted(source)));
        match pattern.has_zone() && !is_instant {
            true => Err(lacks("time zone").hint("CAST the value to TIMESTAMP_LTZ")),
            false if is_time && pattern.has_date() => Err(lacks("date").hint("minutes are `mm`; `MM` is the month")),
            false => Ok(pattern),
        }
    })?;
    kernel(move |args| {
        let (time, mut pattern) = (args.ints(0), patterns.reader(args));
        // Rows that are close in time often get the same text, if they have the same pattern.
        let grain = if args.operands[1].constant && !args.is_null(1, 0) { pattern.at(0)?.grain() } else { None };
        let mut last = (None, String::new());
        args.map_texts(|row, out| {
            let instant = Moment::from_stored(time(row), &kind);
            let reading = grain.map(|grain| {
                let wall = zone.wall_clock(instant).seconds;
                (wall.div_euclid(grain), wall - instant.seconds)
            });
            if reading.is_none() || reading != last.0 {
                last.1.clear();
                last.0 = reading;
                pattern.at(row)?.write(instant, zone, &mut last.1);
            }
            out.push_str(&last.1);
            Ok(true)
        })
    })
}

fn from_unix_time(site: &Site) -> Result<Kernel> {
    /// Some 250,000 years, which is as far as the calendar goes.
    const MAX_SECONDS: u64 = 8_000_000_000_000;
    let zone = site.zone;
    let patterns = Patterns::or_default(site, 1, TO_SECONDS, |pattern| DatePattern::new(pattern, Dialect::Legacy))?;
    kernel(move |args| {
        let (seconds, mut pattern) = (args.ints(0), patterns.reader(args));
        args.map_texts(|row, out| {
            if seconds(row).unsigned_abs() > MAX_SECONDS {
                return Err(time::out_of_range(&TypeKind::Timestamp(0)));
            }
            pattern.at(row)?.write(Moment { seconds: seconds(row), nanos: 0 }, zone, out);
            Ok(true)
        })
    })
}

fn read_legacy(site: &Site, store: impl Fn(Reading) -> Option<i64> + Send + Sync + 'static) -> Result<Kernel> {
    let patterns =
        Patterns::or_default(site, 1, TO_SECONDS, |pattern| DatePattern::for_reading(pattern, Dialect::Legacy))?;
    kernel(move |args| {
        let (text, mut pattern) = (args.texts(0), patterns.reader(args));
        args.map_or_null(|row| Ok(pattern.at(row)?.read(text(row)).and_then(&store)))
    })
}

/// Reads the first argument by the pattern in the second, if there is one, or else in the standard layout.
struct Timestamps {
    given: Option<Patterns<DatePattern>>,
    standard: DatePattern,
}

impl Timestamps {
    fn new(site: &Site) -> Result<Self> {
        let compile = |pattern: &str| DatePattern::for_reading(pattern, Dialect::Modern);
        let given = (site.args.len() > 1).then(|| Patterns::new(site, 1, compile)).transpose()?;
        Ok(Timestamps { given, standard: compile(DATE_OR_TIMESTAMP)? })
    }

    fn reader<'a>(&'a self, args: &'a Args<'a>) -> impl FnMut(usize) -> Result<Option<Reading>> + 'a {
        let (texts, mut given) = (args.texts(0), self.given.as_ref().map(|given| given.reader(args)));
        move |row| {
            let text = texts(row);
            let by_pattern = given.as_mut().map(|given| given.at(row)).transpose()?.and_then(|given| given.read(text));
            let quickly = || {
                let wall = digits::iso_timestamp(text.as_bytes())
                    .filter(|_| matches!(text.len(), 19 | 23) && text.as_bytes()[10] == b' ')?;
                Some(Reading { wall, zone: None })
            };
            Ok(by_pattern.or_else(quickly).or_else(|| self.standard.read(text)))
        }
    }
}

fn to_instant(site: &Site) -> Result<Kernel> {
    let (timestamps, result) = (Timestamps::new(site)?, site.result.clone());
    let zones = Patterns::or_default(site, 2, "UTC", Zone::parse_with_aliases)?;
    kernel(move |args| {
        let (mut read, mut zone) = (timestamps.reader(args), zones.reader(args));
        let misfit = |row| {
            let (text, pattern) = (args.texts(0)(row), args.texts_or(1, TO_SECONDS)(row));
            Error::invalid(format!("{} is not a time of the form {}", quoted(text), quoted(pattern)))
                .hint("TO_TIMESTAMP gives NULL for a text that it cannot read")
        };
        args.map(|row| {
            let reading = read(row)?.ok_or_else(|| misfit(row))?;
            let instant = reading.zone.unwrap_or(*zone.at(row)?).instant(reading.wall);
            instant.to_stored(&result).ok_or_else(|| time::out_of_range(&result))
        })
    })
}
