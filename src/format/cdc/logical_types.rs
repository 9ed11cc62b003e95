//! Kafka Connect's spellings of decimals and times, which Debezium uses unless it is told otherwise.
//!
//! A decimal is its unscaled value in base64, and a date or a time is a count. The scale and the unit come from the
//! message's schema, or else from the column's type.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use hashbrown::HashMap;
use jiter::{Jiter, JsonValue, Peek};

use crate::data::time::Moment;
use crate::data::{ColumnBuilder, Layout, TypeKind, decimal, parse};
use crate::format::json::Convention;

#[derive(Clone, Copy)]
enum Unit {
    Days,
    /// Of a second, with this many digits.
    Fraction(u8),
    /// A decimal's digits after the point.
    Scale(u8),
}

/// What the latest schema says. Most messages repeat it, so it is read only when its text changes.
#[derive(Default)]
pub struct Schema {
    text: Vec<u8>,
    /// By the column's name, with those of the fields that lead to the value.
    units: HashMap<String, Unit>,
}

fn member<'a, 'j>(object: &'a JsonValue<'j>, name: &str) -> Option<&'a JsonValue<'j>> {
    let JsonValue::Object(members) = object else { return None };
    members.iter().find(|(key, _)| key == name).map(|(_, value)| value)
}

fn text_of<'a>(object: &'a JsonValue, name: &str) -> Option<&'a str> {
    if let JsonValue::Str(text) = member(object, name)? { Some(text) } else { None }
}

fn scale_in(object: &JsonValue) -> Option<u8> {
    let scale = match member(object, "scale")? {
        JsonValue::Int(scale) => u8::try_from(*scale).ok(),
        _ => text_of(object, "scale")?.parse().ok(),
    };
    scale.filter(|scale| *scale <= decimal::MAX_PRECISION)
}

/// The named fields of a struct's schema.
fn fields<'a, 'j>(schema: &'a JsonValue<'j>) -> impl Iterator<Item = (&'a str, &'a JsonValue<'j>)> {
    let fields = if let Some(JsonValue::Array(fields)) = member(schema, "fields") { &fields[..] } else { &[] };
    fields.iter().filter_map(|field| Some((text_of(field, "field")?, field)))
}

fn unit_of(schema: &JsonValue) -> Option<Unit> {
    Some(match text_of(schema, "name")?.rsplit('.').next()? {
        "Date" => Unit::Days,
        "Time" | "Timestamp" => Unit::Fraction(3),
        "MicroTime" | "MicroTimestamp" => Unit::Fraction(6),
        "NanoTime" | "NanoTimestamp" => Unit::Fraction(9),
        "Decimal" => Unit::Scale(scale_in(member(schema, "parameters")?)?),
        _ => return None,
    })
}

/// A big-endian two's complement number.
fn unscaled(base64: &str) -> Option<i128> {
    let bytes = BASE64.decode(base64).ok()?;
    let (first, rest) = bytes.split_first()?;
    rest.iter().try_fold(i128::from(*first as i8), |value, byte| value.checked_mul(256)?.checked_add((*byte).into()))
}

impl Schema {
    /// Takes the schema of the next message, which is empty if it has none.
    pub fn follow(&mut self, text: &[u8]) {
        if self.text == text {
            return;
        }
        *self = Schema { text: text.into(), units: HashMap::new() };
        let Ok(envelope) = JsonValue::parse(text, true) else { return };
        let rows = fields(&envelope).filter(|(name, _)| matches!(*name, "before" | "after"));
        rows.flat_map(|(_, row)| fields(row)).for_each(|(name, field)| self.note(name, field));
    }

    fn note(&mut self, path: &str, schema: &JsonValue) {
        self.units.extend(unit_of(schema).map(|unit| (path.to_owned(), unit)));
        fields(schema).for_each(|(name, field)| self.note(&format!("{path}.{name}"), field));
        ["items", "values"].iter().filter_map(|key| member(schema, key)).for_each(|inner| self.note(path, inner));
    }

    fn time(&self, path: &str, kind: &TypeKind, json: &mut Jiter) -> Option<i64> {
        let count = parse::integer(std::str::from_utf8(json.next_number_bytes().ok()?).ok()?)?;
        let moment = match (self.units.get(path), kind) {
            (Some(Unit::Fraction(digits)), _)
            | (None, TypeKind::Time(digits) | TypeKind::Timestamp(digits) | TypeKind::TimestampLtz(digits)) => {
                Moment::from_ticks(count, *digits)
            }
            (Some(Unit::Scale(_)), _) => return None,
            _ => Moment::from_days(i32::try_from(count).ok()?.into()),
        };
        moment.to_stored(kind).filter(|_| !matches!(kind, TypeKind::Time(_)) || moment.days() == 0)
    }

    /// The unscaled value and its scale.
    fn decimal(&self, path: &str, kind: &TypeKind, peek: Peek, json: &mut Jiter) -> Option<(i128, u8)> {
        if peek == Peek::Object {
            // A column that has no fixed scale gives one with each value.
            let variable = json.next_value().ok()?;
            return unscaled(text_of(&variable, "value")?).zip(scale_in(&variable));
        }
        let text = json.known_str().ok()?;
        match (self.units.get(path), kind) {
            (Some(Unit::Scale(scale)), _) => Some((unscaled(text)?, *scale)),
            // `null` is four letters of base64 too, and a cell that spells NULL must not become a number.
            (None, TypeKind::Decimal(_, scale))
                if parse::double(text).is_none() && !text.eq_ignore_ascii_case("null") =>
            {
                Some((unscaled(text)?, *scale))
            }
            _ => None,
        }
    }

    fn push_value(&self, path: &str, kind: &TypeKind, json: &mut Jiter, out: &mut ColumnBuilder) -> Option<()> {
        let peek = json.peek().ok()?;
        if kind.is_datetime() {
            return self.time(path, kind, json).map(|time| out.push_int(time));
        }
        let (value, scale) = self.decimal(path, kind, peek, json)?;
        match kind {
            TypeKind::Decimal(precision, wanted) => {
                out.push_decimal(decimal::fit(decimal::rescale(value, scale, *wanted)?, *precision)?);
            }
            TypeKind::Float => out.push_float(f64::from(decimal::to_float(value, scale) as f32)),
            _ if kind.layout() == Layout::Float => out.push_float(decimal::to_float(value, scale)),
            _ => {
                let whole = (value % decimal::pow10(scale) == 0).then(|| value / decimal::pow10(scale))?;
                out.push_int(i64::try_from(whole).ok().filter(|whole| kind.integer_range().contains(whole))?);
            }
        }
        Some(())
    }
}

impl Convention for Schema {
    fn push(&self, path: &str, kind: &TypeKind, peek: Peek, json: &mut Jiter, out: &mut ColumnBuilder) -> bool {
        let applies = match peek {
            Peek::String | Peek::Object => kind.is_numeric(),
            _ => kind.is_datetime() && peek.is_num(),
        };
        applies && {
            let mut ahead = json.clone();
            self.push_value(path, kind, &mut ahead, out).map(|()| *json = ahead).is_some()
        }
    }
}
