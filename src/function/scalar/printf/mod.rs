//! PRINTF: Java's format strings.

mod digits;
mod spec;

use std::fmt::Write;

use arrow_array::ArrayRef;

use self::digits::Digits;
use self::spec::{Piece, Spec};
use super::pattern::Patterns;
use super::prelude::*;
use super::text::byte_offset;
use crate::data::text::{self, Style, Writer};
use crate::data::{column, decimal};
use crate::expr::kernel::check_length;

pub static FUNCTIONS: &[ScalarFunction] = &[ScalarFunction {
    names: &["PRINTF"],
    params: &[required("format", Family::Text), any_number("value", Family::Any)],
    returns: Returns::Nullable(TypeKind::STRING),
    summary: "The values written by a format of Java's: `%s`, `%d`, `%x`, `%o`, `%f`, `%e`, `%g`, `%b` and `%c`, with \
        flags, width and precision. NULL if the format is invalid or does not suit the values.",
    example: ("PRINTF('%s has %,d rows, %.1f%% late', 'bids', 12000, 0.25e0)", "bids has 12,000 rows, 0.3% late"),
    prepare: printf,
}];

/// One of the values after the format.
struct Argument<'a> {
    array: &'a ArrayRef,
    mask: usize,
    kind: &'a TypeKind,
    write_text: Writer<'a>,
}

/// Space that is used again for each value.
#[derive(Default)]
struct Scratch {
    bytes: Vec<u8>,
    digits: Digits,
    body: String,
}

fn printf(site: &Site) -> Result<Kernel> {
    let formats = Patterns::new(site, 0, spec::parse)?;
    let (kinds, zone) = ((1..site.args.len()).map(|index| site.kind(index)).collect::<Vec<_>>(), site.zone);
    kernel(move |args| {
        let arguments = args.operands[1..].iter().zip(&kinds).map(|(operand, kind)| {
            let write_text = text::writer(&operand.array, kind, Style::of_results(zone));
            Argument { array: &operand.array, mask: operand.mask(), kind, write_text }
        });
        let (arguments, mut format) = (arguments.collect::<Vec<_>>(), formats.reader(args));
        let mut scratch = Scratch::default();
        args.first(1).map_texts(|row, out| {
            let Some(pieces) = format.at(row)? else { return Ok(false) };
            for piece in pieces {
                match piece {
                    Piece::Text(text) => out.push_str(text),
                    Piece::Percent(spec) => spec.justify(["", "%", ""], false, out),
                    Piece::Value(index, spec) => {
                        let written = arguments.get(*index).and_then(|value| value.write(row, spec, &mut scratch, out));
                        if written.is_none() {
                            return Ok(false);
                        }
                    }
                }
                check_length(out.len())?;
            }
            Ok(true)
        })
    })
}

impl Argument<'_> {
    /// `None` if the conversion does not suit the value.
    fn write(&self, row: usize, spec: &Spec, scratch: &mut Scratch, out: &mut String) -> Option<()> {
        let (row, start) = (row & self.mask, out.len());
        scratch.body.clear();
        if self.array.is_null(row) || matches!(spec.conversion, 's' | 'b' | 'c') {
            self.as_text(row, spec.conversion, scratch)?;
            let shown = spec.precision.map_or(scratch.body.len(), |most| byte_offset(&scratch.body, most as i64));
            spec.justify(["", &scratch.body[..shown], ""], false, out);
        } else if matches!(spec.conversion, 'x' | 'o') {
            self.as_bits(row, spec, &mut scratch.body)?;
            let prefix = if spec.conversion == 'x' { "0x" } else { "0" };
            spec.justify([if spec.has('#') { prefix } else { "" }, &scratch.body, ""], spec.has('0'), out);
        } else {
            self.as_number(row, spec, scratch, out)?;
        }
        if spec.upper_case && out[start..].is_ascii() {
            out[start..].make_ascii_uppercase();
        } else if spec.upper_case {
            let upper = out.split_off(start).to_uppercase();
            out.push_str(&upper);
        }
        Some(())
    }

    fn as_text(&self, row: usize, conversion: char, Scratch { bytes, body, .. }: &mut Scratch) -> Option<()> {
        match conversion {
            _ if self.array.is_null(row) => body.push_str(if conversion == 'b' { "false" } else { "null" }),
            'c' => {
                let code = self.kind.is_integer().then(|| column::ints(self.array)[row])?;
                body.push(char::from_u32(code.try_into().ok()?)?);
            }
            'b' if *self.kind != TypeKind::Boolean => body.push_str("true"),
            _ => {
                bytes.clear();
                (self.write_text)(row, bytes);
                body.push_str(&String::from_utf8_lossy(bytes));
                if *self.kind == TypeKind::Boolean {
                    body.make_ascii_lowercase();
                }
            }
        }
        Some(())
    }

    /// A negative integer is written as the two's complement of its type's width.
    fn as_bits(&self, row: usize, spec: &Spec, body: &mut String) -> Option<()> {
        let value = self.kind.is_integer().then(|| column::ints(self.array)[row])?;
        let bits = value as u64 & (*self.kind.integer_range().end() as u64 * 2 + 1);
        if spec.conversion == 'x' { write!(body, "{bits:x}") } else { write!(body, "{bits:o}") }.ok()
    }

    fn as_number(&self, row: usize, spec: &Spec, scratch: &mut Scratch, out: &mut String) -> Option<()> {
        let Scratch { digits, body, .. } = scratch;
        let float = (self.kind.layout() == Layout::Float).then(|| column::floats(self.array)[row]);
        let exact = match (spec.conversion, self.kind.layout()) {
            ('d', _) if self.kind.is_integer() => Some((column::ints(self.array)[row].into(), 0)),
            ('e' | 'f' | 'g', Layout::Decimal) => Some((column::decimals(self.array)[row], self.kind.scale().into())),
            ('e' | 'f' | 'g', _) => decimal::shortest(float?),
            _ => return None,
        };
        let is_nan = float.is_some_and(f64::is_nan);
        match exact {
            Some((unscaled, scale)) => {
                digits.set(unscaled, scale);
                digits.write(spec, body);
            }
            None => body.push_str(if is_nan { "NaN" } else { "Infinity" }),
        }
        let negative = float.map_or(exact.is_some_and(|(unscaled, _)| unscaled < 0), f64::is_sign_negative);
        let (before, after) = match negative {
            _ if is_nan => ("", ""),
            true if spec.has('(') => ("(", ")"),
            true => ("-", ""),
            false if spec.has('+') => ("+", ""),
            false => (if spec.has(' ') { " " } else { "" }, ""),
        };
        spec.justify([before, body, after], exact.is_some() && spec.has('0'), out);
        Some(())
    }
}
