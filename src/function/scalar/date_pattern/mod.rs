//! Java's date patterns, such as `yyyy-MM-dd HH:mm`, compiled once for writing and reading times.
//!
//! Names are English and weeks are American: they start on Sunday, and the first holds the first of January.

mod field;
mod read;
mod write;

use std::iter::Peekable;
use std::str::Chars;

use self::field::Field;
use crate::error::{Error, Result, quoted};

pub use read::Reading;

/// Java has two pattern languages, and each of Flink's functions uses one of them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// `DateTimeFormatter`'s. It reads exact widths, exact case and the whole text.
    Modern,
    /// `SimpleDateFormat`'s. It reads any width and any case, and ignores what follows.
    Legacy,
}

pub struct DatePattern {
    items: Vec<Item>,
    dialect: Dialect,
}

enum Item {
    Literal(String),
    Number(Field, Digits),
    /// The name of a field's value. The names are in the order of the values, from 1.
    Name(Field, &'static [&'static str]),
    Zone(ZoneStyle),
    /// Always written; read if it is there.
    Optional(Vec<Item>),
}

#[derive(Clone, Copy)]
struct Digits {
    /// How often the letter is repeated.
    width: usize,
    /// The width of the numbers that follow with nothing between, as in `yyyyMMdd`.
    reserved: usize,
}

#[derive(Clone, Copy)]
enum ZoneStyle {
    Offset {
        prefix: &'static str,
        hour_width: usize,
        separator: &'static str,
        minutes: bool,
        zero: Option<&'static str>,
    },
    Abbreviation,
    Id,
}

const MONTHS: &[&str] = &[
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
const SHORT_MONTHS: &[&str] = &["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
const NARROW_MONTHS: &[&str] = &["J", "F", "M", "A", "M", "J", "J", "A", "S", "O", "N", "D"];
const WEEKDAYS: &[&str] = &["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
const SHORT_WEEKDAYS: &[&str] = &["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
const NARROW_WEEKDAYS: &[&str] = &["M", "T", "W", "T", "F", "S", "S"];
const PERIODS: &[&str] = &["midnight", "at night", "in the morning", "noon", "in the afternoon", "in the evening"];

const MAX_NESTING: usize = 16;

impl DatePattern {
    /// A pattern for writing times.
    pub fn new(pattern: &str, dialect: Dialect) -> Result<DatePattern> {
        let items = items(&mut pattern.chars().peekable(), dialect, 0).map_err(|why| {
            Error::invalid(format!("cannot use the date pattern {}: {why}", quoted(pattern)))
                .hint("write it as in 'yyyy-MM-dd HH:mm:ss.SSS', with other letters in quotes: 'yyyy-MM-dd''T''HH'")
        })?;
        Ok(DatePattern { items, dialect })
    }

    /// A pattern for reading times.
    pub fn for_reading(pattern: &str, dialect: Dialect) -> Result<DatePattern> {
        let compiled = DatePattern::new(pattern, dialect)?;
        if compiled.has_field(Field::counts_weeks) {
            return Err(Error::invalid(format!("cannot read a date by weeks, as {} asks", quoted(pattern))).hint(
                "Y is the year that a week belongs to; write y for the calendar year, M for the month, d for the day",
            ));
        }
        Ok(compiled)
    }

    pub fn has_zone(&self) -> bool {
        leaves(&self.items).iter().any(|item| matches!(item, Item::Zone(_)))
    }

    pub fn has_date(&self) -> bool {
        self.has_field(Field::is_of_date)
    }

    /// The most digits of a second that the pattern holds.
    pub fn precision(&self) -> u8 {
        let digits = leaves(&self.items).into_iter().map(|item| match item {
            Item::Number(Field::Fraction, digits) => digits.width as u8,
            _ => 0,
        });
        digits.max().unwrap_or(0)
    }

    fn has_field(&self, test: fn(Field) -> bool) -> bool {
        let passes = |item: &&Item| matches!(item, Item::Number(field, _) | Item::Name(field, _) if test(*field));
        leaves(&self.items).iter().any(passes)
    }
}

fn leaves(items: &[Item]) -> Vec<&Item> {
    items.iter().flat_map(|item| if let Item::Optional(inner) = item { leaves(inner) } else { vec![item] }).collect()
}

/// The items up to the end of the pattern, or of the optional section that `depth` says is open.
fn items(chars: &mut Peekable<Chars>, dialect: Dialect, depth: usize) -> Result<Vec<Item>, String> {
    let (mut found, mut in_quotes) = (Vec::new(), false);
    while let Some(ch) = chars.next() {
        match ch {
            '\'' if chars.next_if_eq(&'\'').is_none() => in_quotes = !in_quotes,
            _ if in_quotes => push_literal(&mut found, ch),
            'a'..='z' | 'A'..='Z' => {
                let count = 1 + std::iter::from_fn(|| chars.next_if_eq(&ch)).count();
                let item = letter(ch, count, dialect).filter(|_| count < 20);
                found.push(
                    item.ok_or_else(|| format!("weir knows no field `{}`", ch.to_string().repeat(count.min(20))))?,
                );
            }
            _ if dialect == Dialect::Legacy => push_literal(&mut found, ch),
            '[' if depth == MAX_NESTING => return Err("its brackets are nested too deeply".into()),
            '[' => found.push(Item::Optional(items(chars, dialect, depth + 1)?)),
            ']' if depth > 0 => break,
            ']' | '{' | '}' | '#' => return Err(format!("`{ch}` must be in quotes")),
            _ => push_literal(&mut found, ch),
        }
    }
    if in_quotes {
        return Err("a quote is not closed".into());
    }
    let mut following = 0;
    for item in found.iter_mut().rev() {
        following = match item {
            Item::Number(_, digits) => {
                digits.reserved = following;
                following + digits.width
            }
            _ => 0,
        };
    }
    Ok(found)
}

fn push_literal(items: &mut Vec<Item>, ch: char) {
    match items.last_mut() {
        Some(Item::Literal(text)) => text.push(ch),
        _ => items.push(Item::Literal(ch.into())),
    }
}

/// What a run of one letter stands for.
fn letter(letter: char, count: usize, dialect: Dialect) -> Option<Item> {
    use Dialect::{Legacy, Modern};
    let number = |field| Item::Number(field, Digits { width: count, reserved: 0 });
    Some(match (letter, count, dialect) {
        ('G', 4, Modern) => Item::Name(Field::Era, &["Before Christ", "Anno Domini"]),
        ('G', 5, Modern) => Item::Name(Field::Era, &["B", "A"]),
        ('G', ..) => Item::Name(Field::Era, &["BC", "AD"]),
        ('y', ..) | ('u', _, Modern) => number(Field::Year),
        ('Y', ..) => number(Field::WeekYear),
        ('Q' | 'q', 1 | 2, Modern) => number(Field::Quarter),
        ('Q' | 'q', 3, Modern) => Item::Name(Field::Quarter, &["Q1", "Q2", "Q3", "Q4"]),
        ('Q' | 'q', 4, Modern) => {
            Item::Name(Field::Quarter, &["1st quarter", "2nd quarter", "3rd quarter", "4th quarter"])
        }
        ('Q' | 'q', 5, Modern) => Item::Name(Field::Quarter, &["1", "2", "3", "4"]),
        ('M' | 'L', 1 | 2, _) => number(Field::Month),
        ('M' | 'L', 3, _) => Item::Name(Field::Month, SHORT_MONTHS),
        ('M' | 'L', 5, Modern) => Item::Name(Field::Month, NARROW_MONTHS),
        ('M' | 'L', ..) => Item::Name(Field::Month, MONTHS),
        ('w', ..) => number(Field::WeekOfYear),
        ('W', ..) => number(Field::WeekOfMonth),
        ('D', ..) => number(Field::DayOfYear),
        ('d', ..) => number(Field::Day),
        ('g', _, Modern) => number(Field::JulianDay),
        ('F', _, Modern) => number(Field::DayOfAlignedWeek),
        ('F', _, Legacy) => number(Field::AlignedWeek),
        ('u', _, Legacy) => number(Field::Weekday),
        ('e' | 'c', 1 | 2, Modern) => number(Field::WeekdayFromSunday),
        ('E', ..=3, _) | ('e' | 'c', 3, Modern) => Item::Name(Field::Weekday, SHORT_WEEKDAYS),
        ('E' | 'e' | 'c', 5, Modern) => Item::Name(Field::Weekday, NARROW_WEEKDAYS),
        ('E', ..) | ('e' | 'c', 4, Modern) => Item::Name(Field::Weekday, WEEKDAYS),
        ('a', ..) => Item::Name(Field::HalfDay, &["AM", "PM"]),
        ('B', 1 | 4, Modern) => Item::Name(Field::Period, PERIODS),
        ('H', ..) => number(Field::Hour),
        ('k', ..) => number(Field::HourFromOne),
        ('K', ..) => number(Field::HourOfHalf),
        ('h', ..) => number(Field::HourOfHalfFromOne),
        ('m', ..) => number(Field::Minute),
        ('s', ..) => number(Field::Second),
        ('S', ..=9, Modern) => number(Field::Fraction),
        ('S', _, Legacy) => number(Field::Milli),
        ('n', _, Modern) => number(Field::Nano),
        ('A', _, Modern) => number(Field::MilliOfDay),
        ('N', _, Modern) => number(Field::NanoOfDay),
        _ => Item::Zone(zone_letter(letter, count, dialect)?),
    })
}

fn zone_letter(letter: char, count: usize, dialect: Dialect) -> Option<ZoneStyle> {
    use Dialect::{Legacy, Modern};
    let plain = |separator, minutes, zero| ZoneStyle::Offset { prefix: "", hour_width: 2, separator, minutes, zero };
    let named = |hour_width, minutes| ZoneStyle::Offset {
        prefix: "GMT",
        hour_width,
        separator: ":",
        minutes,
        zero: Some("GMT"),
    };
    Some(match (letter, count, dialect) {
        ('X', ..=5, _) | ('x', ..=5, Modern) => {
            plain(if matches!(count, 3 | 5) { ":" } else { "" }, count > 1, (letter == 'X').then_some("Z"))
        }
        ('Z', ..=3, _) | ('Z', _, Legacy) => plain("", true, None),
        ('Z', 5, Modern) => plain(":", true, Some("Z")),
        ('Z' | 'O', 4, Modern) => named(2, true),
        ('O', 1, Modern) => named(1, false),
        ('z', ..=3, _) => ZoneStyle::Abbreviation,
        ('V', 2, Modern) => ZoneStyle::Id,
        _ => return None,
    })
}
