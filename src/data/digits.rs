//! Reads the commonest forms of integers and timestamps eight bytes at a time, so that the length of a value
//! costs no mispredicted branch. Whatever these decline is left to [`parse`](super::parse).

use chrono::NaiveDate;

use super::time::{Moment, SECONDS_PER_DAY, days_of};

const ZEROS: u64 = u64::from_le_bytes(*b"00000000");
const HIGH_BITS: u64 = 0x8080_8080_8080_8080;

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

/// From one to eight digits.
#[inline(always)]
fn short_number(text: &[u8]) -> Option<i64> {
    let missing = 8 * (8 - text.len());
    let digits = fit(load(text) << missing | (ZEROS & !(u64::MAX << missing)), b"00000000")?;
    let fours = (pairs(digits) & 0x00FF_00FF_00FF_00FF).wrapping_mul(100 << 16 | 1) >> 16;
    Some(((fours & 0x0000_FFFF_0000_FFFF).wrapping_mul(10_000 << 32 | 1) >> 32) as i64)
}

/// From one to sixteen digits, with no sign.
#[inline(always)]
pub fn unsigned(text: &[u8]) -> Option<i64> {
    match text.len() {
        1..=8 => short_number(text),
        length @ 9..=16 => Some(short_number(&text[..length - 8])? * 100_000_000 + short_number(&text[length - 8..])?),
        _ => None,
    }
}

/// `2024-01-31 09:30:00`, with a space or a `T`, and with up to eight digits of fraction.
#[inline(always)]
pub fn iso_timestamp(text: &[u8]) -> Option<Moment> {
    let (head, rest) = text.split_first_chunk::<19>()?;
    let date = pairs(fit(load(&head[..8]), b"0000-00-")?).to_le_bytes().map(u32::from);
    let clock = pairs(fit(load(&head[11..]), b"00:00:00")?).to_le_bytes().map(u32::from);
    let day = pairs(fit(load(&head[2..10]), b"00-00-00")?).to_le_bytes()[6];
    let nanos = match rest {
        [] => 0,
        [b'.', fraction @ ..] if (1..=8).contains(&fraction.len()) => {
            short_number(fraction)?
                * [100_000_000, 10_000_000, 1_000_000, 100_000, 10_000, 1_000, 100, 10][fraction.len() - 1]
        }
        _ => return None,
    };
    let days = days_of(NaiveDate::from_ymd_opt((date[0] * 100 + date[2]) as i32, date[5], day.into())?);
    let seconds = days * SECONDS_PER_DAY + i64::from(clock[0] * 3600 + clock[3] * 60 + clock[6]);
    let is_valid = matches!(head[10], b' ' | b'T') && clock[0] < 24 && clock[3] < 60 && clock[6] < 60;
    is_valid.then_some(Moment { seconds, nanos: nanos as u32 })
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
            assert_eq!(unsigned(text.as_bytes()), text.parse::<u64>().ok().map(|value| value as i64), "{text}");
        }
    }

    #[test]
    fn timestamps_agree_with_chrono() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..20_000 {
            let moment = Moment::from_ticks(random.i64(-60_000_000_000_000_000..250_000_000_000_000_000), 6);
            let text = moment.datetime().format("%Y-%m-%d %H:%M:%S%.6f").to_string();
            assert_eq!(iso_timestamp(text.as_bytes()), Some(moment), "{text}");
            let text = with_typos(text.into(), &mut random);
            if let Some(read) = iso_timestamp(text.as_bytes()) {
                let expected = chrono::NaiveDateTime::parse_from_str(&text.replace('T', " "), "%Y-%m-%d %H:%M:%S%.f");
                assert_eq!(Ok(read.datetime()), expected, "{text}");
            }
        }
    }
}
