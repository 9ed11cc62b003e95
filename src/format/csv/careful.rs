//! Reads any CSV, a cell at a time, and writes it again as a regular [`Grid`].

use csv_core::{ReadFieldResult, ReaderBuilder, Terminator};

use super::Dialect;
use super::grid::{Grid, MISSING};
use crate::error::{Error, counted};
use crate::format::{Fault, Tolerated};

/// What to do with a row that has too many cells or too few.
#[derive(Clone, Copy)]
pub struct Raggedness {
    pub lenient: bool,
    pub skip_short: bool,
    pub drop_extra: bool,
    pub drop_empty_extra: bool,
    pub has_header: bool,
}

/// A record's cells.
#[derive(Clone, Default)]
pub struct Record {
    text: String,
    /// Each cell's start in the input, its end in `text`, and whether it had quotes.
    cells: Vec<(usize, usize, bool)>,
}

impl Record {
    pub fn len(&self) -> usize {
        self.cells.len()
    }

    pub fn start(&self) -> usize {
        self.cells[0].0
    }

    pub fn texts(&self) -> impl Iterator<Item = &str> + Clone {
        let starts = [0].into_iter().chain(self.cells.iter().map(|(_, end, _)| *end));
        starts.zip(&self.cells).map(|(start, (_, end, _))| &self.text[start..*end])
    }

    fn is_blank(&self) -> bool {
        matches!(self.cells[..], [(_, _, false)]) && self.text.trim().is_empty()
    }
}

pub enum Next {
    Record,
    /// A record was read, but a cell of it goes on after its closing quote.
    Malformed(Fault),
    /// The text ends inside a quote that opened here.
    Unclosed(usize),
    End,
}

/// The records of a text, blank lines included.
pub struct Records<'a> {
    text: &'a str,
    dialect: Dialect,
    reader: csv_core::Reader,
    output: Vec<u8>,
    pub position: usize,
}

impl<'a> Records<'a> {
    pub fn new(text: &'a str, dialect: Dialect) -> Self {
        let mut reader = ReaderBuilder::new();
        reader.delimiter(dialect.delimiter).terminator(Terminator::CRLF).escape(dialect.escape);
        let mut reader = reader.quoting(dialect.quote.is_some()).quote(dialect.quote.unwrap_or(b'"')).build();
        // It would drop a byte-order mark from its first input, and here that would be data.
        reader.read_field(b"\n", &mut [0]);
        Records { text, dialect, reader, output: vec![0; 1024], position: 0 }
    }

    fn skip_line(&mut self) {
        let rest = &self.text[self.position..];
        let length = memchr::memchr2(b'\r', b'\n', rest.as_bytes()).unwrap_or(rest.len());
        self.position =
            self.text.len().min(self.position + length + 1 + usize::from(rest[length..].starts_with("\r\n")));
    }

    /// Reads one cell into `output`. Gives its length there, its end in the text, and whether it ends the record.
    fn field(&mut self) -> Option<(usize, usize, bool)> {
        let mut written = 0;
        loop {
            let rest = &self.text.as_bytes()[self.position..];
            // `csv_core` would take the end of the input for the end of a quoted cell.
            let (result, read, added) =
                self.reader.read_field(if rest.is_empty() { b"\n" } else { rest }, &mut self.output[written..]);
            (self.position, written) = (self.position + read.min(rest.len()), written + added);
            match result {
                ReadFieldResult::Field { record_end } => {
                    return Some((written, self.position - usize::from(!rest.is_empty()), record_end));
                }
                ReadFieldResult::OutputFull => self.output.resize(2 * self.output.len(), 0),
                _ if rest.is_empty() => return None,
                _ => {}
            }
        }
    }

    pub fn read(&mut self, record: &mut Record) -> Next {
        record.text.clear();
        record.cells.clear();
        while self.dialect.comments && self.text[self.position..].starts_with('#') {
            self.skip_line();
        }
        match self.text.as_bytes().get(self.position) {
            None => return Next::End,
            Some(b'\r' | b'\n') => {
                record.cells.push((self.position, 0, false));
                self.skip_line();
                return Next::Record;
            }
            Some(_) => {}
        }
        let (mut outcome, mut continued) = (Next::Record, None);
        loop {
            let start = self.position;
            let Some((length, end, ends_record)) = self.field() else { return Next::Unclosed(start) };
            let (raw, text) = (&self.text.as_bytes()[start..end], String::from_utf8_lossy(&self.output[..length]));
            let quoted = raw.first().is_some_and(|first| Some(*first) == self.dialect.quote);
            if quoted {
                let closed = raw.trim_ascii_end();
                if self.closing_quote(closed) != Some(closed.len() - 1) {
                    let error = Error::invalid("a quoted cell goes on after its closing quote");
                    outcome = Next::Malformed(Fault {
                        offset: start,
                        error: error.hint("write a quote inside a cell twice"),
                    });
                }
                record.text.push_str(&text[..text.len() - (raw.len() - closed.len()).min(text.len())]);
            } else if self.unescape(&text, &mut record.text) && !ends_record {
                record.text.push(self.dialect.delimiter.into());
                continued.get_or_insert(start);
                continue;
            }
            record.cells.push((continued.take().unwrap_or(start), record.text.len(), quoted));
            if ends_record {
                self.position += usize::from(self.text[end..].starts_with("\r\n"));
                return outcome;
            }
        }
    }

    /// Where the quote that opens a cell is closed. `csv_core` reads on from there without a word.
    fn closing_quote(&self, cell: &[u8]) -> Option<usize> {
        let mut at = 1;
        loop {
            match &cell[at.min(cell.len())..] {
                [] => return None,
                [first, second, ..] if Some(*first) == self.dialect.escape || [*first, *second] == [cell[0]; 2] => {
                    at += 2
                }
                [first, ..] if *first == cell[0] => return Some(at),
                _ => at += 1,
            }
        }
    }

    /// `csv_core` knows escapes only inside quotes. Returns whether the cell ends with one, which escapes the
    /// delimiter after it.
    fn unescape(&self, text: &str, out: &mut String) -> bool {
        let Some(escape) = self.dialect.escape.map(char::from) else {
            out.push_str(text);
            return false;
        };
        let mut escaped = false;
        out.extend(text.chars().filter(|ch| {
            escaped = !escaped && *ch == escape;
            !escaped
        }));
        escaped
    }
}

pub struct Rewritten {
    pub grid: Grid<'static>,
    pub unfinished: Option<(usize, Fault)>,
    /// The grid stops before a row that has this fault.
    pub fault: Option<Fault>,
}

pub fn rewrite(text: &str, dialect: Dialect, width: usize, rules: Raggedness, tolerated: &mut Tolerated) -> Rewritten {
    let (mut records, mut record) = (Records::new(text, dialect), Record::default());
    let (mut out, mut starts, mut origins) = (String::with_capacity(text.len()), vec![0], Vec::new());
    let (mut unfinished, mut fault) = (None, None);
    while fault.is_none() {
        let start = records.position;
        let problem = match records.read(&mut record) {
            Next::End => break,
            Next::Unclosed(offset) => {
                let error = Error::invalid("a quote opens here and is never closed");
                let error =
                    error.hint("close it, or if quotes are plain text set 'csv.disable-quote-character' = 'true'");
                unfinished = Some((start, Fault { offset, error }));
                break;
            }
            Next::Malformed(fault) => Some(fault),
            Next::Record if width > 1 && record.is_blank() => continue,
            Next::Record => check_width(&record, width, rules),
        };
        match problem {
            Some(problem) if !rules.lenient => {
                fault = Some(problem);
                continue;
            }
            Some(problem) => {
                tolerated.note(problem.offset, || problem.error);
                if record.len() >= width || rules.skip_short {
                    tolerated.skipped_rows += 1;
                    continue;
                }
                tolerated.nulled_values += (width - record.len()) as u64;
            }
            None => {}
        }
        let cells =
            record.texts().zip(&record.cells).map(|(text, (origin, _, quoted))| (text, *origin as u32, *quoted));
        for (text, origin, quoted) in cells.chain(std::iter::repeat(("", MISSING, false))).take(width) {
            match dialect.quote.map(char::from).filter(|quote| quoted || text.starts_with(*quote)) {
                Some(quote) => {
                    out.push(quote);
                    text.split_inclusive(quote).for_each(|piece| {
                        out.extend([piece, if piece.ends_with(quote) { &piece[piece.len() - 1..] } else { "" }])
                    });
                    out.push(quote);
                }
                None => out.push_str(text),
            }
            out.push(',');
            starts.push(out.len() as u32);
            origins.push(origin);
        }
    }
    Rewritten {
        grid: Grid { text: out.into(), starts, width, quote: dialect.quote, origins: Some(origins), line_feeds: None },
        unfinished,
        fault,
    }
}

fn check_width(record: &Record, width: usize, rules: Raggedness) -> Option<Fault> {
    let extra_is_fine =
        || rules.drop_extra || (rules.drop_empty_extra && record.texts().skip(width).all(str::is_empty));
    if record.len() == width || (record.len() > width && extra_is_fine()) {
        return None;
    }
    let expected = match rules.has_header {
        true => format!("the header has {width}"),
        false => format!("the table has {}", counted(width, "column")),
    };
    let error = Error::invalid(format!("the row has {}, but {expected}", counted(record.len(), "cell")));
    let hint =
        "check the columns, the quotes and 'csv.field-delimiter', or set 'csv.ignore-parse-errors' = 'true' to read on";
    Some(Fault { offset: record.start(), error: error.hint(hint) })
}
