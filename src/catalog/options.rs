//! String keys and values, as WITH and SET take them. Each key is declared once, for checking and for the manual.

use std::collections::BTreeMap;
use std::time::Duration;

use regex::Regex;

use crate::error::{Error, Result, Span, listed, quoted};
use crate::sql::ast::Ident;

/// The summary of an option or a setting that is taken and not used.
pub const NO_EFFECT: &str = "Has no effect. In Flink it tunes only speed.";

/// What a value must look like.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OptionType {
    /// Anything.
    Text,
    /// `true` or `false`.
    Flag,
    /// A whole number, no less than this.
    AtLeast(u64),
    /// One ASCII character, which may be escaped as in `\t`, `\001` or `\u0001`.
    Character,
    /// A number and a unit, such as `5 s`.
    Duration,
    /// One of these words, in any case.
    Choice(&'static [&'static str]),
}

/// The declaration of an option or a setting.
#[derive(Clone, Copy, Debug)]
pub struct OptionSpec {
    /// The key. A `#` in it stands for any text, such as a column's name.
    pub key: &'static str,
    /// What the value must look like.
    pub ty: OptionType,
    /// The value when none is given.
    pub default: Option<&'static str>,
    /// What it does.
    pub summary: &'static str,
}

impl OptionSpec {
    pub(crate) const fn new(key: &'static str, ty: OptionType, summary: &'static str) -> Self {
        OptionSpec { key, ty, default: None, summary }
    }

    pub(crate) const fn or(self, default: &'static str) -> Self {
        OptionSpec { default: Some(default), ..self }
    }

    pub(crate) fn covers(&self, key: &str) -> bool {
        match self.key.split_once('#') {
            Some((before, after)) => key.strip_prefix(before).and_then(|rest| rest.strip_suffix(after)).is_some(),
            None => key == self.key,
        }
    }

    /// Finds the declaration of `key` and checks the value against it.
    pub(crate) fn check(specs: &[&OptionSpec], key: &Ident, value: &Ident, owner: &str) -> Result<()> {
        let Some(spec) = specs.iter().find(|spec| spec.covers(&key.text)) else {
            let keys = || specs.iter().map(|spec| spec.key);
            let error = Error::invalid(format!("{owner} has no option {}", quoted(&key.text))).at(&key.span);
            return Err(error.suggest(&key.text, keys()).hint(format!("the options are {}", listed(keys()))));
        };
        let text = value.text.as_str();
        let (valid, expected) = match spec.ty {
            OptionType::Text => return Ok(()),
            OptionType::Flag => (text.to_lowercase().parse::<bool>().is_ok(), "'true' or 'false'".into()),
            OptionType::AtLeast(least) => {
                (text.parse().is_ok_and(|n: u64| n >= least), format!("a whole number from {least} up"))
            }
            OptionType::Character => (character(text).is_some(), r"one ASCII character, or '\t' for a tab".into()),
            OptionType::Duration => (duration(text).is_some(), "a duration such as '500 ms', '5 s' or '2 h'".into()),
            OptionType::Choice(words) => (
                words.iter().any(|word| word.eq_ignore_ascii_case(text)),
                format!("one of {}", listed(words.iter().map(|w| quoted(w)))),
            ),
        };
        if valid { Ok(()) } else { Err(Error::invalid(format!("'{}' must be {expected}", key.text)).at(&value.span)) }
    }
}

fn character(text: &str) -> Option<u8> {
    let code = match (text.as_bytes(), text.strip_prefix(r"\u")) {
        ([byte], _) => *byte,
        (br"\t", _) => b'\t',
        (br"\\", _) => b'\\',
        ([b'\\', b'0'..=b'7', ..], _) => u8::from_str_radix(&text[1..], 8).ok()?,
        (_, Some(digits)) => u8::from_str_radix(digits, 16).ok()?,
        _ => return None,
    };
    (code.is_ascii() && !matches!(code, b'\n' | b'\r')).then_some(code)
}

pub fn duration(text: &str) -> Option<Duration> {
    let text = text.trim().to_lowercase();
    let (count, unit) = text.split_at(text.find(|ch: char| !ch.is_ascii_digit()).unwrap_or(text.len()));
    let millis = match unit.trim() {
        "" | "ms" | "milli" | "millis" | "millisecond" | "milliseconds" => 1,
        "s" | "sec" | "secs" | "second" | "seconds" => 1_000,
        "m" | "min" | "minute" | "minutes" => 60_000,
        "h" | "hour" | "hours" => 3_600_000,
        "d" | "day" | "days" => 86_400_000,
        _ => return None,
    };
    Some(Duration::from_millis(count.parse::<u32>().map(u64::from).ok()? * millis))
}

/// An option's regular expression, which must match the whole of a text.
pub fn whole_match(pattern: &Ident) -> Result<Regex> {
    let invalid = |_| Error::invalid("this is not a valid regular expression").at(&pattern.span);
    Regex::new(&format!("^(?:{})$", pattern.text)).map_err(invalid)
}

/// The given values, by key. The typed getters expect values that [`OptionSpec::check`] has passed.
#[derive(Clone, Default)]
pub struct Options(BTreeMap<String, (Ident, Ident)>);

impl Options {
    /// Of equal keys, the last counts.
    pub fn of(pairs: &[(Ident, Ident)]) -> Options {
        Options(pairs.iter().map(|pair| (pair.0.text.clone(), pair.clone())).collect())
    }

    pub fn set(&mut self, key: Ident, value: Ident) {
        self.0.insert(key.text.clone(), (key, value));
    }

    pub fn remove(&mut self, key: &str) {
        self.0.remove(key);
    }

    pub fn iter(&self) -> impl Iterator<Item = &(Ident, Ident)> {
        self.0.values()
    }

    /// The value as it was written, if it was.
    pub fn given(&self, key: &str) -> Option<&Ident> {
        self.0.get(key).map(|(_, value)| value)
    }

    /// A value without which `owner`, a table's name, cannot be used.
    pub fn required(&self, spec: &OptionSpec, owner: &Span) -> Result<&Ident> {
        self.given(spec.key).ok_or_else(|| {
            Error::invalid(format!("the table needs the option '{}'", spec.key)).at(owner).hint(spec.summary)
        })
    }

    pub fn text(&self, spec: &OptionSpec) -> Option<&str> {
        self.given(spec.key).map(|value| value.text.as_str()).or(spec.default)
    }

    /// Whether a flag or a choice has this value.
    pub fn is(&self, spec: &OptionSpec, word: &str) -> bool {
        self.text(spec).is_some_and(|text| text.eq_ignore_ascii_case(word))
    }

    pub fn flag(&self, spec: &OptionSpec) -> bool {
        self.is(spec, "true")
    }

    pub fn number(&self, spec: &OptionSpec) -> Option<u64> {
        self.text(spec)?.parse().ok()
    }

    pub fn character(&self, spec: &OptionSpec) -> Option<u8> {
        character(self.text(spec)?)
    }

    pub fn duration(&self, spec: &OptionSpec) -> Option<Duration> {
        duration(self.text(spec)?)
    }

    /// The options of one column, under the keys that `specs` declare with a `#`.
    pub fn of_column(&self, column: &str, specs: &[OptionSpec]) -> Options {
        let given = specs
            .iter()
            .filter_map(|spec| Some((spec.key.to_owned(), self.0.get(&spec.key.replace('#', column))?.clone())));
        Options(given.collect())
    }
}
