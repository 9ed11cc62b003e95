//! Writes a number's digits. Like Java, it rounds the decimal that a double prints as, half up: 1.005 becomes 1.01.

use std::fmt::Write;

use super::spec::Spec;

/// A number without its sign: `0.digits` times ten to the power of `point`. Zero has no digits.
#[derive(Default)]
pub struct Digits {
    digits: Vec<u8>,
    point: i64,
}

impl Digits {
    /// Takes the size of a decimal, given as its unscaled value and its scale.
    pub fn set(&mut self, unscaled: i128, scale: i64) {
        self.digits.clear();
        self.digits.extend(itoa::Buffer::new().format(unscaled.unsigned_abs()).trim_start_matches('0').bytes());
        self.point = if self.digits.is_empty() { 1 } else { self.digits.len() as i64 - scale };
    }

    pub fn write(&mut self, spec: &Spec, out: &mut String) {
        let precision = spec.precision.unwrap_or(6) as i64;
        match spec.conversion {
            'd' => self.write_plain(0, spec, out),
            'f' => self.write_plain(precision, spec, out),
            'e' => self.write_scientific(precision, spec, out),
            _ => {
                let significant = precision.max(1);
                self.round(significant);
                match (-3..=significant).contains(&self.point) {
                    true => self.write_plain(significant - self.point, spec, out),
                    false => self.write_scientific(significant - 1, spec, out),
                }
            }
        }
    }

    /// Keeps so many leading digits.
    fn round(&mut self, count: i64) {
        let up = self.digit(count) >= '5';
        self.digits.truncate(count.max(0) as usize);
        if up {
            while self.digits.pop_if(|digit| *digit == b'9').is_some() {}
            match self.digits.last_mut() {
                Some(digit) => *digit += 1,
                None => {
                    self.digits.push(b'1');
                    self.point += 1;
                }
            }
        }
    }

    fn digit(&self, index: i64) -> char {
        usize::try_from(index).ok().and_then(|index| self.digits.get(index)).map_or('0', |digit| (*digit).into())
    }

    fn write_plain(&mut self, places: i64, spec: &Spec, out: &mut String) {
        self.round(self.point + places);
        for left in (1..=self.point.max(1)).rev() {
            out.push(self.digit(self.point - left));
            if spec.has(',') && left > 1 && left % 3 == 1 {
                out.push(',');
            }
        }
        out.extend((places > 0 || spec.has('#')).then_some('.'));
        out.extend((0..places).map(|place| self.digit(self.point + place)));
    }

    fn write_scientific(&mut self, places: i64, spec: &Spec, out: &mut String) {
        self.round(places + 1);
        let exponent = std::mem::replace(&mut self.point, 1) - 1;
        self.write_plain(places, spec, out);
        _ = write!(out, "e{exponent:+03}");
    }
}
