//! Reads a stream of bytes in order: its encoding, its header, records that span blocks, and line numbers.

use std::sync::Arc;

use arrow_buffer::Buffer;
use encoding_rs::{DecoderResult, Encoding, UTF_8};

use super::{BinaryDecoder, Decoded, Decoder, Fault, Opener};
use crate::data::ChangeBatch;
use crate::error::{DataPlace, Error, Result};

pub const MAX_RECORD_BYTES: usize = 64 << 20;

/// The bad data that `ignore-parse-errors` let pass.
#[derive(Clone, Debug, Default)]
pub struct Damage {
    /// Rows that were left out.
    pub skipped_rows: u64,
    /// Values that were read as NULL.
    pub nulled_values: u64,
    /// What was wrong with the first.
    pub first: Option<Error>,
}

impl Damage {
    pub(crate) fn add(&mut self, other: Damage) {
        self.skipped_rows += other.skipped_rows;
        self.nulled_values += other.nulled_values;
        self.first = self.first.take().or(other.first);
    }
}

/// How the data of one file is read, once its start has been seen.
#[derive(Clone)]
pub struct Opening {
    decoder: Arc<dyn BinaryDecoder>,
    /// LF, or CR in a file whose lines end with that alone.
    pub line_end: u8,
    /// The bytes before the data.
    pub skip: usize,
    /// The line on which the data starts.
    first_line: u64,
    pub appendable: bool,
}

/// Whole lines, decoded. Any worker can make one, before its line number is known.
pub struct Block {
    bytes: Buffer,
    line_end: u8,
    decoded: Result<Decoded, Fault>,
    lines: u64,
    /// The file and the block's first line, once it is accepted.
    origin: Option<(Arc<str>, u64)>,
}

fn record_too_long() -> Error {
    Error::invalid("a record is longer than 64 MB")
        .hint("check the table's format, and look for a quote that is not closed")
}

fn bad_bytes(encoding: &'static Encoding) -> Error {
    Error::invalid(format!("the text is not valid {}", encoding.name()))
        .hint("if the file is text, name its encoding in the table's options, as in 'encoding' = 'windows-1252'")
}

fn as_text(bytes: &[u8]) -> Result<&str, Fault> {
    simdutf8::compat::from_utf8(bytes).map_err(|error| Fault { offset: error.valid_up_to(), error: bad_bytes(UTF_8) })
}

impl BinaryDecoder for Arc<dyn Decoder> {
    fn decode_bytes(&self, buffer: &Buffer) -> Result<Decoded, Fault> {
        self.decode(buffer, as_text(buffer)?)
    }
}

fn count_lines(bytes: &[u8], line_end: u8) -> u64 {
    memchr::memchr_iter(line_end, bytes).count() as u64
}

/// The place of an offset in `bytes`, which start on `first_line`.
fn place(file: &str, first_line: u64, bytes: &[u8], line_end: u8, offset: usize) -> DataPlace {
    let before = &bytes[..offset.min(bytes.len())];
    let line_start = memchr::memrchr(line_end, before).map_or(0, |end| end + 1);
    let column = String::from_utf8_lossy(&before[line_start..]).chars().count() as u64 + 1;
    DataPlace { file: file.into(), line: first_line + count_lines(before, line_end), column: Some(column) }
}

/// The length of the whole lines in `bytes`.
fn whole_lines(bytes: &[u8], line_end: u8, is_all: bool) -> usize {
    if is_all { bytes.len() } else { memchr::memrchr(line_end, bytes).map_or(0, |end| end + 1) }
}

impl Opening {
    /// `head` is the start of UTF-8 text. `None` asks for more of it.
    pub fn find(opener: &dyn Opener, file: &str, head: &[u8], is_all: bool) -> Result<Option<Opening>> {
        if let Some(decoder) = opener.binary() {
            return Ok(Some(Opening { decoder, line_end: b'\n', skip: 0, first_line: 1, appendable: true }));
        }
        let text = head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(head);
        let line_end = match memchr::memchr2(b'\r', b'\n', text).map(|end| (text[end], text.get(end + 1))) {
            Some((b'\r', Some(next))) if *next != b'\n' => b'\r',
            Some((b'\r', None)) | None if !is_all => return Ok(None),
            _ => b'\n',
        };
        let lines = &text[..whole_lines(text, line_end, is_all)];
        let layout = as_text(lines).and_then(|lines| opener.open(lines, is_all));
        let layout = layout.map_err(|fault| fault.error.in_data(place(file, 1, text, line_end, fault.offset)))?;
        Ok(layout.map(|layout| Opening {
            decoder: Arc::new(layout.decoder),
            line_end,
            skip: head.len() - text.len() + layout.skip,
            first_line: 1 + count_lines(&text[..layout.skip], line_end),
            appendable: layout.appendable,
        }))
    }

    pub fn decode(&self, bytes: Buffer) -> Block {
        // Lines are gathered only up to the first that is too long, so that can only be the last.
        let last_line = whole_lines(bytes.strip_suffix(&[self.line_end]).unwrap_or(&bytes), self.line_end, false);
        let decoded = match bytes.len() - last_line > MAX_RECORD_BYTES {
            true => Err(Fault { offset: last_line, error: record_too_long() }),
            false => self.decoder.decode_bytes(&bytes),
        };
        let counted = decoded.as_ref().ok().and_then(|decoded| decoded.line_feeds).filter(|_| self.line_end == b'\n');
        let lines = counted.unwrap_or_else(|| count_lines(&bytes, self.line_end));
        Block { lines, line_end: self.line_end, bytes, decoded, origin: None }
    }
}

impl Block {
    /// The rows, or none if there is a fault.
    pub fn batch(&self) -> ChangeBatch {
        self.decoded.as_ref().map(|decoded| decoded.batch.clone()).unwrap_or_default()
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    fn place(&self, offset: usize) -> Option<DataPlace> {
        self.origin.as_ref().map(|(file, line)| place(file, *line, &self.bytes, self.line_end, offset))
    }

    fn placed(&self, fault: &Fault) -> Error {
        self.place(fault.offset).into_iter().fold(fault.error.clone(), Error::in_data)
    }

    pub fn place_of_row(&self, row: usize) -> Option<DataPlace> {
        let start = *self.decoded.as_ref().ok()?.starts.get(row)?;
        Some(DataPlace { column: None, ..self.place(start as usize)? })
    }

    /// The line on which each of these rows starts. They are in rising order.
    pub fn lines_of(&self, rows: &[usize]) -> Vec<u64> {
        let (Ok(decoded), Some((_, first))) = (&self.decoded, &self.origin) else { return Vec::new() };
        let starts = rows.iter().map_while(|row| decoded.starts.get(*row)).map(|start| *start as usize);
        let lines = starts.scan((0, *first), |(counted, line), start| {
            *line += count_lines(self.bytes.get(*counted..start).unwrap_or_default(), self.line_end);
            *counted = start;
            Some(*line)
        });
        lines.collect()
    }

    pub fn damage(&self) -> Damage {
        let Ok(Decoded { tolerated, .. }) = &self.decoded else { return Damage::default() };
        let first = tolerated.first.as_ref().map(|fault| self.placed(fault));
        Damage { skipped_rows: tolerated.skipped_rows, nulled_values: tolerated.nulled_values, first }
    }
}

/// Takes one file's bytes or blocks in order.
pub struct TextReader {
    file: Arc<str>,
    opener: Arc<dyn Opener>,
    /// Absent for bytes that are known to be UTF-8, or are not text.
    transcoder: Option<encoding_rs::Decoder>,
    opening: Option<Opening>,
    /// Text that is not yet a whole record, and the line on which it starts.
    carried: Vec<u8>,
    line: u64,
    /// The fault in `carried` if the record that it starts never ends.
    unfinished: Option<Error>,
    /// How long `carried` must be before it is worth another look. This keeps a long record linear in cost.
    retry_at: usize,
}

impl TextReader {
    /// For a file from its first byte. A byte-order mark overrides the encoding.
    pub fn new(file: Arc<str>, opener: Arc<dyn Opener>, encoding: &'static Encoding) -> Self {
        let transcoder = opener.binary().is_none().then(|| encoding.new_decoder());
        TextReader {
            file,
            opener,
            transcoder,
            opening: None,
            carried: Vec::new(),
            line: 1,
            unfinished: None,
            retry_at: 0,
        }
    }

    /// Goes on after the header of a UTF-8 file that was opened elsewhere, unless that is done already.
    pub fn resume(&mut self, opening: &Opening) {
        if self.opening.is_none() {
            (self.opening, self.transcoder, self.line) = (Some(opening.clone()), None, opening.first_line);
        }
    }

    /// Whether the next byte starts a record, as a block that was decoded ahead of its turn assumes.
    pub fn is_between_records(&self) -> bool {
        self.carried.is_empty()
    }

    /// Takes the next bytes, cut anywhere, and gives the whole records that there are.
    pub fn feed(&mut self, bytes: &[u8], is_last: bool) -> Result<Option<Block>> {
        self.append(bytes, is_last)?;
        if !is_last && self.carried.len() < self.retry_at {
            return Ok(None);
        }
        if self.opening.is_none() {
            self.opening = Opening::find(&*self.opener, &self.file, &self.carried, is_last)?;
            if let Some(opening) = &self.opening {
                self.carried.drain(..opening.skip);
                self.line = opening.first_line;
            }
        }
        let lines = |opening: &Opening| whole_lines(&self.carried, opening.line_end, is_last);
        let Some(opening) = self.opening.as_ref().filter(|opening| lines(opening) > 0) else {
            return self.check_carried().map(|()| None);
        };
        let rest = self.carried.split_off(lines(opening));
        let block = opening.decode(std::mem::replace(&mut self.carried, rest).into());
        self.accept(block, is_last).map(Some)
    }

    fn append(&mut self, bytes: &[u8], is_last: bool) -> Result<()> {
        let Some(transcoder) = &mut self.transcoder else {
            self.carried.extend_from_slice(bytes);
            return Ok(());
        };
        let start = self.carried.len();
        let room = transcoder.max_utf8_buffer_length_without_replacement(bytes.len()).ok_or_else(record_too_long)?;
        self.carried.resize(start + room, 0);
        let (result, _, written) =
            transcoder.decode_to_utf8_without_replacement(bytes, &mut self.carried[start..], is_last);
        self.carried.truncate(start + written);
        match (result, transcoder.encoding()) {
            (DecoderResult::InputEmpty, _) => Ok(()),
            (_, encoding) => Err(bad_bytes(encoding).in_data(self.place_in_carried(self.carried.len()))),
        }
    }

    fn place_in_carried(&self, offset: usize) -> DataPlace {
        place(
            &self.file,
            self.line,
            &self.carried,
            self.opening.as_ref().map_or(b'\n', |opening| opening.line_end),
            offset,
        )
    }

    fn check_carried(&mut self) -> Result<()> {
        const SHORT_RECORD: usize = 1 << 16;
        self.retry_at =
            if self.carried.len() > SHORT_RECORD { (2 * self.carried.len()).min(MAX_RECORD_BYTES + 1) } else { 0 };
        if self.carried.len() <= MAX_RECORD_BYTES {
            return Ok(());
        }
        let start = self.unfinished.as_ref().and_then(|error| error.data.clone());
        Err(record_too_long().in_data(start.unwrap_or_else(|| self.place_in_carried(0))))
    }

    /// Takes the next block, which gets its line number.
    pub fn accept(&mut self, mut block: Block, is_last: bool) -> Result<Block> {
        block.origin = Some((self.file.clone(), self.line));
        let decoded = block.decoded.as_ref().map_err(|fault| block.placed(fault))?;
        self.line += block.lines;
        self.unfinished = decoded.unfinished.as_ref().map(|(_, fault)| block.placed(fault));
        if let Some((start, _)) = decoded.unfinished {
            self.line -= count_lines(&block.bytes[start..], block.line_end);
            self.carried.splice(..0, block.bytes[start..].iter().copied());
        }
        match &self.unfinished {
            Some(error) if is_last => Err(error.clone()),
            _ => self.check_carried().map(|()| block),
        }
    }
}
