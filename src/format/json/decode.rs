//! Finds the rows in JSON text. If a file's first line is a whole value, each of its lines stands alone, so a bad
//! one cannot swallow the next. Otherwise a value may take any number of lines.

use std::sync::Arc;

use arrow_buffer::Buffer;
use jiter::{Jiter, Peek};

use super::value::{Failure, Fields, ValueReader};
use super::{FAIL_ON_MISSING, LENIENT};
use crate::data::{ChangeBatch, ColumnBuilder, Zone};
use crate::error::{Error, Result};
use crate::format::raw::lines;
use crate::format::{Decoded, Decoder, Fault, Layout, Opener, Shape, Tolerated};

#[derive(Clone)]
pub struct JsonDecoder {
    fields: Arc<Fields>,
    zone: Zone,
    lenient: bool,
    fail_on_missing: bool,
    by_line: bool,
}

/// The rows so far.
struct Rows {
    builders: Vec<ColumnBuilder>,
    starts: Vec<u32>,
    tolerated: Tolerated,
}

impl JsonDecoder {
    pub fn new(shape: &Shape, wanted: &[usize]) -> Self {
        JsonDecoder {
            fields: Fields::new("", &shape.columns, wanted).into(),
            zone: shape.zone,
            lenient: shape.options.flag(&LENIENT),
            fail_on_missing: shape.options.flag(&FAIL_ON_MISSING),
            by_line: true,
        }
    }

    /// Reads every value in `text`, which starts at `base`. A value that fails leaves no row, and is given with
    /// its start.
    fn values(&self, text: &str, base: usize, rows: &mut Rows) -> Result<(), (usize, Failure)> {
        let Rows { builders, starts, tolerated } = rows;
        let json = Jiter::new(text.as_bytes()).with_allow_inf_nan();
        let mut reader = ValueReader {
            json,
            base,
            zone: self.zone,
            lenient: self.lenient,
            fail_on_missing: self.fail_on_missing,
            tolerated,
        };
        while let Ok(peek) = reader.json.peek() {
            let (start, before, nulled) = (reader.json.current_index(), starts.len(), reader.tolerated.nulled_values);
            if let Err(failure) = self.rows_of(peek, &mut reader, builders, starts) {
                builders.iter_mut().for_each(|builder| builder.truncate(before));
                starts.truncate(before);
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
        builders: &mut [ColumnBuilder],
        starts: &mut Vec<u32>,
    ) -> Result<(), Failure> {
        let is_array = peek == Peek::Array;
        let mut next = if is_array { reader.json.known_array()? } else { Some(peek) };
        while let Some(peek) = next {
            let start = reader.json.current_index();
            if peek != Peek::Object {
                reader.json.known_skip(peek)?;
                return Err(Failure::mismatch(start, Error::invalid("a row must be a JSON object, and this is not")));
            }
            reader.object(&self.fields, builders, starts.len())?;
            starts.push((reader.base + start) as u32);
            next = if is_array { reader.json.array_step()? } else { None };
        }
        Ok(())
    }
}

impl Opener for JsonDecoder {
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
        Ok(Some(Layout { skip: 0, decoder: Arc::new(JsonDecoder { by_line, ..self.clone() }), appendable: true }))
    }
}

impl Decoder for JsonDecoder {
    fn decode(&self, buffer: &Buffer, text: &str) -> Result<Decoded, Fault> {
        let builders = self.fields.kinds().map(|kind| ColumnBuilder::over(buffer, kind, 0)).collect();
        let (mut rows, mut unfinished) = (Rows { builders, starts: Vec::new(), tolerated: Tolerated::default() }, None);
        if self.by_line {
            for (start, line) in lines(text) {
                let Err((_, failure)) = self.values(line, start, &mut rows) else { continue };
                let fault = failure.into_fault(start);
                if !self.lenient {
                    return Err(fault);
                }
                rows.tolerated.skipped_rows += 1;
                rows.tolerated.note(fault.offset, || fault.error);
            }
        } else if let Err((start, failure)) = self.values(text, 0, &mut rows) {
            if !failure.is_cut_short() {
                return Err(failure.into_fault(0));
            }
            unfinished = Some((
                start,
                Fault { offset: start, error: Error::invalid("a JSON value starts here and never ends") },
            ));
        }
        let Rows { builders, starts, tolerated } = rows;
        let batch = ChangeBatch::inserts(builders.into_iter().map(ColumnBuilder::finish).collect(), starts.len());
        Ok(Decoded { batch, starts, unfinished, tolerated })
    }
}
