//! Writes each type's text form, as Flink prints it.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::NullBuffer;
use chrono::Datelike;

use super::time::{MILLIS_PER_DAY, Moment};
use super::{ChangeBatch, Column, TypeKind, Zone, bitmap, column};

/// Appends the UTF-8 text of the value in a row, which must not be NULL.
pub type Writer<'a> = Box<dyn Fn(usize, &mut Vec<u8>) + 'a>;

/// One of the ways in which Flink writes values. Each differs from that of results in a few types.
#[derive(Clone, Copy)]
pub struct Style {
    pub zone: Zone,
    /// NULL inside an array, a map or a row.
    pub null: &'static str,
    /// What comes before and after the fields of a row.
    pub row: [&'static str; 2],
    /// The writer for a type that this style writes in its own way.
    pub special: for<'a> fn(&'a ArrayRef, &TypeKind) -> Option<Writer<'a>>,
}

impl Style {
    pub fn of_results(zone: Zone) -> Style {
        Style { zone, null: "NULL", row: ["(", ")"], special: |_, _| None }
    }
}

/// A writer of one of a column's plain values.
pub fn each<'a, T: Copy>(values: &'a [T], write: impl Fn(T, &mut Vec<u8>) + 'a) -> Writer<'a> {
    Box::new(move |row, out| write(values[row], out))
}

pub fn each_bytes<'a>(array: &'a ArrayRef, write: impl Fn(&[u8], &mut Vec<u8>) + 'a) -> Writer<'a> {
    let values = array.as_binary_view();
    Box::new(move |row, out| write(values.value(row), out))
}

pub fn booleans<'a>(array: &'a ArrayRef, [no, yes]: [&'static str; 2]) -> Writer<'a> {
    let values = array.as_boolean();
    Box::new(move |row, out| out.extend(if values.value(row) { yes } else { no }.as_bytes()))
}

/// A writer that also takes NULL.
pub fn or_null<'a>(array: &'a ArrayRef, null: &'a str, write: Writer<'a>) -> Writer<'a> {
    match array.nulls() {
        Some(nulls) => {
            Box::new(move |row, out| if nulls.is_null(row) { out.extend(null.as_bytes()) } else { write(row, out) })
        }
        None => write,
    }
}

pub fn writer<'a>(array: &'a ArrayRef, kind: &TypeKind, style: Style) -> Writer<'a> {
    if let Some(special) = (style.special)(array, kind) {
        return special;
    }
    let nested = |array: &'a ArrayRef, kind: &TypeKind| or_null(array, style.null, writer(array, kind, style));
    use TypeKind::*;
    match *kind {
        Null | Boolean => booleans(array, ["FALSE", "TRUE"]),
        TinyInt | SmallInt | Int | BigInt => each(column::ints(array), write_integer),
        Float => each(column::floats(array), |value, out| write_float(value as f32, out)),
        Double => each(column::floats(array), write_float),
        Decimal(_, scale) => each(column::decimals(array), move |value, out| write_decimal(value, scale, out)),
        Char(_) | VarChar(_) => {
            let values = array.as_string_view();
            Box::new(|row, out| out.extend_from_slice(values.value(row).as_bytes()))
        }
        Binary(_) | VarBinary(_) => each_bytes(array, |bytes, out| {
            out.extend(b"x'");
            out.extend(hex_digits(bytes));
            out.push(b'\'');
        }),
        Variant => each_bytes(array, |json, out| out.extend_from_slice(json)),
        Bitmap => each_bytes(array, bitmap::write),
        Date => each(column::ints(array), |days, out| write_date(Moment::from_days(days), out)),
        Time(digits) => each(column::ints(array), move |millis, out| {
            // Unlike a timestamp's, the fraction ends at its last digit that is not zero, or at its first.
            let needed = 1 + u8::from(millis % 100 != 0) + u8::from(millis % 10 != 0);
            write_clock(Moment::from_millis(millis), digits.min(needed), out);
        }),
        Timestamp(digits) => {
            each(column::ints(array), move |ticks, out| write_timestamp(Moment::from_ticks(ticks, digits), digits, out))
        }
        TimestampLtz(digits) => each(column::ints(array), move |ticks, out| {
            write_timestamp(style.zone.wall_clock(Moment::from_ticks(ticks, digits)), digits, out);
        }),
        IntervalMonths => each(column::ints(array), |months, out| {
            out.extend(format!("{}{}-{:02}", sign(months), months.abs() / 12, months.abs() % 12).as_bytes());
        }),
        IntervalMillis => each(column::ints(array), |millis, out| {
            out.extend(format!("{}{} ", sign(millis), (millis / MILLIS_PER_DAY).abs()).as_bytes());
            write_clock(Moment::from_millis((millis % MILLIS_PER_DAY).abs()), 3, out);
        }),
        Array(ref element) => {
            let list = array.as_list::<i32>();
            let item = nested(list.values(), &element.kind);
            Box::new(move |row, out| write_joined(["[", ", ", "]"], column::items(list, row), &item, out))
        }
        Map(..) | Multiset(_) => {
            let (list, entry) = (array.as_list::<i32>(), kind.element().kind);
            let [key, value] =
                [0, 1].map(|part| nested(list.values().as_struct().column(part), &entry.fields()[part].ty.kind));
            let entry = move |item, out: &mut Vec<u8>| {
                key(item, out);
                out.push(b'=');
                value(item, out);
            };
            Box::new(move |row, out| write_joined(["{", ", ", "}"], column::items(list, row), &entry, out))
        }
        Row(ref fields) | Structured(_, ref fields) => {
            let label = |field: &Column| if let Row(_) = kind { String::new() } else { format!("{}=", field.name) };
            let columns = array.as_struct().columns().iter().zip(fields.iter());
            let fields: Vec<_> =
                columns.map(|(column, field)| (label(field), nested(column, &field.ty.kind))).collect();
            Box::new(move |row, out| {
                let write = |(label, value): &(String, Writer), out: &mut Vec<u8>| {
                    out.extend_from_slice(label.as_bytes());
                    value(row, out);
                };
                write_joined([style.row[0], ", ", style.row[1]], &fields, write, out)
            })
        }
    }
}

/// Writes the values of a batch as results show them.
pub struct CellWriter<'a>(Vec<(Option<&'a NullBuffer>, Writer<'a>)>);

impl<'a> CellWriter<'a> {
    /// `columns` describes the batch, and instants are shown in `zone`.
    pub fn new(batch: &'a ChangeBatch, columns: &[Column], zone: Zone) -> Self {
        let columns = batch.columns.iter().zip(columns);
        CellWriter(
            columns
                .map(|(array, column)| (array.nulls(), writer(array, &column.ty.kind, Style::of_results(zone))))
                .collect(),
        )
    }

    /// Appends a value as UTF-8, or returns false for NULL.
    #[inline]
    pub fn write(&self, row: usize, column: usize, out: &mut Vec<u8>) -> bool {
        let (nulls, write) = &self.0[column];
        nulls.is_none_or(|nulls| nulls.is_valid(row)).then(|| write(row, out)).is_some()
    }
}

pub fn write_joined<T>(
    [open, separator, close]: [&str; 3],
    items: impl IntoIterator<Item = T>,
    write: impl Fn(T, &mut Vec<u8>),
    out: &mut Vec<u8>,
) {
    out.extend_from_slice(open.as_bytes());
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.extend_from_slice(separator.as_bytes());
        }
        write(item, out);
    }
    out.extend_from_slice(close.as_bytes());
}

/// Spells out the control characters in the UTF-8 text from `start` on, so that none can act on a terminal.
pub fn escape_controls(out: &mut Vec<u8>, start: usize) {
    // 0xC2 leads the C1 controls, and 0xE2 the marks that reorder or break a line.
    if !out[start..].iter().fold(false, |any, byte| any | (*byte < b' ') | matches!(byte, 0x7F | 0xC2 | 0xE2)) {
        return;
    }
    for ch in String::from_utf8_lossy(&out.split_off(start)).chars() {
        if ch.is_control() || matches!(ch, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}') {
            out.extend(ch.escape_default().map(|ascii| ascii as u8));
        } else {
            out.extend(ch.encode_utf8(&mut [0; 4]).as_bytes());
        }
    }
}

/// Two lower-case digits a byte.
pub fn hex_digits(bytes: &[u8]) -> impl Iterator<Item = u8> {
    bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]).map(|nibble| b"0123456789abcdef"[usize::from(nibble)])
}

fn sign(value: i64) -> char {
    if value < 0 { '-' } else { '+' }
}

pub fn write_integer(value: i64, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

pub fn write_decimal(value: i128, scale: u8, out: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    let digits = match u64::try_from(value.unsigned_abs()) {
        Ok(small) => buffer.format(small),
        Err(_) => buffer.format(value.unsigned_abs()),
    };
    if value < 0 {
        out.push(b'-');
    }
    write_scaled(digits.as_bytes(), scale.into(), out);
}

/// Writes digits so that `scale` places follow the point.
#[inline]
pub(super) fn write_scaled(digits: &[u8], scale: usize, out: &mut Vec<u8>) {
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale));
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    if scale > 0 {
        out.push(b'.');
        out.resize(out.len() + scale - fraction.len(), b'0');
        out.extend_from_slice(fraction);
    }
}

/// Java's form: the shortest digits, plain from 0.001 up to ten million and scientific elsewhere.
pub fn write_float<F: ryu::Float + Into<f64>>(value: F, out: &mut Vec<u8>) {
    let mut buffer = ryu::Buffer::new();
    let (shortest, size) = (buffer.format(value), value.into().abs());
    if size == 0.0 || (1e-3..1e7).contains(&size) || size.is_nan() {
        return out.extend_from_slice(shortest.as_bytes());
    }
    let unsigned = shortest.strip_prefix('-').inspect(|_| out.push(b'-')).unwrap_or(shortest);
    if size.is_infinite() {
        return out.extend(b"Infinity");
    }
    let (mantissa, exponent) = unsigned.split_once('e').unwrap_or((unsigned, "0"));
    let point = mantissa.find('.').unwrap_or(mantissa.len());
    let significant = mantissa.trim_start_matches(['0', '.']);
    let first = mantissa.len() - significant.len();
    let shift = point as i64 - first as i64 - i64::from(first < point);
    let mut digits = significant.trim_end_matches(['0', '.']).bytes().filter(|byte| *byte != b'.');
    out.extend(digits.next());
    out.extend([b'.', digits.next().unwrap_or(b'0')]);
    out.extend(digits);
    out.push(b'E');
    write_integer(exponent.parse().unwrap_or(0) + shift, out);
}

#[inline]
fn pair(value: u32) -> [u8; 2] {
    [b'0' + (value / 10 % 10) as u8, b'0' + (value % 10) as u8]
}

pub fn write_date(moment: Moment, out: &mut Vec<u8>) {
    let date = moment.date();
    let year = date.year().unsigned_abs();
    if year > 9999 {
        write_integer((year / 10_000).into(), out);
    }
    let ([a, b], [c, d], [e, f], [g, h]) = (pair(year / 100), pair(year % 100), pair(date.month()), pair(date.day()));
    out.extend_from_slice(&[a, b, c, d, b'-', e, f, b'-', g, h]);
}

pub fn write_clock(moment: Moment, fraction_digits: u8, out: &mut Vec<u8>) {
    let second = moment.second_of_day() as u32;
    let ([a, b], [c, d], [e, f]) = (pair(second / 3600), pair(second / 60 % 60), pair(second % 60));
    out.extend_from_slice(&[a, b, b':', c, d, b':', e, f]);
    if fraction_digits > 0 {
        // A leading 1 keeps the zeros, and its place takes the point.
        let mut buffer = itoa::Buffer::new();
        out.push(b'.');
        out.extend_from_slice(&buffer.format(1_000_000_000 + moment.nanos).as_bytes()[1..=fraction_digits.into()]);
    }
}

pub fn write_timestamp(moment: Moment, fraction_digits: u8, out: &mut Vec<u8>) {
    write_date(moment, out);
    out.push(b' ');
    write_clock(moment, fraction_digits, out);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::{Real, Value};

    fn display(value: &Value, kind: &TypeKind, zone: Zone) -> String {
        let mut out = Vec::new();
        writer(&value.repeat(kind, 1), kind, Style::of_results(zone))(0, &mut out);
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn doubles_print_as_in_java() {
        let cases = [(1e7, "1.0E7"), (-1.25e-4, "-1.25E-4"), (1e-3, "0.001"), (1.2345e21, "1.2345E21"), (-0.0, "-0.0")];
        for (value, text) in cases.into_iter().chain([(f64::NEG_INFINITY, "-Infinity"), (10_203_040.5, "1.02030405E7")])
        {
            assert_eq!(display(&Value::Float(Real(value)), &TypeKind::Double, Zone::UTC), text);
        }
    }

    #[test]
    fn decimals_keep_their_scale() {
        for (value, scale, text) in [(-5, 3, "-0.005"), (10_000, 2, "100.00"), (0, 0, "0"), (0, 1, "0.0")] {
            assert_eq!(display(&Value::Decimal(value), &TypeKind::Decimal(9, scale), Zone::UTC), text);
        }
    }
}
