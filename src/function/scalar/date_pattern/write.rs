//! Writes a time by a pattern.

use std::fmt::Write;

use chrono::NaiveDate;

use super::{DatePattern, Field, Item, ZoneStyle};
use crate::data::Zone;
use crate::data::time::Moment;

/// An instant, and what the clock and the calendar of a zone show then.
struct Shown {
    instant: Moment,
    zone: Zone,
    wall: Moment,
    date: NaiveDate,
}

impl DatePattern {
    /// For how many seconds of the clock its text stays the same, if for any.
    pub fn grain(&self) -> Option<i64> {
        self.items.iter().try_fold(60, |grain, item| match item {
            Item::Number(Field::Second, _) => Some(1),
            Item::Number(field, _) | Item::Name(field, _) => (*field <= Field::Minute).then_some(grain),
            Item::Literal(_) => Some(grain),
            Item::Zone(_) | Item::Optional(_) => None,
        })
    }

    /// Writes what the clock of `zone` shows at the instant.
    pub fn write(&self, instant: Moment, zone: Zone, out: &mut String) {
        let wall = zone.wall_clock(instant);
        Shown { instant, zone, wall, date: wall.date() }.write(&self.items, out);
    }
}

impl Shown {
    fn write(&self, items: &[Item], out: &mut String) {
        for item in items {
            match item {
                Item::Literal(text) if text.len() == 1 => out.push(text.as_bytes()[0].into()),
                Item::Literal(text) => out.push_str(text),
                Item::Number(field, digits) => {
                    let value = field.of(self.wall, self.date);
                    let value = match (field, digits.width) {
                        (Field::Year | Field::WeekYear, 2) => value % 100,
                        (Field::Fraction, width) => value / 10_i64.pow(9 - width as u32),
                        _ => value,
                    };
                    write_padded(value, digits.width, out);
                }
                Item::Name(field, names) => out.push_str(names[field.of(self.wall, self.date) as usize - 1]),
                Item::Zone(style) => self.write_zone(*style, out),
                Item::Optional(items) => self.write(items, out),
            }
        }
    }

    fn write_zone(&self, style: ZoneStyle, out: &mut String) {
        let east = (self.wall.seconds - self.instant.seconds) / 60;
        match style {
            ZoneStyle::Offset { zero: Some(zero), .. } if east == 0 => out.push_str(zero),
            ZoneStyle::Offset { prefix, hour_width, separator, minutes, .. } => {
                out.extend([prefix, if east < 0 { "-" } else { "+" }]);
                write_padded(east.abs() / 60, hour_width, out);
                if minutes || east % 60 != 0 {
                    out.push_str(separator);
                    write_padded(east.abs() % 60, 2, out);
                }
            }
            ZoneStyle::Abbreviation => self.zone.write_abbreviation(self.instant, out),
            ZoneStyle::Id => _ = write!(out, "{}", self.zone),
        }
    }
}

#[inline]
fn write_padded(value: i64, width: usize, out: &mut String) {
    if let (2, 0..100) = (width, value) {
        out.push((b'0' + value as u8 / 10).into());
        return out.push((b'0' + value as u8 % 10).into());
    }
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(value.unsigned_abs());
    if value < 0 {
        out.push('-');
    }
    (digits.len()..width).for_each(|_| out.push('0'));
    out.push_str(digits);
}
