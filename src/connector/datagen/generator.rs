//! Makes the values of one `datagen` column.

use std::ops::RangeInclusive;

use fastrand::Rng;
use smallvec::SmallVec;

use super::{END, FIELD_OPTIONS, KIND, LENGTH, MAX, MAX_PAST, MIN, NULL_RATE, START, VARY_LENGTH};
use crate::catalog::{OptionSpec, Options};
use crate::data::time::Moment;
use crate::data::{ColumnBuilder, Layout, MAX_LENGTH, SqlType, TypeKind, Value, Zone, decimal, parse};
use crate::error::{Error, Result};
use crate::expr::kernel::MAX_TEXT_BYTES;

/// How often a MULTISET may hold one element.
const MOST_COPIES: i128 = 10;

pub struct Generator {
    kind: TypeKind,
    values: Values,
    null_rate: f64,
}

enum Values {
    Sequence(RangeInclusive<i64>),
    Boolean,
    /// Integers, or the unscaled values of decimals.
    Exact(RangeInclusive<i128>),
    Approximate(RangeInclusive<f64>),
    String(RangeInclusive<usize>),
    /// The time now, less up to so many milliseconds.
    Clock(i64, Zone),
    List(u64, Box<Generator>),
    Row(Vec<Generator>),
}

/// One column's options. It notes the keys that are asked for, so that any others can be refused.
struct ColumnOptions<'a> {
    path: &'a str,
    options: Options,
    used: &'a mut Vec<String>,
}

impl ColumnOptions<'_> {
    fn with(&mut self, spec: &OptionSpec) -> &Options {
        self.used.push(spec.key.replace('#', self.path));
        &self.options
    }

    fn wrong(&self, spec: &OptionSpec, problem: &str) -> Error {
        let error = Error::invalid(format!("'{}' {problem}", spec.key.replace('#', self.path)));
        self.options.given(spec.key).map_or(error.clone(), |value| error.at(&value.span))
    }

    fn range<T: PartialOrd + Copy>(
        &mut self,
        specs: [&OptionSpec; 2],
        defaults: [Option<T>; 2],
        read: impl Fn(&str) -> Option<T>,
    ) -> Result<RangeInclusive<T>> {
        let [low, high] =
            [0, 1].map(|end| match self.with(specs[end]).text(specs[end]).map(|text| read(text.trim())) {
                Some(value) => {
                    value.ok_or_else(|| self.wrong(specs[end], "must be a number that the column's type holds"))
                }
                None => defaults[end].ok_or_else(|| self.wrong(specs[end], "is needed for a sequence")),
            });
        let range = low?..=high?;
        if range.is_empty() {
            Err(self.wrong(specs[1], &format!("is less than '{}'", specs[0].key.replace('#', self.path))))
        } else {
            Ok(range)
        }
    }
}

impl Generator {
    /// `path` names the column in the options. The keys that apply to it are added to `used`.
    pub fn new(path: &str, ty: &SqlType, all: &Options, zone: Zone, used: &mut Vec<String>) -> Result<Generator> {
        let kind = &ty.kind;
        let mut part = |name: &str, ty: &SqlType| Generator::new(&format!("{path}.{name}"), ty, all, zone, used);
        let parts = match kind {
            TypeKind::Array(element) => vec![part("element", element)?],
            TypeKind::Map(key, value) => vec![part("key", key)?, part("value", value)?],
            TypeKind::Multiset(element) => {
                let count = Generator { kind: TypeKind::Int, values: Values::Exact(1..=MOST_COPIES), null_rate: 0.0 };
                vec![part("element", element)?, count]
            }
            TypeKind::Variant | TypeKind::Bitmap => {
                return Err(Error::unsupported(format!("{kind} in datagen")));
            }
            _ => kind.fields().iter().map(|field| part(&field.name, &field.ty)).collect::<Result<_>>()?,
        };
        let mut options = ColumnOptions { path, options: all.of_column(path, &FIELD_OPTIONS), used };
        if options.with(&KIND).is(&KIND, "sequence") {
            return Ok(Generator { kind: kind.clone(), values: sequence(kind, &mut options)?, null_rate: 0.0 });
        }
        let null_rate = options.with(&NULL_RATE).text(&NULL_RATE).and_then(parse::double);
        let null_rate = null_rate.filter(|rate| (0.0..=f64::from(u8::from(ty.nullable))).contains(rate));
        let null_rate =
            null_rate.ok_or_else(|| options.wrong(&NULL_RATE, "must be from 0 to 1, and 0 in a NOT NULL column"))?;
        let generator = Generator { kind: kind.clone(), values: random(kind, parts, zone, &mut options)?, null_rate };
        if generator.bytes() > MAX_TEXT_BYTES as u64 {
            return Err(Error::invalid(format!("each value of `{path}` would be longer than 64 MB"))
                .hint("give it a shorter length"));
        }
        Ok(generator)
    }

    /// How many rows its sequences allow.
    pub fn rows(&self) -> Option<u64> {
        match &self.values {
            Values::Sequence(range) => Some(range.end().abs_diff(*range.start()).saturating_add(1)),
            Values::List(_, item) => item.rows(),
            Values::Row(fields) => fields.iter().filter_map(Generator::rows).min(),
            _ => None,
        }
    }

    /// Roughly the size of a value.
    pub fn bytes(&self) -> u64 {
        match &self.values {
            Values::String(lengths) => (*lengths.end() as u64).max(8),
            Values::List(length, item) => item.bytes().saturating_mul(*length).max(8),
            Values::Row(fields) => fields.iter().map(Generator::bytes).sum(),
            _ => 8,
        }
    }

    /// Pushes the value of row `number`, counted from zero.
    pub fn push(&self, number: u64, now: i64, random: &mut Rng, out: &mut ColumnBuilder) {
        if self.null_rate > 0.0 && random.f64() < self.null_rate {
            return out.push_null();
        }
        match &self.values {
            Values::Sequence(range) => self.push_number(range.start().wrapping_add_unsigned(number), out),
            Values::Boolean => out.push_bool(random.bool()),
            Values::Exact(range) if self.kind.is_integer() => {
                out.push_int(random.i64(*range.start() as i64..=*range.end() as i64))
            }
            Values::Exact(range) => out.push_decimal(random.i128(range.clone())),
            Values::Approximate(range) => {
                let share = random.f64();
                let value = (range.start() * (1.0 - share) + range.end() * share).clamp(*range.start(), *range.end());
                out.push_float(if self.kind == TypeKind::Float { f64::from(value as f32) } else { value });
            }
            Values::String(lengths) => {
                let mut bytes: SmallVec<u8, 128> = std::iter::repeat_n(0, random.usize(lengths.clone())).collect();
                random.fill(&mut bytes);
                if !self.kind.is_text() {
                    return out.push_bytes(bytes.into_vec());
                }
                bytes.iter_mut().for_each(|byte| *byte = b"0123456789abcdef"[usize::from(*byte & 15)]);
                out.push_text(std::str::from_utf8(&bytes).unwrap_or_default());
            }
            Values::Clock(past, zone) => {
                let stored = zone.wall_clock(Moment::from_millis(now - random.i64(0..=*past))).to_stored(&self.kind);
                out.push(&stored.map_or(Value::Null, Value::Int));
            }
            Values::List(length, item) if matches!(self.kind, TypeKind::Map(..) | TypeKind::Multiset(_)) => {
                let mut entries = ColumnBuilder::new(&item.kind, 0);
                (0..*length).for_each(|_| item.push(number, now, random, &mut entries));
                let entries = entries.finish();
                let mut keys = hashbrown::HashSet::new();
                let entries = (0..*length as usize).map(|entry| Value::at(&entries, entry));
                out.push(&Value::List(
                    entries.filter(|entry| keys.insert(entry.clone().into_parts().swap_remove(0))).collect(),
                ));
            }
            Values::List(length, item) => {
                (0..*length).for_each(|_| item.push(number, now, random, &mut out.children()[0]));
                out.close_nested();
            }
            Values::Row(fields) => {
                fields.iter().zip(out.children()).for_each(|(field, out)| field.push(number, now, random, out));
                out.close_nested();
            }
        }
    }

    fn push_number(&self, number: i64, out: &mut ColumnBuilder) {
        match self.kind.layout() {
            Layout::Int => out.push_int(number),
            Layout::Float => out.push_float(number as f64),
            Layout::Decimal => out.push_decimal(i128::from(number) * decimal::pow10(self.kind.scale())),
            _ => out.push_text(itoa::Buffer::new().format(number)),
        }
    }
}

fn sequence(kind: &TypeKind, options: &mut ColumnOptions) -> Result<Values> {
    if !kind.is_numeric() && !kind.is_text() {
        return Err(options.wrong(&KIND, "can be a sequence only for a number or a string"));
    }
    let fits = |number: &i64| match kind {
        TypeKind::Decimal(precision, scale) => decimal::fit((*number).into(), precision - scale).is_some(),
        _ => kind.integer_range().contains(number),
    };
    options.range([&START, &END], [None; 2], |text| parse::integer(text).filter(fits)).map(Values::Sequence)
}

fn random(kind: &TypeKind, mut parts: Vec<Generator>, zone: Zone, options: &mut ColumnOptions) -> Result<Values> {
    let bounds = [&MIN, &MAX];
    Ok(match (kind, kind.layout()) {
        (TypeKind::Decimal(precision, scale), _) => {
            let read = |text: &str| decimal::fit(parse::decimal(text, *scale)?, *precision);
            Values::Exact(options.range(bounds, [0, decimal::pow10(*precision) - 1].map(Some), read)?)
        }
        _ if kind.is_integer() => {
            let whole = kind.integer_range();
            let read = |text: &str| parse::integer(text).filter(|value| whole.contains(value)).map(i128::from);
            Values::Exact(options.range(bounds, [*whole.start(), *whole.end()].map(|end| Some(end.into())), read)?)
        }
        (_, Layout::Float) => {
            let most = if *kind == TypeKind::Float { f32::MAX.into() } else { f64::MAX };
            let read = |text: &str| parse::double(text).filter(|value| value.abs() <= most);
            Values::Approximate(options.range(bounds, [0.0, most].map(Some), read)?)
        }
        // As in Flink, a TIMESTAMP is the time in UTC, and a DATE or a TIME is local.
        (TypeKind::Timestamp(_) | TypeKind::TimestampLtz(_), _) => {
            Values::Clock(options.with(&MAX_PAST).duration(&MAX_PAST).unwrap_or_default().as_millis() as i64, Zone::UTC)
        }
        (TypeKind::Date | TypeKind::Time(_), _) => Values::Clock(0, zone),
        (TypeKind::Char(length) | TypeKind::Binary(length), _) => Values::String(*length as usize..=*length as usize),
        (_, Layout::Text | Layout::Bytes) => {
            let declared = u64::from(kind.length());
            let length = options.with(&LENGTH).number(&LENGTH).unwrap_or(if kind.length() == MAX_LENGTH {
                100
            } else {
                declared
            });
            if length > declared {
                return Err(options.wrong(&LENGTH, &format!("is more than {kind} holds")));
            }
            let length = length as usize;
            Values::String(if options.with(&VARY_LENGTH).flag(&VARY_LENGTH) { length.min(1) } else { length }..=length)
        }
        (_, Layout::List) => {
            let entry = |parts| Generator { kind: kind.element().kind, values: Values::Row(parts), null_rate: 0.0 };
            let item = if parts.len() == 1 { parts.remove(0) } else { entry(parts) };
            Values::List(options.with(&LENGTH).number(&LENGTH).unwrap_or(3), item.into())
        }
        (_, Layout::Struct) => Values::Row(parts),
        (_, Layout::Bool) => Values::Boolean,
        _ => return Err(Error::unsupported(format!("{kind} in datagen"))),
    })
}
