//! Reads the commonest forms of numbers and timestamps eight bytes at a time, so that the length of a value
//! costs no mispredicted branch. Whatever these decline is left to [`parse`](super::parse).

use std::ops::Range;

use chrono::NaiveDate;

use super::decimal::pow10;
use super::time::{Moment, SECONDS_PER_DAY, days_of};

const ZEROS: u64 = u64::from_le_bytes(*b"00000000");
const HIGH_BITS: u64 = 0x8080_8080_8080_8080;
/// Sixteen digits in units of up to so many places cannot overflow.
const MOST_PLACES: usize = 18;

/// Up to eight bytes as a little-endian number.
#[inline(always)]
pub fn load(bytes: &[u8]) -> u64 {
    let length = bytes.len();
    match (bytes.first_chunk(), bytes.last_chunk()) {
        // The two loads overlap where there are fewer than eight.
        (Some(first), Some(last)) => {
            u64::from(u32::from_le_bytes(*first)) | u64::from(u32::from_le_bytes(*last)) << (8 * (length - 4))
        }
        _ if length == 0 => 0,
        _ => [0, length / 2, length - 1].iter().fold(0, |word, at| word | u64::from(bytes[*at]) << (8 * at)),
    }
}

/// The digits of a word, if it has one wherever `pattern` has a `0` and the pattern's own byte elsewhere.
#[inline(always)]
fn fit(word: u64, pattern: &[u8; 8]) -> Option<u64> {
    let differences = word ^ u64::from_le_bytes(*pattern);
    let room = u64::from_le_bytes(pattern.map(|byte| if byte == b'0' { 0x7F - 9 } else { 0x7F }));
    ((differences.wrapping_add(room) | differences) & HIGH_BITS == 0).then_some(differences)
}

/// Each byte becomes the number that it and the next digit make.
#[inline(always)]
fn pairs(digits: u64) -> u64 {
    digits.wrapping_mul(10).wrapping_add(digits >> 8)
}

/// The number in the first one to eight bytes of a word.
#[inline(always)]
fn short_number(word: u64, length: usize) -> Option<i64> {
    let digits = fit(((word ^ ZEROS) << (64 - 8 * length)) ^ ZEROS, b"00000000")?;
    let fours = (pairs(digits) & 0x00FF_00FF_00FF_00FF).wrapping_mul(100 << 16 | 1) >> 16;
    Some(((fours & 0x0000_FFFF_0000_FFFF).wrapping_mul(10_000 << 32 | 1) >> 32) as i64)
}

/// The eight bytes at an offset, or as many as there are.
#[inline(always)]
fn word_at(text: &[u8], start: usize) -> u64 {
    #[cold]
    fn near_the_end(text: &[u8], start: usize) -> u64 {
        load(text.get(start..).unwrap_or_default())
    }
    match text.get(start..start + 8) {
        Some(word) => load(word),
        None => near_the_end(text, start),
    }
}

/// From one to sixteen digits, with no sign. It is quickest where more text follows them.
#[inline(always)]
fn unsigned(text: &[u8], Range { start, end }: Range<usize>) -> Option<i64> {
    match end.wrapping_sub(start) {
        length @ 1..=8 => short_number(word_at(text, start), length),
        length @ 9..=16 => Some(
            short_number(word_at(text, start), length - 8)? * 100_000_000 + short_number(word_at(text, end - 8), 8)?,
        ),
        _ => None,
    }
}

/// Whether the number in this part of `text` is negative, and where its digits are.
#[inline(always)]
fn split_sign(text: &[u8], part: Range<usize>) -> (bool, Range<usize>) {
    let is_negative = text.get(part.start) == Some(&b'-');
    (is_negative, part.start + usize::from(is_negative)..part.end)
}

/// The integer in this part of `text`.
#[inline(always)]
pub fn integer(text: &[u8], part: Range<usize>) -> Option<i64> {
    if let Some(value) = unsigned(text, part.clone()) {
        return Some(value);
    }
    match split_sign(text, part) {
        (true, digits) => Some(-unsigned(text, digits)?),
        (false, _) => None,
    }
}

/// The number in this part of `text`, in units of so many places. It must need no rounding.
#[inline(always)]
pub fn decimal(text: &[u8], part: Range<usize>, scale: u8) -> Option<i128> {
    let (is_negative, Range { start, end }) = split_sign(text, part);
    let places = text.get(start..end)?.iter().rev().position(|byte| *byte == b'.');
    let (whole, fraction) = match places {
        Some(places) => (unsigned(text, start..end - places - 1)?, unsigned(text, end - places..end)?),
        None => (unsigned(text, start..end)?, 0),
    };
    let unit = |places: usize| (places <= MOST_PLACES).then(|| pow10(places as u8));
    let size = i128::from(whole) * unit(scale.into())?
        + i128::from(fraction) * unit(usize::from(scale).checked_sub(places.unwrap_or(0))?)?;
    Some(if is_negative { -size } else { size })
}

/// Reads `2024-01-31 09:30:00`, with a space or a `T`, and with up to eight digits of fraction.
pub struct Timestamps {
    /// The last text up to its minutes, which the next is likely to share, and the seconds since 1970 of that.
    minute: (u128, i64),
}

impl Default for Timestamps {
    fn default() -> Self {
        Timestamps { minute: (u128::from_le_bytes(*b"1970-01-01 00:00"), 0) }
    }
}

fn start_of_minute(text: &[u8; 16]) -> Option<i64> {
    let date = pairs(fit(load(&text[..8]), b"0000-00-")?).to_le_bytes().map(u32::from);
    let pattern =
        if text[10] == b'T' { fit(load(&text[8..]), b"00T00:00") } else { fit(load(&text[8..]), b"00 00:00") };
    let [day, _, _, hour, _, _, minute, _] = pairs(pattern?).to_le_bytes().map(u32::from);
    let days = days_of(NaiveDate::from_ymd_opt((date[0] * 100 + date[2]) as i32, date[5], day)?);
    (hour < 24 && minute < 60).then_some(days * SECONDS_PER_DAY + i64::from(hour * 3600 + minute * 60))
}

impl Timestamps {
    #[inline(always)]
    pub fn read(&mut self, text: &[u8]) -> Option<Moment> {
        const PATTERN: &[u8; 8] = b":00.0000";
        let (minute, rest) = text.split_first_chunk::<16>()?;
        if u128::from_le_bytes(*minute) != self.minute.0 {
            self.minute = (u128::from_le_bytes(*minute), start_of_minute(minute)?);
        }
        let (word, last_nanos) = match rest.len() {
            7 => (load(rest) | u64::from(b'0') << 56, 0),
            length @ (3 | 5 | 6) => (load(rest) | u64::from_le_bytes(*PATTERN) >> (8 * length) << (8 * length), 0),
            8 => (load(rest), 0),
            length @ 9..=12 => {
                (load(&rest[..8]), short_number(load(&rest[8..]), length - 8)? * pow10(13 - length as u8) as i64)
            }
            _ => return None,
        };
        let [_, second, _, _, first, _, next, _] = pairs(fit(word, PATTERN)?).to_le_bytes().map(u32::from);
        let nanos = first * 10_000_000 + next * 100_000 + last_nanos as u32;
        (second < 60).then_some(Moment { seconds: self.minute.1 + i64::from(second), nanos })
    }
}

/// As [`Timestamps::read`], for a single text.
#[inline(always)]
pub fn iso_timestamp(text: &[u8]) -> Option<Moment> {
    Timestamps::default().read(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Valid texts, and the same with one byte changed to a neighbour of the digits or the punctuation.
    fn with_typos(mut text: Vec<u8>, random: &mut fastrand::Rng) -> String {
        if random.bool() {
            let at = random.usize(..text.len());
            text[at] = *random.choice(b"/:09 -.T,a").unwrap();
        }
        String::from_utf8(text).unwrap()
    }

    #[test]
    fn numbers_agree_with_the_standard_library() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let digits = (0..random.usize(1..=16)).map(|_| random.u8(b'0'..=b'9')).collect();
            let text = with_typos(digits, &mut random);
            let within = format!("7{text}{}", &"77777777"[..random.usize(..=8)]);
            assert_eq!(integer(within.as_bytes(), 1..1 + text.len()), text.parse().ok(), "{text}");
        }
    }

    #[test]
    fn decimals_agree_with_the_general_parser() {
        let (mut random, mut read) = (fastrand::Rng::with_seed(3), 0);
        for _ in 0..20_000 {
            let text = format!("{}.{}", random.i64(..) >> random.u8(..64), random.u32(..) >> random.u8(..32));
            let (text, scale) = (with_typos(text.into(), &mut random), random.u8(..24));
            if let Some(value) = decimal(text.as_bytes(), 0..text.len(), scale) {
                assert_eq!(Some(value), crate::data::parse::decimal(&text, scale), "{text}");
                read += 1;
            }
        }
        assert!(read > 4000, "only {read} were read");
    }

    #[test]
    fn timestamps_agree_with_chrono() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..20_000 {
            let moment = Moment::from_ticks(random.i64(-60_000_000_000_000_000..250_000_000_000_000_000), 6);
            let text = moment.datetime().format("%Y-%m-%d %H:%M:%S%.6f").to_string();
            assert_eq!(iso_timestamp(text.as_bytes()), Some(moment), "{text}");
            let mut timestamps = Timestamps::default();
            timestamps.read(text.as_bytes());
            let text = with_typos(format!("{text}321")[..random.usize(18..=29)].into(), &mut random);
            if let Some(read) = timestamps.read(text.as_bytes()) {
                let expected = chrono::NaiveDateTime::parse_from_str(&text.replace('T', " "), "%Y-%m-%d %H:%M:%S%.f");
                assert_eq!(Ok(read.datetime()), expected, "{text}");
            }
        }
    }
}
