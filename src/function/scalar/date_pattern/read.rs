//! Reads a time by a pattern. A date that does not exist is no match, where Java would move it to one that does.

use std::sync::LazyLock;

use chrono::{Datelike, NaiveDate};

use super::field::{FIELD_COUNT, JULIAN_DAY_OF_1970};
use super::{DatePattern, Dialect, Digits, Field, Item, MONTHS, SHORT_MONTHS, SHORT_WEEKDAYS, WEEKDAYS};
use crate::data::Zone;
use crate::data::time::{self, Moment};

/// The legacy dialect puts a year of two digits in the century that starts 80 years ago.
static CENTURY_START: LazyLock<i64> =
    LazyLock::new(|| i64::from(Moment::from_millis(time::now_millis()).date().year()) - 80);

/// What a text says: the time on a clock, and perhaps whose clock.
pub struct Reading {
    pub wall: Moment,
    pub zone: Option<Zone>,
}

impl DatePattern {
    /// Fields that the pattern lacks are those of the first moment of 1970.
    pub fn read(&self, text: &str) -> Option<Reading> {
        let legacy = self.dialect == Dialect::Legacy;
        let mut reader = Reader { rest: text.as_bytes(), legacy, values: [0; FIELD_COUNT], seen: 0, zone: None };
        reader.items(&self.items).filter(|_| legacy || reader.rest.is_empty())?;
        Some(Reading { wall: reader.moment()?, zone: reader.zone })
    }
}

struct Reader<'a> {
    rest: &'a [u8],
    legacy: bool,
    values: [i64; FIELD_COUNT],
    /// A bit for each field that has a value.
    seen: u32,
    zone: Option<Zone>,
}

impl Reader<'_> {
    fn items(&mut self, items: &[Item]) -> Option<()> {
        for item in items {
            match item {
                Item::Literal(text) => {
                    for byte in text.bytes() {
                        self.rest = self.rest.strip_prefix(&[byte])?;
                    }
                }
                Item::Number(field, digits) => self.number(*field, *digits)?,
                Item::Name(field, names) => self.name(*field, names)?,
                Item::Zone(_) => self.zone()?,
                Item::Optional(items) => {
                    let before = (self.rest, self.seen, self.zone);
                    if self.items(items).is_none() {
                        (self.rest, self.seen, self.zone) = before;
                    }
                }
            }
        }
        Some(())
    }

    fn set(&mut self, field: Field, value: i64) {
        self.values[field as usize] = value;
        self.seen |= 1 << field as u32;
    }

    fn get(&self, field: Field) -> Option<i64> {
        (self.seen & 1 << field as u32 != 0).then(|| self.values[field as usize])
    }

    #[inline]
    fn number(&mut self, field: Field, Digits { width, reserved }: Digits) -> Option<()> {
        const MOST: usize = 18;
        if self.legacy {
            self.rest = self.rest.trim_ascii_start();
        }
        let run = |most| self.rest.iter().take(most).take_while(|byte| byte.is_ascii_digit()).count();
        let (fewest, most) = match (self.legacy, field, width) {
            (true, ..) => (1, if reserved > 0 { width } else { MOST }),
            (false, Field::Fraction, 1) => (1, 9),
            (false, _, 1)
            | (false, Field::DayOfYear | Field::Nano | Field::MilliOfDay | Field::NanoOfDay, _)
            | (false, Field::Year, 3..) => {
                (width, if reserved > 0 { run(MOST).saturating_sub(reserved) } else { MOST })
            }
            (false, ..) => (width, width),
        };
        let (mut value, mut count) = (0, 0);
        while count < most.min(MOST)
            && let Some(digit @ b'0'..=b'9') = self.rest.get(count)
        {
            value = value * 10 + i64::from(digit - b'0');
            count += 1;
        }
        self.rest = &self.rest[count..];
        match field {
            _ if count < fewest => return None,
            Field::Year if self.legacy && width <= 2 && count == 2 => {
                self.set(field, *CENTURY_START + (value - *CENTURY_START).rem_euclid(100))
            }
            Field::Year if !self.legacy && width == 2 => self.set(field, 2000 + value),
            // Java would read more than three digits as milliseconds still, and carry them into the seconds.
            _ if field == Field::Fraction || (field == Field::Milli && (4..=9).contains(&count)) => {
                self.set(Field::Nano, value * 10_i64.pow(9 - count as u32))
            }
            Field::HourOfHalfFromOne if self.legacy && value > 12 => self.set(Field::Hour, value),
            _ => self.set(field, value),
        }
        Some(())
    }

    fn name(&mut self, field: Field, names: &[&str]) -> Option<()> {
        let spellings: &[&[&str]] = match (self.legacy, field) {
            (true, Field::Month) => &[MONTHS, SHORT_MONTHS],
            (true, Field::Weekday) => &[WEEKDAYS, SHORT_WEEKDAYS],
            _ => &[names],
        };
        let is_next = |name: &str| {
            let next = self.rest.get(..name.len()).unwrap_or_default();
            if self.legacy { next.eq_ignore_ascii_case(name.as_bytes()) } else { next == name.as_bytes() }
        };
        let (index, name) =
            spellings.iter().flat_map(|names| names.iter().enumerate()).find(|(_, name)| is_next(name))?;
        self.rest = &self.rest[name.len()..];
        self.set(field, index as i64 + 1);
        Some(())
    }

    /// An offset or a name, whichever letter the pattern has.
    fn zone(&mut self) -> Option<()> {
        let (first, others) = self.rest.split_first()?;
        let belongs = |byte: &&u8| match first.is_ascii_alphabetic() {
            true => byte.is_ascii_alphanumeric() || b"_/+-:".contains(byte),
            false => byte.is_ascii_digit() || **byte == b':',
        };
        let (name, rest) = self.rest.split_at(1 + others.iter().take_while(belongs).count());
        self.zone = Some(Zone::of_abbreviation(std::str::from_utf8(name).ok()?)?);
        self.rest = rest;
        Some(())
    }

    fn date(&self) -> Option<NaiveDate> {
        let year = i32::try_from(self.get(Field::Year).unwrap_or(1970)).ok()?;
        let year = if self.get(Field::Era) == Some(1) { 1 - year } else { year };
        let part = |field| u32::try_from(self.get(field).unwrap_or(1)).ok();
        match self.get(Field::JulianDay) {
            Some(day) => Some(time::date_of(day - JULIAN_DAY_OF_1970)),
            None if self.get(Field::DayOfYear).is_some() => NaiveDate::from_yo_opt(year, part(Field::DayOfYear)?),
            None => NaiveDate::from_ymd_opt(year, part(Field::Month)?, part(Field::Day)?),
        }
    }

    fn time_of_day(&self) -> Option<Moment> {
        let up_to = |field, most| Some(self.get(field).unwrap_or(0)).filter(|value| *value <= most);
        if let Some(nanos) =
            self.get(Field::NanoOfDay).or(self.get(Field::MilliOfDay).map(|ms| ms.saturating_mul(1_000_000)))
        {
            return Some(Moment::from_ticks(nanos, 9)).filter(|moment| moment.days() == 0);
        }
        let hour = match (self.get(Field::Hour), self.get(Field::HourFromOne)) {
            (Some(_), _) => up_to(Field::Hour, 24)?,
            (_, Some(_)) => up_to(Field::HourFromOne, 24)? % 24,
            _ => {
                let is_late = self.get(Field::HalfDay) == Some(2) || self.get(Field::Period) > Some(3);
                (up_to(Field::HourOfHalf, 11)? + up_to(Field::HourOfHalfFromOne, 12)?) % 12 + 12 * i64::from(is_late)
            }
        };
        let seconds = hour * 3600 + up_to(Field::Minute, 59)? * 60 + up_to(Field::Second, 59)?;
        let nanos = up_to(Field::Nano, 999_999_999)?.max(up_to(Field::Milli, 999)? * 1_000_000) as u32;
        // 24:00 is the end of the day.
        Some(Moment { seconds, nanos }).filter(|moment| *moment <= Moment::from_days(1))
    }

    fn moment(&self) -> Option<Moment> {
        let date = self.date()?;
        let moment = Moment::from_days(time::days_of(date));
        let agrees = |field: Field| self.get(field).is_none_or(|value| value == field.of(moment, date));
        let is_whole_date = !self.legacy && self.get(Field::Year).and(self.get(Field::Day)).is_some();
        let implied = [Field::Weekday, Field::WeekdayFromSunday, Field::Quarter];
        if !agrees(Field::JulianDay) || (is_whole_date && !implied.into_iter().all(agrees)) {
            return None;
        }
        Some(self.time_of_day()?.plus_seconds(moment.seconds))
    }
}
