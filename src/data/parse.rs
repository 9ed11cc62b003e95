//! Reads each type's text form. Literals, CAST and file cells all come here. Callers trim spaces.

use chrono::NaiveDate;

use super::time::{Moment, SECONDS_PER_DAY, days_of};
use super::{TypeKind, Zone};

#[inline]
fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] => (false, rest),
        _ => (false, text),
    }
}

#[inline]
pub fn integer(text: &str) -> Option<i64> {
    let (negative, digits) = split_sign(text.as_bytes());
    if digits.is_empty() || digits.len() > 18 {
        return text.parse().ok();
    }
    let mut value = 0;
    for digit in digits {
        let digit = digit.wrapping_sub(b'0');
        if digit > 9 {
            return None;
        }
        value = value * 10 + i64::from(digit);
    }
    Some(if negative { -value } else { value })
}

#[inline]
pub fn double(text: &str) -> Option<f64> {
    fast_float2::parse(text).ok()
}

pub fn float(text: &str) -> Option<f64> {
    fast_float2::parse::<f32, _>(text).ok().map(f64::from)
}

/// The unscaled value at `scale`, rounded half away from zero.
pub fn decimal(text: &str, scale: u8) -> Option<i128> {
    let (mantissa, exponent) = match text.bytes().position(|byte| byte | 0x20 == b'e') {
        Some(at) => (&text[..at], i64::from(text[at + 1..].parse::<i32>().ok()?)),
        None => (text, 0),
    };
    let (negative, mantissa) = split_sign(mantissa.as_bytes());
    let point = mantissa.iter().position(|byte| *byte == b'.').unwrap_or(mantissa.len());
    let (whole, fraction) = (&mantissa[..point], mantissa.get(point + 1..).unwrap_or_default());
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    // Counts down the digits that stay; the one after them decides the rounding.
    let mut kept = whole.len() as i64 + exponent + i64::from(scale);
    let mut value: u128 = 0;
    for digit in whole.iter().chain(fraction) {
        let digit = digit.checked_sub(b'0').filter(|digit| *digit <= 9)?;
        match kept {
            1.. => value = value.checked_mul(10)?.checked_add(digit.into())?,
            0 => value = value.checked_add((digit >= 5).into())?,
            _ => {}
        }
        kept -= 1;
    }
    if kept > 0 && value != 0 {
        value = value.checked_mul(10_u128.checked_pow(u32::try_from(kept).ok()?)?)?;
    }
    i128::try_from(value).ok().map(|value| if negative { -value } else { value })
}

pub fn boolean(text: &str) -> Option<bool> {
    let is_one_of = |words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    if is_one_of(["true", "t", "yes", "y", "1"]) {
        Some(true)
    } else {
        is_one_of(["false", "f", "no", "n", "0"]).then_some(false)
    }
}

/// Milliseconds since midnight.
pub fn time(text: &str) -> Option<i64> {
    let mut reader = Reader(text.as_bytes());
    let clock = reader.clock()?;
    reader.0.is_empty().then(|| clock.millis())
}

/// Seconds east of UTC: `Z`, `+07`, `+0700` or `+07:00`.
pub fn offset(text: &str) -> Option<i64> {
    let mut reader = Reader(text.as_bytes());
    reader.offset().filter(|_| reader.0.is_empty())
}

/// The stored form of a DATE, a TIME or a timestamp. `zone` is the local zone: an instant without an offset is
/// read in it, and an offset in any other type is converted to it.
#[inline]
pub fn datetime(text: &str, kind: &TypeKind, zone: Zone) -> Option<i64> {
    if let TypeKind::Time(_) = kind {
        return Moment::from_millis(time(text)?).to_stored(kind);
    }
    let moment = match (timestamp(text)?, matches!(kind, TypeKind::TimestampLtz(_))) {
        ((wall, None), false) => wall,
        ((wall, None), true) => zone.instant(wall),
        ((wall, Some(offset)), false) => zone.wall_clock(wall.plus_seconds(-offset)),
        ((wall, Some(offset)), true) => wall.plus_seconds(-offset),
    };
    moment.to_stored(kind)
}

/// A date with an optional time, and the offset from UTC if the text gives one.
#[inline]
pub fn timestamp(text: &str) -> Option<(Moment, Option<i64>)> {
    super::digits::iso_timestamp(text.as_bytes())
        .map(|moment| (moment, None))
        .or_else(|| spelled_timestamp(text.as_bytes()))
}

#[inline(never)]
fn spelled_timestamp(text: &[u8]) -> Option<(Moment, Option<i64>)> {
    let mut reader = Reader(text);
    let days = reader.date()?;
    if reader.0.is_empty() {
        return Some((Moment::from_days(days), None));
    }
    if !reader.eat(b'T') {
        reader.eat(b',');
        reader.spaces().then_some(())?;
    }
    let moment = reader.clock()?.plus_seconds(days * SECONDS_PER_DAY);
    reader.spaces();
    let offset = if reader.0.is_empty() { None } else { Some(reader.offset()?) };
    reader.0.is_empty().then_some((moment, offset))
}

#[inline]
fn civil_days(year: u32, month: u32, day: u32) -> Option<i64> {
    NaiveDate::from_ymd_opt(year as i32, month, day).map(days_of)
}

#[inline]
fn clock_time(hour: u32, minute: u32, second: u32, nanos: u32) -> Option<Moment> {
    (hour < 24 && minute < 60 && second < 60)
        .then(|| Moment { seconds: (hour * 3600 + minute * 60 + second).into(), nanos })
}

/// The text that is left to read.
struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn eat(&mut self, byte: u8) -> bool {
        self.0.strip_prefix(&[byte]).map(|rest| self.0 = rest).is_some()
    }

    fn run(&mut self, most: usize, accept: impl Fn(&u8) -> bool) -> &'a [u8] {
        let (run, rest) = self.0.split_at(self.0.iter().take(most).take_while(|byte| accept(byte)).count());
        self.0 = rest;
        run
    }

    fn spaces(&mut self) -> bool {
        !self.run(usize::MAX, |byte| *byte == b' ').is_empty()
    }

    fn number(&mut self, fewest: usize, most: usize) -> Option<u32> {
        let digits = self.run(most, u8::is_ascii_digit);
        (digits.len() >= fewest).then(|| digits.iter().fold(0, |value, digit| value * 10 + u32::from(digit - b'0')))
    }

    fn month_name(&mut self) -> Option<u32> {
        let name = std::str::from_utf8(self.run(9, u8::is_ascii_alphabetic)).ok()?;
        name.parse::<chrono::Month>().ok().map(|month| month.number_from_month())
    }

    /// `2024-01-31`, `2024/1/31`, `2024.01.31`, `31 Jan 2024` or `Jan 31, 2024`: never an order in doubt.
    fn date(&mut self) -> Option<i64> {
        let gap = |reader: &mut Self| reader.run(2, |byte| b" ,-".contains(byte)).first().map(|_| ());
        match self.0.iter().take_while(|byte| byte.is_ascii_digit()).count() {
            4 => {
                let year = self.number(4, 4)?;
                let separator = *self.run(1, |byte| b"-/.".contains(byte)).first()?;
                let month = self.number(1, 2)?;
                self.eat(separator).then_some(())?;
                civil_days(year, month, self.number(1, 2)?)
            }
            0 => {
                let (month, (), day, ()) = (self.month_name()?, gap(self)?, self.number(1, 2)?, gap(self)?);
                civil_days(self.number(4, 4)?, month, day)
            }
            _ => {
                let (day, (), month, ()) = (self.number(1, 2)?, gap(self)?, self.month_name()?, gap(self)?);
                civil_days(self.number(4, 4)?, month, day)
            }
        }
    }

    /// `9:05`, `09:05:30.25` or `9:05 PM`.
    fn clock(&mut self) -> Option<Moment> {
        let mut hour = self.number(1, 2)?;
        self.eat(b':').then_some(())?;
        let minute = self.number(1, 2)?;
        let (mut second, mut nanos) = (0, 0);
        if self.eat(b':') {
            second = self.number(1, 2)?;
            if self.eat(b'.') {
                let before = self.0.len();
                nanos = self.number(1, 9)? * 10_u32.pow(9 - (before - self.0.len()) as u32);
            }
        }
        if let [half @ (b'a' | b'A' | b'p' | b'P'), b'm' | b'M', rest @ ..] = self.0.trim_ascii_start() {
            (1..=12).contains(&hour).then_some(())?;
            hour = hour % 12 + if half.eq_ignore_ascii_case(&b'p') { 12 } else { 0 };
            self.0 = rest;
        }
        clock_time(hour, minute, second, nanos)
    }

    fn offset(&mut self) -> Option<i64> {
        if let Some(rest) = self.0.strip_prefix(b"Z").or(self.0.strip_prefix(b"UTC")) {
            self.0 = rest;
            return Some(0);
        }
        let sign = if self.eat(b'-') { -1 } else { self.eat(b'+').then_some(1)? };
        let hours = self.number(1, 2)?;
        let minutes = if self.eat(b':') || !self.0.is_empty() { self.number(2, 2)? } else { 0 };
        (hours <= 18 && minutes < 60).then(|| sign * i64::from(hours * 3600 + minutes * 60))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_are_whole_and_in_range() {
        assert_eq!(integer("-9223372036854775808"), Some(i64::MIN));
        assert_eq!(integer("+007"), Some(7));
        for text in ["", "-", "12.9", "1e3", "9223372036854775808", "1 2"] {
            assert_eq!(integer(text), None, "{text}");
        }
    }

    #[test]
    fn decimals_round_to_their_scale() {
        for (text, unscaled) in
            [("12.345", 1235), ("-.005", -1), ("1e3", 100_000), ("5e-4", 0), ("0e999", 0), ("7.", 700)]
        {
            assert_eq!(decimal(text, 2), Some(unscaled), "{text}");
        }
        for text in ["", ".", "1.2.3", "1e", "1e99", "1,5"] {
            assert_eq!(decimal(text, 2), None, "{text}");
        }
    }

    #[test]
    fn every_spelling_of_a_time_agrees() {
        let expected = timestamp("2024-01-31 21:05:00");
        assert_eq!(expected.unwrap().0.seconds, 1_706_735_100);
        for text in ["2024-01-31T21:05", "2024/1/31 9:05 PM", "31 Jan 2024 21:05:00.0", "January 31, 2024, 9:05:00pm"] {
            assert_eq!(timestamp(text), expected, "{text}");
        }
        assert_eq!(timestamp("2024-01-31T21:05:00-03:30").unwrap().1, Some(-12_600));
        for text in ["03/04/2024", "2023-02-29", "2024-01-31 24:00:00", "2024-01-31 21:05:00 x", "2024-01/31"] {
            assert_eq!(timestamp(text), None, "{text}");
        }
    }
}
