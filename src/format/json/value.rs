//! Reads one JSON value straight into a column's builder.

use hashbrown::HashMap;
use jiter::{Jiter, JiterError, JiterErrorType, Peek};

use crate::data::json::Form;
use crate::data::{Column, ColumnBuilder, TypeKind, Zone};
use crate::error::Error;
use crate::format::cell::{bad_cell, push_cell};
use crate::format::{Fault, Tolerated};

/// What is read at one place of a document.
pub struct Target {
    /// The column's name, with those of the fields that lead here.
    path: String,
    kind: TypeKind,
    shape: Nesting,
}

enum Nesting {
    Scalar,
    Variant,
    Array(Box<Target>),
    Map(Box<[Target; 2]>),
    Row(Fields),
}

/// The keys of an object.
pub struct Fields {
    /// Each declared name, with the position of its builder if it is wanted.
    keys: Vec<(String, Option<usize>)>,
    by_name: HashMap<String, usize>,
    targets: Vec<Target>,
}

impl Target {
    fn new(path: String, kind: &TypeKind) -> Target {
        let inner = |kind: &TypeKind| Target::new(path.clone(), kind);
        let shape = match kind {
            TypeKind::Array(element) => Nesting::Array(inner(&element.kind).into()),
            TypeKind::Map(key, value) => Nesting::Map([inner(&key.kind), inner(&value.kind)].into()),
            TypeKind::Multiset(element) => Nesting::Map([inner(&element.kind), inner(&TypeKind::Int)].into()),
            TypeKind::Variant => Nesting::Variant,
            TypeKind::Row(fields) | TypeKind::Structured(_, fields) => {
                Nesting::Row(Fields::new(&format!("{path}."), fields, &(0..fields.len()).collect::<Vec<_>>()))
            }
            _ => Nesting::Scalar,
        };
        Target { path, kind: kind.clone(), shape }
    }
}

impl Fields {
    pub fn new(prefix: &str, columns: &[Column], wanted: &[usize]) -> Fields {
        let mut keys: Vec<_> = columns.iter().map(|column| (column.name.clone(), None)).collect();
        wanted.iter().enumerate().for_each(|(builder, column)| keys[*column].1 = Some(builder));
        let targets = wanted
            .iter()
            .map(|column| Target::new(format!("{prefix}{}", columns[*column].name), &columns[*column].ty.kind));
        Fields {
            by_name: columns.iter().map(|column| column.name.clone()).zip(0..).collect(),
            keys,
            targets: targets.collect(),
        }
    }

    pub fn kinds(&self) -> impl Iterator<Item = &TypeKind> {
        self.targets.iter().map(|target| &target.kind)
    }

    /// Whether no wanted value has parts.
    pub fn are_scalars(&self) -> bool {
        self.targets.iter().all(|target| matches!(target.shape, Nesting::Scalar))
    }

    /// The position of a key's builder, if the key is wanted.
    pub fn builder_of(&self, key: &str) -> Option<usize> {
        self.keys[*self.by_name.get(key)?].1
    }

    /// Reads `json`, a whole value, for the builder at this position. A value that does not fit gives false.
    pub fn push(&self, builder: usize, json: &str, zone: Zone, out: &mut ColumnBuilder) -> bool {
        let (json, tolerated) = (Jiter::new(json.as_bytes()).with_allow_inf_nan(), &mut Tolerated::default());
        let mut reader =
            ValueReader { json, base: 0, zone, lenient: false, fail_on_missing: false, tolerated, convention: None };
        reader.json.peek().is_ok_and(|peek| reader.value(peek, &self.targets[builder], out).is_ok())
    }

    /// Keys mostly come in their declared order, so `expected` is tried first.
    #[inline]
    fn position(&self, key: &str, expected: usize) -> Option<usize> {
        if self.keys.get(expected).is_some_and(|(name, _)| name == key) {
            Some(expected)
        } else {
            self.by_name.get(key).copied()
        }
    }
}

pub enum Failure {
    /// The text is not JSON.
    Syntax(JiterError),
    /// It is JSON, but not what the table declares. The offset is in the parser's text.
    Mismatch(Box<Fault>),
}

impl From<JiterError> for Failure {
    fn from(error: JiterError) -> Self {
        Failure::Syntax(error)
    }
}

impl Failure {
    pub fn mismatch(offset: usize, error: Error) -> Failure {
        Failure::Mismatch(Fault { offset, error }.into())
    }

    /// Whether more text could mend it.
    pub fn is_cut_short(&self) -> bool {
        use jiter::JsonErrorType::*;
        let Failure::Syntax(JiterError { error_type: JiterErrorType::JsonError(error), .. }) = self else {
            return false;
        };
        matches!(error, EofWhileParsingList | EofWhileParsingObject | EofWhileParsingString | EofWhileParsingValue)
    }

    /// `base` is where the parser's text starts.
    pub fn located(self, base: usize) -> Fault {
        let cut_short = self.is_cut_short();
        let Fault { offset, error } = match self {
            Failure::Mismatch(fault) => *fault,
            Failure::Syntax(JiterError { error_type, index }) => {
                let why = if cut_short { "it stops before the value ends".into() } else { error_type.to_string() };
                Fault { offset: index, error: Error::invalid(format!("this is not valid JSON: {why}")) }
            }
        };
        Fault { offset: base + offset, error }
    }
}

pub struct ValueReader<'a> {
    pub json: Jiter<'a>,
    /// Where the parser's text starts in the block.
    pub base: usize,
    pub zone: Zone,
    pub lenient: bool,
    pub fail_on_missing: bool,
    pub tolerated: &'a mut Tolerated,
    pub convention: Option<&'a dyn super::Convention>,
}

impl ValueReader<'_> {
    /// Reads the keys that the object at the parser has, each as value number `row` of its builder.
    #[inline]
    pub fn keys(&mut self, fields: &Fields, builders: &mut [ColumnBuilder], row: usize) -> Result<(), Failure> {
        let mut next = self.json.known_object()?.map(|key| fields.position(key, 0));
        let mut expected = 0;
        while let Some(position) = next {
            match position.and_then(|position| fields.keys[position].1) {
                Some(builder) => {
                    let out = &mut builders[builder];
                    // Of equal keys, the last counts.
                    if out.len() > row {
                        out.truncate(row);
                    }
                    let peek = self.json.peek()?;
                    self.value(peek, &fields.targets[builder], out)?;
                }
                None => self.json.next_skip()?,
            }
            expected = position.map_or(expected, |position| position + 1);
            next = self.json.next_key()?.map(|key| fields.position(key, expected));
        }
        Ok(())
    }

    /// Reads the object at the parser into builders that all have `row` values.
    pub fn object(&mut self, fields: &Fields, builders: &mut [ColumnBuilder], row: usize) -> Result<(), Failure> {
        let start = self.json.current_index();
        self.keys(fields, builders, row)?;
        for (out, target) in builders.iter_mut().zip(&fields.targets).filter(|(out, _)| out.len() == row) {
            if self.fail_on_missing {
                let error = Error::invalid(format!("the object has no key for `{}`", target.path));
                return Err(Failure::mismatch(
                    start,
                    error.hint("without 'json.fail-on-missing-field', it would be NULL"),
                ));
            }
            out.push_null();
        }
        Ok(())
    }

    fn value(&mut self, peek: Peek, target: &Target, out: &mut ColumnBuilder) -> Result<(), Failure> {
        let (start, row) = (self.json.current_index(), out.len());
        let fits = match (&target.shape, peek) {
            _ if self.convention.is_some_and(|own| own.push(&target.path, &target.kind, peek, &mut self.json, out)) => {
                true
            }
            (_, Peek::Null) => self.json.known_null().map(|()| out.push_null()).map(|()| true)?,
            (Nesting::Scalar, Peek::String) => push_cell(out, &target.kind, self.json.known_str()?, self.zone),
            (Nesting::Scalar, _) => {
                self.json.known_skip(peek)?;
                let raw = std::str::from_utf8(self.json.slice_to_current(start)).unwrap_or_default();
                match peek {
                    Peek::Array | Peek::Object => {
                        target.kind.is_text() && push_cell(out, &target.kind, &compact(raw), self.zone)
                    }
                    _ => push_cell(out, &target.kind, raw, self.zone),
                }
            }
            (Nesting::Variant, _) => {
                self.json.known_skip(peek)?;
                let (raw, mut stored) = (std::str::from_utf8(self.json.slice_to_current(start)), Vec::new());
                let fits = raw.is_ok_and(|raw| Form::Variant { unique_keys: false }.rewrite(raw, &mut stored).is_ok());
                fits.then(|| out.push_bytes(stored)).is_some()
            }
            (Nesting::Array(element), Peek::Array) => {
                let mut next = self.json.known_array()?;
                while let Some(peek) = next {
                    self.value(peek, element, &mut out.children()[0])?;
                    next = self.json.array_step()?;
                }
                out.close_nested();
                true
            }
            (Nesting::Row(fields), Peek::Object) => {
                self.object(fields, out.children(), row).map(|()| out.close_nested()).map(|()| true)?
            }
            (Nesting::Map(entry), Peek::Object) => self.map(entry, out).map(|()| true)?,
            _ => self.json.known_skip(peek).map(|()| false)?,
        };
        if fits {
            return Ok(());
        }
        let raw = String::from_utf8_lossy(self.json.slice_to_current(start));
        let error = || bad_cell(&target.path, &target.kind, raw.trim_matches('"'));
        if !self.lenient {
            return Err(Failure::mismatch(start, error()));
        }
        self.tolerated.nulled_values += 1;
        self.tolerated.note(self.base + start, error);
        out.push_null();
        Ok(())
    }

    fn map(&mut self, [key, value]: &[Target; 2], out: &mut ColumnBuilder) -> Result<(), Failure> {
        let (start, entries) = (self.json.current_index(), &mut out.children()[0]);
        let mut next = self.json.known_object()?;
        while let Some(text) = next {
            if !push_cell(&mut entries.children()[0], &key.kind, text, self.zone) {
                return Err(Failure::mismatch(start, bad_cell(&key.path, &key.kind, text)));
            }
            let peek = self.json.peek()?;
            self.value(peek, value, &mut entries.children()[1])?;
            entries.close_nested();
            next = self.json.next_key()?;
        }
        out.close_nested();
        Ok(())
    }
}

/// Valid JSON without the spaces between its parts.
fn compact(json: &str) -> String {
    let (mut in_string, mut escaped) = (false, false);
    let kept = json.chars().filter(|ch| {
        in_string ^= *ch == '"' && !escaped;
        escaped = *ch == '\\' && !escaped;
        in_string || !ch.is_ascii_whitespace()
    });
    kept.collect()
}
