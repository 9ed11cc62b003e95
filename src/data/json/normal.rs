//! Rewrites a document as Flink does once it has read it: no spaces, keys sorted, numbers in Java's forms.

use smallvec::SmallVec;

use super::{Node, write_string};
use crate::data::decimal::MAX_PRECISION;
use crate::data::{parse, text};
use crate::error::{Error, quoted};

/// Which of Flink's two readers is followed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// That of the JSON functions: numbers keep their digits, and of equal keys the last counts.
    Text,
    /// That of VARIANT: a number loses the zeros that end its fraction, or is a DOUBLE if it has an exponent.
    Variant { unique_keys: bool },
}

/// Why a text cannot be taken as JSON. It is cheap to make, since many callers only turn it into NULL.
pub enum Malformed {
    Syntax(jiter::JiterError),
    RepeatedKey(String),
    HugeNumber,
    BrokenCharacter,
}

impl From<jiter::JiterError> for Malformed {
    fn from(error: jiter::JiterError) -> Self {
        Malformed::Syntax(error)
    }
}

impl Malformed {
    /// The error for `text`, in which this was found.
    pub fn of(self, text: &str) -> Error {
        let why = match self {
            Malformed::Syntax(error) => format!("{} at byte {}", error.error_type, error.index + 1),
            Malformed::RepeatedKey(key) => format!("an object has the key {} twice", quoted(&key)),
            Malformed::HugeNumber => "a number is outside the range of DOUBLE".into(),
            Malformed::BrokenCharacter => "a string has half of a surrogate pair".into(),
        };
        Error::invalid(format!("cannot read {} as JSON: {why}", quoted(text)))
    }
}

impl Form {
    /// Appends the value that `text` starts with.
    pub fn rewrite(self, text: &str, out: &mut Vec<u8>) -> Result<(), Malformed> {
        self.write(Node::parse(text)?, out)
    }

    pub fn write(self, node: Node, out: &mut Vec<u8>) -> Result<(), Malformed> {
        match node.text().as_bytes() {
            [b'{', ..] => self.object(node, out)?,
            [b'[', ..] => {
                out.push(b'[');
                for (index, element) in node.elements().enumerate() {
                    out.extend((index > 0).then_some(b','));
                    self.write(element, out)?;
                }
                out.push(b']');
            }
            raw @ [b'"', ..] if raw.contains(&b'\\') => {
                let text = node.string().ok_or(Malformed::BrokenCharacter)?;
                write_string(|out| out.extend(text.as_bytes()), out);
            }
            raw if !node.is_number() => out.extend_from_slice(raw),
            raw if self == Form::Text => write_big_decimal(raw, out),
            _ => write_variant_number(node.text(), out)?,
        }
        Ok(())
    }

    fn object(self, node: Node, out: &mut Vec<u8>) -> Result<(), Malformed> {
        let mut members: SmallVec<_, 8> = node.members().collect();
        members.sort_by(|(a, _), (b, _)| a.cmp(b));
        out.push(b'{');
        for (index, equal) in members.chunk_by(|(a, _), (b, _)| a == b).enumerate() {
            let (key, value) = &equal[equal.len() - 1];
            if equal.len() > 1 && self == (Form::Variant { unique_keys: true }) {
                return Err(Malformed::RepeatedKey(key.to_string()));
            }
            out.extend((index > 0).then_some(b','));
            write_string(|out| out.extend(key.as_bytes()), out);
            out.push(b':');
            self.write(*value, out)?;
        }
        out.push(b'}');
        Ok(())
    }
}

/// Writes a number as Java's BigDecimal does: with every digit, and with an exponent if it is below 0.000001 or
/// its last digit stands for more than ones.
pub fn write_big_decimal(number: &[u8], out: &mut Vec<u8>) {
    let unsigned = number.strip_prefix(b"-").unwrap_or(number);
    let (mantissa, exponent) = match unsigned.iter().position(|byte| byte | 0x20 == b'e') {
        Some(at) => (&unsigned[..at], str::from_utf8(&unsigned[at + 1..]).ok().and_then(|e| e.parse::<i32>().ok())),
        None => (unsigned, unsigned.starts_with(b"0").then_some(0)),
    };
    let Some(exponent) = exponent else { return out.extend_from_slice(number) };
    let places = mantissa.iter().rev().position(|byte| *byte == b'.').unwrap_or(0) as i64 - i64::from(exponent);
    let mut digits: SmallVec<u8, 40> =
        mantissa.iter().copied().filter(|byte| *byte != b'.').skip_while(|digit| *digit == b'0').collect();
    if digits.is_empty() {
        digits.push(b'0');
    } else if unsigned.len() < number.len() {
        out.push(b'-');
    }
    let magnitude = digits.len() as i64 - 1 - places;
    if places >= 0 && magnitude >= -6 {
        return text::write_scaled(&digits, places as usize, out);
    }
    text::write_scaled(&digits, digits.len() - 1, out);
    out.extend_from_slice(if magnitude < 0 { b"E" } else { b"E+" });
    text::write_integer(magnitude, out);
}

fn write_variant_number(number: &str, out: &mut Vec<u8>) -> Result<(), Malformed> {
    let digits = number.trim_start_matches('-').trim_start_matches('0').bytes().filter(|byte| *byte != b'.');
    if number.contains(['e', 'E']) || digits.count() > MAX_PRECISION.into() {
        text::write_float(parse::double(number).filter(|value| value.is_finite()).ok_or(Malformed::HugeNumber)?, out);
    } else {
        let short = if number.contains('.') { number.trim_end_matches('0').trim_end_matches('.') } else { number };
        out.extend_from_slice(if short == "-0" { b"0" } else { short.as_bytes() });
    }
    Ok(())
}
