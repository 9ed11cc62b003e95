//! Exact arithmetic on unscaled decimals. Rounding is half away from zero, as in Flink.

use arrow_buffer::i256;
use smallvec::SmallVec;

pub const MAX_PRECISION: u8 = 38;

const POWERS: [i128; MAX_PRECISION as usize + 1] = {
    let mut powers = [1; MAX_PRECISION as usize + 1];
    let mut index = 1;
    while index < powers.len() {
        powers[index] = powers[index - 1] * 10;
        index += 1;
    }
    powers
};

/// Ten to the power of at most 38.
#[inline]
pub fn pow10(exponent: u8) -> i128 {
    POWERS[usize::from(exponent)]
}

/// The value, if it has at most `precision` digits.
#[inline(always)]
pub fn fit(value: i128, precision: u8) -> Option<i128> {
    (value.unsigned_abs() < pow10(precision).unsigned_abs()).then_some(value)
}

/// A product that avoids the slow overflow check when both sides are small.
#[inline(always)]
fn times(a: i128, b: i128) -> Option<i128> {
    match (i64::try_from(a), i64::try_from(b)) {
        (Ok(a), Ok(b)) => Some(i128::from(a) * i128::from(b)),
        _ => {
            std::hint::cold_path();
            a.checked_mul(b)
        }
    }
}

fn divide_rounding(dividend: i128, divisor: i128) -> i128 {
    let (size, by) = (dividend.unsigned_abs(), divisor.unsigned_abs());
    let rounded = match (u64::try_from(size + by / 2), u64::try_from(by)) {
        (Ok(size), Ok(by)) => i128::from(size / by),
        _ => ((size + by / 2) / by) as i128,
    };
    if (dividend < 0) == (divisor < 0) { rounded } else { -rounded }
}

pub fn wide_divide_rounding(dividend: i256, divisor: i256) -> Option<i128> {
    let (size, by) = (dividend.checked_abs()?, divisor.checked_abs()?);
    let rounded = size.checked_add(by >> 1u8)?.checked_div(by)?.to_i128()?;
    Some(if dividend.is_negative() == divisor.is_negative() { rounded } else { -rounded })
}

fn wide_pow10(exponent: u8) -> Option<i256> {
    i256::from_i128(10).checked_pow(exponent.into())
}

#[cold]
fn widen(value: i128, from: u8, to: u8) -> Option<i256> {
    i256::from_i128(value).checked_mul(wide_pow10(to - from)?)
}

#[cold]
fn wide_rescale(value: i256, from: u8, to: u8) -> Option<i128> {
    wide_divide_rounding(value, wide_pow10(from - to)?)
}

#[inline(always)]
pub fn rescale(value: i128, from: u8, to: u8) -> Option<i128> {
    if to == from {
        Some(value)
    } else if to > from {
        times(value, pow10(to - from))
    } else {
        Some(divide_rounding(value, pow10(from - to)))
    }
}

/// An unscaled value with its scale.
pub type Scaled = (i128, u8);

#[inline(always)]
pub fn add((a, a_scale): Scaled, (b, b_scale): Scaled, scale: u8) -> Option<i128> {
    let exact = a_scale.max(b_scale);
    let narrow = || rescale(rescale(a, a_scale, exact)?.checked_add(rescale(b, b_scale, exact)?)?, exact, scale);
    narrow().or_else(|| wide_rescale(widen(a, a_scale, exact)?.checked_add(widen(b, b_scale, exact)?)?, exact, scale))
}

/// `scale` is at most the sum of the two scales.
#[inline(always)]
pub fn multiply((a, a_scale): Scaled, (b, b_scale): Scaled, scale: u8) -> Option<i128> {
    match times(a, b) {
        Some(product) if a_scale + b_scale == scale => Some(product),
        Some(product) if a_scale + b_scale <= MAX_PRECISION => rescale(product, a_scale + b_scale, scale),
        _ => wide_rescale(i256::from_i128(a).checked_mul(i256::from_i128(b))?, a_scale + b_scale, scale),
    }
}

/// The divisor must not be zero.
pub fn divide((a, a_scale): Scaled, (b, b_scale): Scaled, scale: u8) -> Option<i128> {
    // The quotient of the unscaled values has the scale of the dividend less that of the divisor.
    let (up, down) = ((scale + b_scale).saturating_sub(a_scale), a_scale.saturating_sub(scale + b_scale));
    let narrow = || Some(divide_rounding(times(a, *POWERS.get(usize::from(up))?)?, times(b, pow10(down))?));
    narrow().or_else(|| wide_divide_rounding(widen(a, 0, up)?, widen(b, 0, down)?))
}

/// The remainder, at the larger of the two scales. The divisor must not be zero.
pub fn remainder((a, a_scale): Scaled, (b, b_scale): Scaled) -> Option<i128> {
    let exact = a_scale.max(b_scale);
    let narrow = || rescale(a, a_scale, exact)?.checked_rem(rescale(b, b_scale, exact)?);
    narrow().or_else(|| widen(a, a_scale, exact)?.checked_rem(widen(b, b_scale, exact)?)?.to_i128())
}

#[inline(always)]
pub fn compare((a, a_scale): Scaled, (b, b_scale): Scaled) -> std::cmp::Ordering {
    let exact = a_scale.max(b_scale);
    match (rescale(a, a_scale, exact), rescale(b, b_scale, exact)) {
        (Some(a), Some(b)) => a.cmp(&b),
        _ => widen(a, a_scale, exact).cmp(&widen(b, b_scale, exact)),
    }
}

/// The nearest double.
pub fn to_float(value: i128, scale: u8) -> f64 {
    nearest_float(value, scale.into())
}

/// Like `to_float`, for any scale, even a negative one.
pub fn nearest_float(value: i128, scale: i64) -> f64 {
    // Both sides of this division are exact, so its one rounding is the right one.
    if value.unsigned_abs() < 1 << 53 && (0..=22).contains(&scale) {
        return value as i64 as f64 / pow10(scale as u8) as f64;
    }
    let mut text = SmallVec::<u8, 64>::from(itoa::Buffer::new().format(value).as_bytes());
    text.push(b'e');
    text.extend(itoa::Buffer::new().format(-scale).as_bytes());
    fast_float2::parse(text).unwrap_or(f64::NAN)
}

/// The decimal that a finite double prints as: its unscaled value and its scale.
pub fn shortest(value: f64) -> Option<(i128, i64)> {
    let mut buffer = ryu::Buffer::new();
    let text = value.is_finite().then(|| buffer.format_finite(value))?;
    let (mantissa, exponent) = text.split_once('e').unwrap_or((text, "0"));
    let places = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len() as u8);
    Some((super::parse::decimal(mantissa, places)?, i64::from(places) - super::parse::integer(exponent)?))
}

/// The decimal that a double prints as, rounded to `scale`.
pub fn from_float(value: f64, scale: u8) -> Option<i128> {
    value.is_finite().then(|| super::parse::decimal(ryu::Buffer::new().format_finite(value), scale)).flatten()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounds_half_away_from_zero() {
        assert_eq!(rescale(-255, 2, 1), Some(-26));
        assert_eq!(rescale(244, 2, 1), Some(24));
        assert_eq!(divide((-2, 0), (3, 0), 3), Some(-667));
        assert_eq!(divide((1, 0), (3, 0), 0), Some(0));
    }

    #[test]
    fn intermediate_results_may_pass_128_bits() {
        let big = (15 * pow10(35), 18);
        assert_eq!(multiply(big, (2 * pow10(18), 18), 6), Some(3 * pow10(24)));
        assert_eq!(divide(big, (3 * pow10(18), 18), 6), Some(5 * pow10(23)));
        assert!(compare((pow10(37), 0), (1, 30)).is_gt());
    }
}
