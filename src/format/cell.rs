//! Reads the values of a text file: CSV cells and JSON scalars.

use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;

use crate::data::time::Moment;
use crate::data::{ColumnBuilder, TypeKind, Zone, decimal, digits, parse};
use crate::error::{Error, quoted};

/// Pushes the values in these parts of `text` for as long as they are in their commonest form, and counts them.
#[inline(always)]
pub fn push_common(
    out: &mut ColumnBuilder,
    kind: &TypeKind,
    text: &str,
    cells: impl Iterator<Item = Range<usize>>,
) -> usize {
    let bytes = text.as_bytes();
    match kind {
        TypeKind::Char(_) | TypeKind::VarChar(_) => out.push_texts(cells.map_while(
            #[inline(always)]
            move |cell| text.get(cell),
        )),
        TypeKind::BigInt => out.push_ints(cells.map_while(
            #[inline(always)]
            move |cell| digits::integer(bytes, cell),
        )),
        TypeKind::Int => out.push_ints(cells.map_while(
            #[inline(always)]
            move |cell| digits::integer(bytes, cell).filter(|value| i32::try_from(*value).is_ok()),
        )),
        TypeKind::Double => out.push_floats(cells.map_while(
            #[inline(always)]
            move |cell| parse::double(text.get(cell)?),
        )),
        TypeKind::Decimal(precision, scale) => out.push_decimals(cells.map_while(
            #[inline(always)]
            move |cell| decimal::fit(digits::decimal(bytes, cell, *scale)?, *precision),
        )),
        &TypeKind::Timestamp(precision) => {
            let mut timestamps = digits::Timestamps::default();
            out.push_ints(cells.map_while(
                #[inline(always)]
                move |cell| timestamps.read(bytes.get(cell)?)?.to_ticks(precision),
            ))
        }
        _ => 0,
    }
}

/// Pushes the value that `text` spells, or returns false and pushes nothing. It is stricter than CAST.
#[inline]
pub fn push_cell(out: &mut ColumnBuilder, kind: &TypeKind, text: &str, zone: Zone) -> bool {
    push_common(out, kind, text, std::iter::once(0..text.len())) == 1
        || push_any(out, kind, text.trim_ascii(), zone).is_some()
}

/// The types that are less common, and the spellings that are.
#[inline(never)]
fn push_any(out: &mut ColumnBuilder, kind: &TypeKind, text: &str, zone: Zone) -> Option<()> {
    let pushed = match kind {
        TypeKind::Boolean => parse::boolean(text).map(|value| out.push_bool(value)),
        TypeKind::Float => parse::float(text).map(|value| out.push_float(value)),
        TypeKind::Double => parse::double(text).map(|value| out.push_float(value)),
        TypeKind::Decimal(precision, scale) => parse::decimal(text, *scale)
            .and_then(|value| decimal::fit(value, *precision))
            .map(|value| out.push_decimal(value)),
        TypeKind::Binary(_) | TypeKind::VarBinary(_) => {
            BASE64.decode(text).ok().filter(|_| !text.is_empty()).map(|bytes| out.push_bytes(bytes))
        }
        // A time of day would be lost, unless it is midnight.
        TypeKind::Date => match parse::timestamp(text) {
            Some((day, None)) if day == Moment::from_days(day.days()) => Some(day.days()),
            _ => None,
        }
        .map(|days| out.push_int(days)),
        _ if kind.is_datetime() => parse::datetime(text, kind, zone).map(|value| out.push_int(value)),
        _ if kind.is_integer() => {
            // Tools that hold integers as floats write `12.0`.
            let digits = text
                .split_once('.')
                .filter(|(_, zeros)| zeros.bytes().all(|byte| byte == b'0'))
                .map_or(text, |(whole, _)| whole);
            parse::integer(digits).filter(|value| kind.integer_range().contains(value)).map(|value| out.push_int(value))
        }
        _ => None,
    };
    let spells_null = || ["", "NA", "N/A", "null", r"\N"].iter().any(|null| null.eq_ignore_ascii_case(text));
    pushed.or_else(|| spells_null().then(|| out.push_null()))
}

/// The error for a value that [`push_cell`] did not take.
pub fn bad_cell(column: &str, kind: &TypeKind, text: &str) -> Error {
    let error = Error::invalid(format!("column `{column}` is {kind}, but the value is {}", quoted(text)));
    if kind.is_numeric() && parse::double(text.trim_ascii()).is_some() {
        error.hint("declare the column with a type that holds it")
    } else if kind.is_datetime() && parse::integer(text).is_some() {
        error.hint("for a count since 1970, declare a BIGINT and compute the time from it with TO_TIMESTAMP_LTZ")
    } else if kind.is_datetime() && text.starts_with(|ch: char| ch.is_ascii_digit()) {
        error.hint("times are read as in 2024-01-31 09:30:00; for another layout, declare a STRING and convert it with TO_TIMESTAMP or TO_DATE and a pattern")
    } else {
        error
    }
}
