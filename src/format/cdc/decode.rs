//! Turns a message into changes. Its keys come in any order, so it is first cut into parts, and the rows are read
//! once the operation is known.

use jiter::{Jiter, Peek};
use regex::Regex;

use super::logical_types::Schema;
use super::{Envelope, Images, Operation};
use crate::catalog::whole_match;
use crate::data::RowKind;
use crate::error::{Error, Result, listed, quoted};
use crate::format::Shape;
use crate::format::json::{Failure, Records, Rows, ValueReader};

pub struct Messages {
    envelope: &'static Envelope,
    filters: Vec<(&'static str, Regex)>,
    has_primary_key: bool,
}

/// A JSON value that is not null, and where it starts in the parser's text.
#[derive(Clone, Copy)]
struct Part<'a> {
    start: usize,
    text: &'a [u8],
}

#[derive(Default)]
struct Message<'a> {
    /// `Some(Err(_))` has a word that the format does not know.
    operation: Option<Result<Operation, String>>,
    earlier: Option<Part<'a>>,
    later: Option<Part<'a>>,
    schema: Option<Part<'a>>,
    is_tombstone: bool,
    filters_passed: usize,
}

/// What a key of a message holds.
enum Key {
    Operation,
    Earlier,
    Later,
    Schema,
    Payload,
    Filtered(usize),
    Other,
}

impl<'a> Part<'a> {
    /// Passes over the next value. `base` is where the parser's text starts.
    fn next(json: &mut Jiter<'a>, base: usize) -> Result<Option<Part<'a>>, Failure> {
        let peek = json.peek()?;
        let start = json.current_index();
        json.known_skip(peek)?;
        Ok((peek != Peek::Null).then(|| Part { start: base + start, text: json.slice_to_current(start) }))
    }

    fn parser(&self) -> Jiter<'a> {
        Jiter::new(self.text).with_allow_inf_nan()
    }

    fn items(&self) -> Result<Vec<Option<Part<'a>>>, Failure> {
        let (mut json, mut items) = (self.parser(), Vec::new());
        if json.peek()? != Peek::Array {
            return Err(Failure::mismatch(self.start, Error::invalid("this must be an array of rows")));
        }
        let mut next = json.known_array()?;
        while next.is_some() {
            items.push(Part::next(&mut json, self.start)?);
            next = json.array_step()?;
        }
        Ok(items)
    }
}

impl Messages {
    pub(super) fn new(envelope: &'static Envelope, shape: &Shape) -> Result<Messages> {
        let given = envelope.filters.iter().filter_map(|(key, option)| Some((*key, shape.options.given(option.key)?)));
        let filters = given.map(|(key, pattern)| Ok((key, whole_match(pattern)?))).collect::<Result<_>>()?;
        Ok(Messages { envelope, filters, has_primary_key: shape.has_primary_key })
    }

    fn key(&self, name: &str) -> Key {
        let [earlier, later] = self.envelope.image_keys();
        match name {
            _ if name == earlier => Key::Earlier,
            _ if name == later => Key::Later,
            _ if name == self.envelope.operation_key => Key::Operation,
            "schema" if self.envelope.is_connect => Key::Schema,
            "payload" if self.envelope.is_connect => Key::Payload,
            _ => self.filters.iter().position(|(key, _)| *key == name).map_or(Key::Other, Key::Filtered),
        }
    }

    /// Cuts up the object at the parser. Only an outermost one can have a payload.
    fn cut<'a>(&self, json: &mut Jiter<'a>, message: &mut Message<'a>, is_outermost: bool) -> Result<(), Failure> {
        let mut next = json.known_object()?.map(|name| self.key(name));
        while let Some(key) = next {
            match (key, json.peek()?) {
                (Key::Earlier, _) => message.earlier = Part::next(json, 0)?,
                (Key::Later, _) => message.later = Part::next(json, 0)?,
                (Key::Schema, _) if is_outermost => message.schema = Part::next(json, 0)?,
                (Key::Payload, Peek::Object) if is_outermost => self.cut(json, message, false)?,
                (Key::Payload, Peek::Null) => message.is_tombstone = json.known_null().map(|()| true)?,
                (Key::Operation, Peek::String) => {
                    let word = json.known_str()?;
                    let known = self.envelope.operations.iter().find(|(known, _)| *known == word);
                    message.operation = Some(known.map(|(_, operation)| *operation).ok_or_else(|| word.into()));
                }
                (Key::Filtered(filter), Peek::String) => {
                    message.filters_passed += usize::from(self.filters[filter].1.is_match(json.known_str()?));
                }
                (_, peek) => json.known_skip(peek)?,
            }
            next = json.next_key()?.map(|name| self.key(name));
        }
        Ok(())
    }

    fn operation(&self, message: &Message) -> Result<Operation> {
        let Envelope { name, operation_key: key, operations, .. } = self.envelope;
        match &message.operation {
            _ if message.filters_passed < self.filters.len() => Ok(Operation::Nothing),
            Some(Ok(operation)) => Ok(*operation),
            None if message.is_tombstone => Ok(Operation::Nothing),
            None => Err(Error::invalid(format!("the message has no \"{key}\", so it is not {name}"))
                .hint("check the table's format; plain rows are 'json'")),
            Some(Err(word)) => {
                let known = listed(operations.iter().map(|(known, _)| quoted(known)));
                Err(Error::invalid(format!("\"{key}\" is {}, which is none of {known}", quoted(word))))
            }
        }
    }

    /// Adds the changes of one row of a message that starts at `start`.
    fn changes(
        &self,
        (operation, start): (Operation, usize),
        [earlier, later]: [Option<Part>; 2],
        push: &mut impl FnMut(RowKind, &[Part]) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let [earlier_key, later_key] = self.envelope.image_keys();
        let is_whole = self.envelope.images == Images::BeforeAndAfter;
        let lacks = |key: &str| Error::invalid(format!("the message has no row in \"{key}\""));
        let lacks_earlier = |other_way: &str| {
            let hint = format!("{other_way}have the old row logged: {}", self.envelope.remedy);
            Failure::mismatch(start, lacks(earlier_key).hint(hint))
        };
        let later = || later.ok_or_else(|| Failure::mismatch(start, lacks(later_key)));
        match operation {
            Operation::Nothing => Ok(()),
            Operation::Insert => push(RowKind::Insert, &[later()?]),
            Operation::Delete if is_whole => push(RowKind::Delete, &[earlier.ok_or_else(|| lacks_earlier(""))?]),
            Operation::Delete => push(RowKind::Delete, &[later()?]),
            Operation::Update => {
                match earlier {
                    Some(earlier) if is_whole => push(RowKind::UpdateBefore, &[earlier])?,
                    Some(earlier) => push(RowKind::UpdateBefore, &[later()?, earlier])?,
                    // The stored row of that key stands in for it.
                    None if self.has_primary_key => {}
                    None => return Err(lacks_earlier("declare the table's PRIMARY KEY, or ")),
                }
                push(RowKind::UpdateAfter, &[later()?])
            }
        }
    }
}

impl Records for Messages {
    type Memory = Schema;

    fn read(&self, peek: Peek, reader: &mut ValueReader, rows: &mut Rows, schema: &mut Schema) -> Result<(), Failure> {
        let (start, mut message) = (reader.json.current_index(), Message::default());
        if peek != Peek::Object {
            reader.json.known_skip(peek)?;
            let error = || Failure::mismatch(start, Error::invalid("a message must be a JSON object, and this is not"));
            return if peek == Peek::Null { Ok(()) } else { Err(error()) };
        }
        self.cut(&mut reader.json, &mut message, true)?;
        let operation = self.operation(&message).map_err(|error| Failure::mismatch(start, error))?;
        schema.follow(message.schema.map_or(&[], |schema| schema.text));
        let mut push = |kind, layers: &[Part]| {
            let row = rows.starts.len();
            for part in layers {
                let mut inner = ValueReader {
                    json: part.parser(),
                    base: reader.base + part.start,
                    tolerated: &mut *reader.tolerated,
                    convention: self.envelope.is_connect.then_some(&*schema as _),
                    ..*reader
                };
                let read = match inner.json.peek()? {
                    Peek::Object => inner.keys(rows.fields, &mut rows.builders, row),
                    _ => Err(Failure::mismatch(0, Error::invalid("a row must be a JSON object, and this is not"))),
                };
                read.map_err(|failure| Failure::Mismatch(failure.located(part.start).into()))?;
            }
            rows.builders.iter_mut().filter(|out| out.len() == row).for_each(|out| out.push_null());
            rows.starts.push((reader.base + start) as u32);
            rows.kinds.push(kind);
            Ok(())
        };
        match message.later {
            Some(later) if self.envelope.images == Images::DataAndOldArrays && operation != Operation::Nothing => {
                let mut earlier = message.earlier.map_or(Ok(Vec::new()), |earlier| earlier.items())?.into_iter();
                let mut rows = later.items()?.into_iter();
                rows.try_for_each(|row| self.changes((operation, start), [earlier.next().flatten(), row], &mut push))
            }
            later => self.changes((operation, start), [message.earlier, later], &mut push),
        }
    }
}
