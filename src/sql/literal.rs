//! The values and types of literals.

use sqlparser::ast::{self as parsed, DateTimeField};

use super::dialect::LOCAL_TIMESTAMP;
use crate::data::decimal::MAX_PRECISION;
use crate::data::time::{self, MILLIS_PER_DAY};
use crate::data::{Real, TypeKind, Value, parse};
use crate::error::{Error, Result, quoted};

pub type Literal = (Value, TypeKind);

pub fn plain(value: &parsed::Value) -> Result<Literal> {
    match value {
        parsed::Value::Null => Ok((Value::Null, TypeKind::Null)),
        parsed::Value::Boolean(value) => Ok((Value::Bool(*value), TypeKind::Boolean)),
        parsed::Value::Number(digits, false) => number(digits),
        parsed::Value::SingleQuotedString(text) => Ok(string(text)),
        parsed::Value::HexStringLiteral(digits) => {
            let digits: Option<Vec<u32>> = digits.chars().map(|digit| digit.to_digit(16)).collect();
            let digits = digits.filter(|digits| digits.len() % 2 == 0);
            let digits = digits.ok_or_else(|| Error::invalid("a binary literal has two hexadecimal digits a byte"))?;
            let bytes: Vec<u8> = digits.chunks(2).map(|pair| (pair[0] << 4 | pair[1]) as u8).collect();
            let kind = TypeKind::Binary(bytes.len() as u32);
            Ok((Value::Bytes(bytes), kind))
        }
        _ => Err(Error::unsupported("this form of literal")),
    }
}

pub fn string(text: &str) -> Literal {
    (text.into(), TypeKind::Char(text.chars().count() as u32))
}

pub fn number(text: &str) -> Result<Literal> {
    if text.contains(['e', 'E']) {
        let value = parse::double(text).filter(|value| value.is_finite());
        let value = value.ok_or_else(|| Error::invalid("the number is outside the range of DOUBLE"))?;
        return Ok((Value::Float(Real(value)), TypeKind::Double));
    }
    if let Some(value) = parse::integer(text.strip_suffix('.').unwrap_or(text)) {
        return Ok((Value::Int(value), if i32::try_from(value).is_ok() { TypeKind::Int } else { TypeKind::BigInt }));
    }
    let digits = text.trim_start_matches('-');
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    // A zero before the point counts as a digit, as in Flink, unless that is the one too many.
    let whole = whole.trim_start_matches('0').len().max(usize::from(!whole.is_empty() && fraction.len() < 38));
    let precision = u8::try_from(whole + fraction.len()).ok().filter(|precision| *precision <= MAX_PRECISION);
    let scale = fraction.len() as u8;
    let literal = precision
        .and_then(|digits| Some((Value::Decimal(parse::decimal(text, scale)?), TypeKind::Decimal(digits, scale))));
    literal.ok_or_else(|| {
        Error::invalid("the number has more than 38 digits").hint("write it with an exponent to make it a DOUBLE")
    })
}

/// `DATE '..'`, `TIME '..'` or `TIMESTAMP '..'`. The digits of the fraction give the precision.
pub fn temporal(keyword: &str, text: &str) -> Result<Literal> {
    let precision = text.rsplit_once(':').and_then(|(_, last)| last.split_once('.'));
    let precision =
        precision.map_or(0, |(_, fraction)| fraction.bytes().take_while(u8::is_ascii_digit).count().min(9)) as u8;
    let plain = parse::timestamp(text).filter(|(_, offset)| offset.is_none()).map(|(moment, _)| moment);
    let (kind, moment, example) = match keyword.to_uppercase().as_str() {
        "DATE" => (TypeKind::Date, plain.filter(|_| !text.contains(':')), "DATE '2024-01-31'"),
        "TIME" => (TypeKind::Time(precision), parse::time(text).map(time::Moment::from_millis), "TIME '09:30:00'"),
        // As in Flink, this one is read in UTC, whatever the local time zone.
        LOCAL_TIMESTAMP => {
            (TypeKind::TimestampLtz(precision), plain, "TIMESTAMP WITH LOCAL TIME ZONE '2024-01-31 09:30:00'")
        }
        _ => (TypeKind::Timestamp(precision), plain, "TIMESTAMP '2024-01-31 09:30:00'"),
    };
    let invalid = || {
        Error::invalid(format!("{} is not a valid {keyword}", quoted(text))).hint(format!("write it as in {example}"))
    };
    let stored = moment.ok_or_else(invalid)?.to_stored(&kind).ok_or_else(|| time::out_of_range(&kind))?;
    Ok((Value::Int(stored), kind))
}

/// An interval's unit: its type, and how many months or milliseconds it has.
fn unit(field: &DateTimeField) -> Result<(TypeKind, i64)> {
    use DateTimeField::*;
    Ok(match field {
        Year | Years => (TypeKind::IntervalMonths, 12),
        Quarter => (TypeKind::IntervalMonths, 3),
        Month | Months => (TypeKind::IntervalMonths, 1),
        Week(None) | Weeks => (TypeKind::IntervalMillis, 7 * MILLIS_PER_DAY),
        Day | Days => (TypeKind::IntervalMillis, MILLIS_PER_DAY),
        Hour | Hours => (TypeKind::IntervalMillis, 3_600_000),
        Minute | Minutes => (TypeKind::IntervalMillis, 60_000),
        Second | Seconds => (TypeKind::IntervalMillis, 1_000),
        Millisecond | Milliseconds => (TypeKind::IntervalMillis, 1),
        _ => return Err(Error::invalid(format!("{field} is not a unit of an interval"))),
    })
}

/// The type of an interval that runs from one unit down to another.
pub fn interval_kind(first: &DateTimeField, last: &DateTimeField) -> Result<TypeKind> {
    match (unit(first)?, unit(last)?) {
        ((kind, largest), (last_kind, smallest)) if kind == last_kind && largest >= smallest => Ok(kind),
        _ => Err(Error::invalid(format!("an interval cannot run from {first} to {last}"))
            .hint("write YEAR TO MONTH, or a range within DAY TO SECOND")),
    }
}

/// `INTERVAL '90' MINUTE`, or a compound such as `INTERVAL '1 02:30' DAY TO MINUTE`.
pub fn interval(text: &str, first: &DateTimeField, last: &DateTimeField) -> Result<Literal> {
    let (kind, (_, largest), (_, smallest)) = (interval_kind(first, last)?, unit(first)?, unit(last)?);
    let ladder: &[i64] = if kind == TypeKind::IntervalMonths { &[1] } else { &[3_600_000, 60_000, 1_000] };
    let smaller = ladder.iter().copied().filter(|unit| (smallest..largest).contains(unit));
    let units: Vec<i64> = [largest].into_iter().chain(smaller).collect();
    let trimmed = text.trim();
    let parts: Vec<&str> = trimmed.strip_prefix(['+', '-']).unwrap_or(trimmed).split([' ', ':', '-']).collect();
    let amount = |(index, (part, unit)): (usize, (&&str, &i64))| {
        let amount = match unit {
            1_000 => i64::try_from(parse::decimal(part, 3)?).ok()?,
            _ => parse::integer(part)?.checked_mul(*unit)?,
        };
        (index == 0 || amount < units[index - 1]).then_some(amount)
    };
    let total = parts.iter().zip(&units).enumerate().try_fold(0_i64, |total, part| total.checked_add(amount(part)?));
    let well_formed = units.last() == Some(&smallest) && parts.len() == units.len();
    match total.filter(|total| well_formed && kind.integer_range().contains(total)) {
        Some(total) => Ok((Value::Int(if trimmed.starts_with('-') { -total } else { total }), kind)),
        None => Err(Error::invalid(format!("{} is not a valid interval of this unit", quoted(text)))
            .hint("write it as in INTERVAL '90' MINUTE, INTERVAL '0.5' SECOND or INTERVAL '1:30' HOUR TO MINUTE")),
    }
}
