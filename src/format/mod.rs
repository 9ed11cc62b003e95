//! Bytes to batches and back. A format does not know where its bytes come from.

mod cdc;
pub mod cell;
pub mod csv;
pub mod json;
mod raw;
mod reader;

use std::sync::Arc;

use arrow_buffer::Buffer;
use encoding_rs::Encoding;

use crate::catalog::{OptionSpec, Options};
use crate::data::{ChangeBatch, Column, Zone};
use crate::error::{Error, Result, quoted};
use crate::sql::ast::Ident;

pub use reader::{Block, Damage, MAX_RECORD_BYTES, Opening, TextReader};

pub static FORMATS: &[Format] =
    &[csv::FORMAT, json::FORMAT, raw::FORMAT, cdc::DEBEZIUM, cdc::CANAL, cdc::MAXWELL, cdc::OGG];

pub struct Format {
    pub name: &'static str,
    pub summary: &'static str,
    /// The endings of its files. Unless a table says otherwise, a file is in the first format that has its ending.
    pub extensions: &'static [&'static str],
    /// Whether its records may be updates and deletes.
    pub is_changelog: bool,
    pub options: &'static [OptionSpec],
    pub opener: MakeOpener,
    pub encoder: fn(&Shape) -> Result<Arc<dyn Encoder>>,
}

/// The positions are those of the columns to decode.
type MakeOpener = fn(&Shape, &[usize]) -> Result<Arc<dyn Opener>>;

/// A table, as a format sees it.
#[derive(Clone)]
pub struct Shape {
    pub columns: Vec<Column>,
    pub options: Options,
    pub zone: Zone,
    pub has_primary_key: bool,
}

/// The encoding that an option names.
pub fn encoding_named(name: &Ident) -> Result<&'static Encoding> {
    Encoding::for_label_no_replacement(name.text.as_bytes()).ok_or_else(|| {
        let error = Error::invalid(format!("{} is not an encoding", quoted(&name.text))).at(&name.span);
        error.hint("use a name such as 'windows-1252', 'EUC-KR' or 'UTF-16LE'")
    })
}

/// Works out from the start of a file how to read the rest.
pub trait Opener: Send + Sync {
    /// `head` is whole lines. `None` asks for more of them, and is no answer when `head` is all there is.
    fn open(&self, head: &str, is_all: bool) -> Result<Option<Layout>, Fault>;

    /// If there is one, the files are not text and have no header, and this reads them.
    fn binary(&self) -> Option<Arc<dyn BinaryDecoder>> {
        None
    }
}

pub struct Layout {
    /// The length of what comes before the data, such as a header.
    pub skip: usize,
    pub decoder: Arc<dyn Decoder>,
    /// Whether what the format's encoder writes can be added to this file and read back.
    pub appendable: bool,
}

pub trait Decoder: Send + Sync {
    /// `text` is whole lines, starts at the start of a record, and lies in `buffer`.
    fn decode(&self, buffer: &Buffer, text: &str) -> Result<Decoded, Fault>;
}

pub trait BinaryDecoder: Send + Sync {
    /// `buffer` is whole records, each ended by a line feed or by the end of the file.
    fn decode_bytes(&self, buffer: &Buffer) -> Result<Decoded, Fault>;
}

#[derive(Default)]
pub struct Decoded {
    pub batch: ChangeBatch,
    /// Where each row starts in the text.
    pub starts: Vec<u32>,
    /// How many the text has, if the decoder came to count them.
    pub line_feeds: Option<u64>,
    /// A last record that goes on past the text: where it starts, and the fault if nothing follows.
    pub unfinished: Option<(usize, Fault)>,
    pub tolerated: Tolerated,
}

/// What is wrong at an offset in the text.
#[derive(Clone)]
pub struct Fault {
    pub offset: usize,
    pub error: Error,
}

/// The faults that `ignore-parse-errors` let pass.
#[derive(Default)]
pub struct Tolerated {
    pub skipped_rows: u64,
    pub nulled_values: u64,
    pub first: Option<Fault>,
}

impl Tolerated {
    fn note(&mut self, offset: usize, error: impl FnOnce() -> Error) {
        if self.first.as_ref().is_none_or(|first| offset < first.offset) {
            self.first = Some(Fault { offset, error: error() });
        }
    }
}

/// Turns batches into bytes. It may run on any worker.
pub trait Encoder: Send + Sync {
    /// What comes before the first row of a whole file.
    fn header(&self) -> Vec<u8> {
        Vec::new()
    }

    /// Appends the batch's rows.
    fn encode(&self, batch: &ChangeBatch, out: &mut Vec<u8>) -> Result<()>;
}
