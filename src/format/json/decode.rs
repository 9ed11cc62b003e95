//! Finds the rows in JSON text. If a file's first line is a whole value, each of its lines stands alone, so a bad
//! one cannot swallow the next. Otherwise a value may take any number of lines.

use std::sync::Arc;

use arrow_buffer::Buffer;
use jiter::{Jiter, Peek};

use super::uniform::UniformLines;
use super::value::{Failure, Fields, ValueReader};
use super::{FAIL_ON_MISSING, LENIENT};
use crate::data::{ChangeBatch, ColumnBuilder, MAX_BATCH_ROWS, RowKind, TypeKind, Zone};
use crate::error::{Error, Result};
use crate::format::raw::{line_at, lines};
use crate::format::{Decoded, Decoder, Fault, Layout, Opener, Shape, Tolerated};

/// What the values at the top of a document are.
pub trait Records: Send + Sync + 'static {
    /// What is kept from one record of a block to the next.
    type Memory: Default;
    /// Whether a record is an object with the keys of one row.
    const IS_ROW: bool = false;

    /// Adds the rows of the record at the parser.
    fn read(
        &self,
        peek: Peek,
        reader: &mut ValueReader,
        rows: &mut Rows,
        memory: &mut Self::Memory,
    ) -> Result<(), Failure>;
}

/// A producer's own way to spell some values.
pub trait Convention {
    /// Reads the value at the parser if it is spelt so. If not, it leaves the parser and the builder alone.
    fn push(&self, path: &str, kind: &TypeKind, peek: Peek, json: &mut Jiter, out: &mut ColumnBuilder) -> bool;
}

/// Records that are each one row.
pub struct Objects;

impl Records for Objects {
    type Memory = ();
    const IS_ROW: bool = true;

    #[inline]
    fn read(&self, peek: Peek, reader: &mut ValueReader, rows: &mut Rows, (): &mut ()) -> Result<(), Failure> {
        let start = reader.json.current_index();
        if peek != Peek::Object {
            reader.json.known_skip(peek)?;
            return Err(Failure::mismatch(start, Error::invalid("a row must be a JSON object, and this is not")));
        }
        reader.object(rows.fields, &mut rows.builders, rows.starts.len())?;
        rows.starts.push((reader.base + start) as u32);
        Ok(())
    }
}

pub struct JsonDecoder<R> {
    /// The format's name, with which its options start.
    name: &'static str,
    records: Arc<R>,
    fields: Arc<Fields>,
    zone: Zone,
    lenient: bool,
    fail_on_missing: bool,
    by_line: bool,
}

/// The rows so far.
pub struct Rows<'a> {
    pub fields: &'a Fields,
    pub builders: Vec<ColumnBuilder>,
    pub starts: Vec<u32>,
    /// Empty if the format has only inserts.
    pub kinds: Vec<RowKind>,
}

impl Rows<'_> {
    pub(super) fn truncate(&mut self, rows: usize) {
        self.builders.iter_mut().for_each(|builder| builder.truncate(rows));
        self.starts.truncate(rows);
        self.kinds.truncate(rows);
    }
}

impl<R: Records> JsonDecoder<R> {
    pub fn new(name: &'static str, shape: &Shape, wanted: &[usize], records: R) -> Self {
        JsonDecoder {
            name,
            records: records.into(),
            fields: Fields::new("", &shape.columns, wanted).into(),
            zone: shape.zone,
            lenient: shape.options.flag(&LENIENT),
            fail_on_missing: shape.options.flag(&FAIL_ON_MISSING),
            by_line: true,
        }
    }

    /// Reads every value in `text`, which starts at `base`. A value that fails leaves no row, and is given with
    /// its start.
    fn values(
        &self,
        (base, text): (usize, &str),
        rows: &mut Rows,
        memory: &mut R::Memory,
        tolerated: &mut Tolerated,
    ) -> Result<(), (usize, Failure)> {
        let json = Jiter::new(text.as_bytes()).with_allow_inf_nan();
        let mut reader = ValueReader {
            json,
            base,
            zone: self.zone,
            lenient: self.lenient,
            fail_on_missing: self.fail_on_missing,
            tolerated,
            convention: None,
        };
        while let Ok(peek) = reader.json.peek() {
            let (start, before, nulled) =
                (reader.json.current_index(), rows.starts.len(), reader.tolerated.nulled_values);
            if let Err(failure) = self.rows_of(peek, &mut reader, rows, memory) {
                rows.truncate(before);
                reader.tolerated.nulled_values = nulled;
                return Err((base + start, failure));
            }
        }
        Ok(())
    }

    fn rows_of(
        &self,
        peek: Peek,
        reader: &mut ValueReader,
        rows: &mut Rows,
        memory: &mut R::Memory,
    ) -> Result<(), Failure> {
        let is_array = peek == Peek::Array;
        let mut next = if is_array { reader.json.known_array()? } else { Some(peek) };
        while let Some(peek) = next {
            self.records.read(peek, reader, rows, memory)?;
            next = if is_array { reader.json.array_step()? } else { None };
        }
        Ok(())
    }

    fn fault(&self, failure: Failure, base: usize) -> Fault {
        let Fault { offset, error } = failure.located(base);
        let hint = format!("correct it, or set '{}.ignore-parse-errors' = 'true' to read on", self.name);
        Fault { offset, error: error.hint(hint) }
    }
}

impl<R: Records> Opener for JsonDecoder<R> {
    fn open(&self, head: &str, is_all: bool) -> Result<Option<Layout>, Fault> {
        let head = head.trim_start();
        let skip_value =
            |text: &str| Jiter::new(text.as_bytes()).with_allow_inf_nan().next_skip().map_err(Failure::Syntax);
        let first_line = lines(head).next().map_or("", |(_, line)| line);
        let goes_on = skip_value(first_line).is_err_and(|failure| failure.is_cut_short());
        // A first line that was cut off is told from the start of a long value by what follows it.
        let by_line = match skip_value(head) {
            _ if !goes_on => true,
            Err(failure) if failure.is_cut_short() && !is_all && head.lines().nth(2).is_none() => return Ok(None),
            Err(failure) => !failure.is_cut_short() || is_all && head.lines().nth(2).is_none(),
            Ok(()) => false,
        };
        let decoder = JsonDecoder { by_line, records: self.records.clone(), fields: self.fields.clone(), ..*self };
        Ok(Some(Layout { skip: 0, decoder: Arc::new(decoder), appendable: true }))
    }
}

impl<R: Records> Decoder for JsonDecoder<R> {
    fn decode(&self, buffer: &Buffer, text: &str) -> Result<Decoded, Fault> {
        let likely_rows = line_at(text, 0).map_or(0, |(_, length)| (text.len() / length * 5 / 4).min(MAX_BATCH_ROWS));
        let builders = self.fields.kinds().map(|kind| ColumnBuilder::over(buffer, kind, likely_rows)).collect();
        let mut rows =
            Rows { fields: &self.fields, builders, starts: Vec::with_capacity(likely_rows), kinds: Vec::new() };
        let (mut memory, mut tolerated, mut unfinished) = (R::Memory::default(), Tolerated::default(), None);
        if self.by_line {
            let mut uniform =
                (R::IS_ROW && !self.fail_on_missing && self.fields.are_scalars()).then(|| UniformLines::new(self.zone));
            let mut next = 0;
            loop {
                let start = uniform.as_mut().map_or(next, |uniform| uniform.read(text, next, &mut rows));
                let Some((line, after)) = line_at(text, start) else { break };
                next = after;
                let Err((_, failure)) = self.values((start, line), &mut rows, &mut memory, &mut tolerated) else {
                    continue;
                };
                let fault = self.fault(failure, start);
                if !self.lenient {
                    return Err(fault);
                }
                tolerated.skipped_rows += 1;
                tolerated.note(fault.offset, || fault.error);
            }
        } else if let Err((start, failure)) = self.values((0, text), &mut rows, &mut memory, &mut tolerated) {
            if !failure.is_cut_short() {
                return Err(self.fault(failure, 0));
            }
            unfinished = Some((
                start,
                Fault { offset: start, error: Error::invalid("a JSON value starts here and never ends") },
            ));
        }
        let Rows { builders, starts, kinds, .. } = rows;
        let mut batch = ChangeBatch::inserts(builders.into_iter().map(ColumnBuilder::finish).collect(), starts.len());
        batch.kinds = (!kinds.is_empty()).then_some(kinds);
        Ok(Decoded { batch, starts, line_feeds: None, unfinished, tolerated })
    }
}
