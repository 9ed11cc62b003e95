//! CAST and TRY_CAST: which conversions exist, and their kernels.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, new_null_array};
use arrow_buffer::{BooleanBuffer, NullBuffer};

use super::Expr;
use super::kernel::{Args, Kernel, Operand, Output, check_length, kernel, overflow};
use crate::data::text::{self, Style, Writer};
use crate::data::time::{self, Moment};
use crate::data::{Layout, SqlType, TypeKind, Zone, column, decimal, parse};
use crate::error::{Error, Result, Span, quoted};

impl Expr {
    /// Converts to `to`, failing the query on a value that cannot be converted.
    pub fn cast(self, to: &TypeKind, zone: Zone, span: &Span) -> Result<Expr> {
        if self.ty.kind == *to {
            return Ok(self);
        }
        let ty = to.clone().nullable_if(self.ty.nullable);
        self.convert("CAST", ty, Cast { zone, or_null: false }, span)
    }

    /// Converts to `to`, with NULL for a value that cannot be converted.
    pub fn try_cast(self, to: &TypeKind, zone: Zone, span: &Span) -> Result<Expr> {
        self.convert("TRY_CAST", to.clone().nullable(), Cast { zone, or_null: true }, span)
    }

    fn convert(self, name: &str, ty: SqlType, cast: Cast, span: &Span) -> Result<Expr> {
        let kernel = cast.prepare(&self.ty.kind, &ty.kind).map_err(|error| error.at(span))?;
        Expr::call(name, vec![self], ty, kernel, span)
    }
}

/// Whether INSERT converts `from` to `to` without being asked.
pub fn can_assign(from: &TypeKind, to: &TypeKind) -> bool {
    use TypeKind::*;
    match (from, to) {
        (Array(_), Array(_)) | (Map(..), Map(..)) | (Multiset(_), Multiset(_)) => {
            can_assign(&from.element().kind, &to.element().kind)
        }
        (Row(from) | Structured(_, from), Row(to) | Structured(_, to)) => {
            from.len() == to.len()
                && from.iter().zip(to.iter()).all(|(from, to)| can_assign(&from.ty.kind, &to.ty.kind))
        }
        (Timestamp(_) | TimestampLtz(_), Date) | (Double, Float) => false,
        _ if to.is_integer() => *from == Null || (from.is_integer() && from.digits() <= to.digits()),
        _ => from.common(to).is_some(),
    }
}

#[derive(Clone, Copy)]
struct Cast {
    zone: Zone,
    or_null: bool,
}

impl Cast {
    fn prepare(self, from: &TypeKind, to: &TypeKind) -> Result<Kernel> {
        use TypeKind::*;
        let (from, to) = (from.clone(), to.clone());
        let widens = match (&from, &to) {
            (Char(short) | VarChar(short), VarChar(long)) | (Binary(short) | VarBinary(short), VarBinary(long)) => {
                short <= long
            }
            (Decimal(narrow, old), Decimal(wide, new)) => narrow <= wide && old == new,
            _ => from == to || (from.is_integer() && to.is_integer() && from.digits() <= to.digits()),
        };
        let is_number = |kind: &TypeKind| kind.is_numeric() || *kind == Boolean;
        match (&from, &to) {
            _ if widens => kernel(|args| args.column(0)),
            (Null, _) => kernel(move |args| Ok(new_null_array(&to.arrow(), args.rows))),
            (Variant, _) => Err(no_cast(&from, &to)),
            (_, Char(_) | VarChar(_)) => kernel(move |args| self.to_text(args, &from, &to)),
            (Char(_) | VarChar(_) | Binary(_) | VarBinary(_), Binary(_) | VarBinary(_)) => {
                kernel(move |args| to_bytes(args, &from, &to))
            }
            (Char(_) | VarChar(_), _) if is_number(&to) || to.is_datetime() => {
                kernel(move |args| self.parse(args, &to))
            }
            _ if is_number(&from) && is_number(&to) => kernel(move |args| self.number(args, &from, &to)),
            // As in Flink, the number counts months or milliseconds, whatever unit the type was written with.
            _ if from.is_integer() && to.is_interval() => kernel(move |args| self.number(args, &from, &to)),
            (Date, Time(_)) | (Time(_), Date) => Err(no_cast(&from, &to)),
            _ if from.is_datetime() && to.is_datetime() => kernel(move |args| self.datetime(args, &from, &to)),
            (Array(_), Array(_)) | (Map(..), Map(..)) | (Multiset(_), Multiset(_)) => self.list(&from, &to),
            (Row(old) | Structured(_, old), Row(new) | Structured(_, new)) if old.len() == new.len() => {
                self.row(&from, &to)
            }
            _ => Err(no_cast(&from, &to)),
        }
    }

    /// Applies a conversion that gives `None` for a value it cannot convert.
    #[inline]
    fn each<T: Output>(
        self,
        args: &Args,
        convert: impl Fn(usize) -> Option<T>,
        failure: impl Fn(usize) -> Error,
    ) -> Result<ArrayRef> {
        args.map_or_null(
            #[inline(always)]
            |row| match convert(row) {
                None if !self.or_null => Err(failure(row)),
                value => Ok(value),
            },
        )
    }

    fn to_text(self, args: &Args, from: &TypeKind, to: &TypeKind) -> Result<ArrayRef> {
        let input = args.column(0)?;
        let style = Style { special: bytes_as_text, ..Style::of_results(self.zone) };
        let (write, mut bytes) = (text::writer(&input, from, style), Vec::new());
        let length = to.length() as usize;
        args.map_texts(|row, out| {
            bytes.clear();
            write(row, &mut bytes);
            out.push_str(std::str::from_utf8(&bytes).map_err(Error::internal)?);
            if out.len() > length {
                out.truncate(out.char_indices().nth(length).map_or(out.len(), |(end, _)| end));
            }
            if let TypeKind::Char(_) = to {
                check_length(length)?;
                out.extend(std::iter::repeat_n(' ', length - out.chars().count()));
            }
            Ok(true)
        })
    }

    fn parse(self, args: &Args, to: &TypeKind) -> Result<ArrayRef> {
        let texts = args.texts(0);
        let text = |row| texts(row).trim_ascii();
        let failure = |row| {
            Error::invalid(format!("cannot cast {} to {to}", quoted(texts(row))))
                .hint("TRY_CAST gives NULL for a value that it cannot convert")
        };
        match to {
            TypeKind::Boolean => self.each(args, |row| parse::boolean(texts(row)), failure),
            TypeKind::Float => self.each(args, |row| parse::float(java_float(text(row))?), failure),
            TypeKind::Double => self.each(args, |row| parse::double(java_float(text(row))?), failure),
            TypeKind::Decimal(precision, scale) => {
                self.each(args, |row| decimal::fit(parse::decimal(text(row), *scale)?, *precision), failure)
            }
            _ if to.is_datetime() => {
                let read = |text: &str| parse::datetime(text, to, self.zone);
                self.each(args, |row| read(text(row)).or_else(|| read(&completed(text(row), to)?)), failure)
            }
            _ => {
                // As in Flink, a fraction is cut off.
                let whole = |text: &str| match text.split_once('.')? {
                    (_, fraction) if !fraction.bytes().all(|byte| byte.is_ascii_digit()) => None,
                    ("" | "-" | "+", fraction) if !fraction.is_empty() => Some(0),
                    (whole, _) => parse::integer(whole),
                };
                let range = to.integer_range();
                let integer = |row| parse::integer(text(row)).or_else(|| whole(text(row)));
                self.each(args, |row| integer(row).filter(|value| range.contains(value)), failure)
            }
        }
    }

    fn number(self, args: &Args, from: &TypeKind, to: &TypeKind) -> Result<ArrayRef> {
        match from.layout() {
            Layout::Bool => {
                let values = args.bools(0);
                self.exact(args, |row| values(row).into(), 0, to)
            }
            Layout::Int => {
                let values = args.ints(0);
                self.exact(args, |row| values(row).into(), 0, to)
            }
            Layout::Decimal => self.exact(args, args.decimals(0), from.scale(), to),
            _ => self.approximate(args, to),
        }
    }

    fn exact(self, args: &Args, value: impl Fn(usize) -> i128, scale: u8, to: &TypeKind) -> Result<ArrayRef> {
        let (range, failure) = (to.integer_range(), |_| overflow(to));
        match *to {
            TypeKind::Boolean => args.test(|row| value(row) != 0),
            TypeKind::Float => args.map(|row| Ok(f64::from(decimal::to_float(value(row), scale) as f32))),
            TypeKind::Double => args.map(|row| Ok(decimal::to_float(value(row), scale))),
            TypeKind::Decimal(precision, new_scale) => self.each(
                args,
                #[inline(always)]
                |row| decimal::fit(decimal::rescale(value(row), scale, new_scale)?, precision),
                failure,
            ),
            _ => {
                let whole = |row| if scale == 0 { value(row) } else { value(row) / decimal::pow10(scale) };
                self.each(args, |row| i64::try_from(whole(row)).ok().filter(|value| range.contains(value)), failure)
            }
        }
    }

    fn approximate(self, args: &Args, to: &TypeKind) -> Result<ArrayRef> {
        let (value, range, failure) = (args.floats(0), to.integer_range(), |_| overflow(to));
        match *to {
            TypeKind::Boolean => args.test(|row| value(row) != 0.0),
            TypeKind::Float => args.map(|row| Ok(f64::from(value(row) as f32))),
            TypeKind::Double => args.column(0),
            TypeKind::Decimal(precision, scale) => {
                self.each(args, |row| decimal::fit(decimal::from_float(value(row), scale)?, precision), failure)
            }
            _ => {
                let whole = |row| i64::try_from(value(row) as i128).ok().filter(|_| !value(row).is_nan());
                self.each(args, |row| whole(row).filter(|value| range.contains(value)), failure)
            }
        }
    }

    fn datetime(self, args: &Args, from: &TypeKind, to: &TypeKind) -> Result<ArrayRef> {
        let values = args.ints(0);
        let is_instant = |kind: &TypeKind| matches!(kind, TypeKind::TimestampLtz(_));
        let convert = |row| {
            let moment = Moment::from_stored(values(row), from);
            match (is_instant(from), is_instant(to)) {
                (true, false) => self.zone.wall_clock(moment).to_stored(to),
                (false, true) => self.zone.instant(moment).to_stored(to),
                _ => moment.to_stored(to),
            }
        };
        self.each(args, convert, |_| time::out_of_range(to))
    }

    fn list(self, from: &TypeKind, to: &TypeKind) -> Result<Kernel> {
        let items = self.prepare(&from.element().kind, &to.element().kind)?;
        kernel(move |args| {
            // Only the lists that are wanted, so that the items of others cannot fail.
            let input = args.masked(&args.column(0)?)?;
            let list = input.as_list::<i32>();
            let converted = run_on(&items, list.values(), &Args { needed: None, ..*args })?;
            let nulls = match self.failures(list.values(), &converted) {
                Some(failed) => {
                    let is_whole = |row| list.is_valid(row) && !column::items(list, row).any(|item| failed.value(item));
                    Some(BooleanBuffer::collect_bool(list.len(), is_whole).into())
                }
                None => list.nulls().cloned(),
            };
            Ok(column::from_items(converted, list.offsets().clone(), nulls))
        })
    }

    fn row(self, from: &TypeKind, to: &TypeKind) -> Result<Kernel> {
        let pairs = from.fields().iter().zip(to.fields());
        let casts = pairs.map(|(old, new)| self.prepare(&old.ty.kind, &new.ty.kind)).collect::<Result<Vec<_>>>()?;
        kernel(move |args| {
            let input = args.column(0)?;
            let (mut fields, mut nulls) = (Vec::new(), input.nulls().cloned());
            for (cast, field) in casts.iter().zip(input.as_struct().columns()) {
                let converted = run_on(cast, field, args)?;
                let whole = self.failures(field, &converted).map(|failed| NullBuffer::new(!&failed));
                nulls = NullBuffer::union(nulls.as_ref(), whole.as_ref());
                fields.push(converted);
            }
            Ok(column::from_fields(fields, nulls))
        })
    }

    /// The parts that TRY_CAST could not convert, if there are any. One is enough to make its whole value NULL.
    fn failures(self, parts: &ArrayRef, converted: &ArrayRef) -> Option<BooleanBuffer> {
        (self.or_null && converted.null_count() > 0).then(|| &column::is_valid(parts) & &!&column::is_valid(converted))
    }
}

/// The number in a float as Java reads it: a `d` or an `f` may follow, and the two names have one spelling.
fn java_float(text: &str) -> Option<&str> {
    let number = text.strip_suffix(['d', 'D', 'f', 'F']).unwrap_or(text);
    let is_named = || matches!(text.trim_start_matches(['+', '-']), "NaN" | "Infinity");
    (number.ends_with(|last: char| last.is_ascii_digit() || last == '.') || is_named()).then_some(number)
}

/// A year, a year and a month, or an hour, with the parts that CAST lets it leave out.
fn completed(text: &str, to: &TypeKind) -> Option<String> {
    let rest = match to {
        TypeKind::Date if text.contains('-') => "-1",
        TypeKind::Date => "-1-1",
        TypeKind::Time(_) => ":00",
        _ => return None,
    };
    Some(format!("{text}{rest}"))
}

fn bytes_as_text<'a>(array: &'a ArrayRef, kind: &TypeKind) -> Option<Writer<'a>> {
    let write = |bytes: &[u8], out: &mut Vec<u8>| out.extend(String::from_utf8_lossy(bytes).as_bytes());
    kind.is_binary().then(|| text::each_bytes(array, write))
}

fn run_on(cast: &Kernel, input: &ArrayRef, outer: &Args) -> Result<ArrayRef> {
    (cast.run)(&Args { operands: &[Operand { array: input.clone(), constant: false }], rows: input.len(), ..*outer })
}

fn to_bytes(args: &Args, from: &TypeKind, to: &TypeKind) -> Result<ArrayRef> {
    let (texts, bytes) = if from.is_text() { (Some(args.texts(0)), None) } else { (None, Some(args.bytes(0))) };
    args.build(to, |row, out| {
        let text = texts.as_ref().map(|texts| texts(row).as_bytes());
        let mut value = text.or(bytes.as_ref().map(|bytes| bytes(row))).unwrap_or_default().to_vec();
        let length = to.length() as usize;
        if value.len() > length || matches!(to, TypeKind::Binary(_)) {
            check_length(length)?;
            value.resize(length, 0);
        }
        out.push_bytes(value);
        Ok(())
    })
}

fn no_cast(from: &TypeKind, to: &TypeKind) -> Error {
    let error = Error::invalid(format!("cannot cast {from} to {to}"));
    if from.is_numeric() && to.timestamp_precision().is_some() {
        error.hint("use TO_TIMESTAMP_LTZ(n, 3) for milliseconds since 1970, or TO_TIMESTAMP_LTZ(n, 0) for seconds")
    } else if from.timestamp_precision().is_some() && to.is_numeric() {
        error.hint("use EXTRACT(EPOCH FROM t) for seconds since 1970")
    } else if *from == TypeKind::Variant {
        error.hint("JSON_STRING(v) gives its JSON text, and JSON_VALUE(JSON_STRING(v), '$') a single value")
    } else if *to == TypeKind::Variant {
        error.hint("PARSE_JSON makes a VARIANT of JSON text")
    } else if *from == TypeKind::Bitmap || *to == TypeKind::Bitmap {
        error.hint("use BITMAP_BUILD, BITMAP_TO_ARRAY, BITMAP_FROM_BYTES or BITMAP_TO_BYTES")
    } else if from.is_text() && to.is_interval() {
        error.hint("multiply a number by a unit, as in CAST(n AS INT) * INTERVAL '1' DAY")
    } else {
        error
    }
}
