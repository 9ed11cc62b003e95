//! Prints a result as it comes, in constant memory.

mod lines;
mod table;

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;

use weir::{ChangeBatch, Column, Encoder, Error, Query, Result, Sink};

use self::lines::{Lines, MARKDOWN, TSV};

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum OutputFormat {
    /// A table with borders, redrawn live on a terminal
    #[default]
    Table,
    /// Comma-separated, with a header
    Csv,
    /// Tab-separated, with a header; NULL is \N
    Tsv,
    /// One object a line
    Json,
    /// A Markdown table
    Markdown,
}

/// With `changelog`, each row starts with its kind.
pub fn printer(query: &Query, format: OutputFormat, changelog: bool) -> Box<dyn Sink> {
    let columns: Vec<Column> =
        changelog.then(Column::of_kinds).into_iter().chain(query.columns().iter().cloned()).collect();
    let (zone, is_live) = (query.zone(), query.is_live());
    let encoder: Arc<dyn Encoder> = match format {
        OutputFormat::Table => return Box::new(table::TablePrinter::new(columns, zone, changelog, is_live)),
        OutputFormat::Csv => weir::csv_encoder(&columns, zone),
        OutputFormat::Json => weir::json_encoder(&columns, zone),
        OutputFormat::Tsv => Arc::new(Lines { columns, zone, style: &TSV }),
        OutputFormat::Markdown => Arc::new(Lines { columns, zone, style: &MARKDOWN }),
    };
    Box::new(Printer { header: encoder.header(), encoder: with_kinds(encoder, changelog), is_live })
}

pub fn print(bytes: &[u8]) -> Result<()> {
    let mut stdout = io::stdout().lock();
    let written = if stdout.is_terminal() {
        let mut safe = Vec::new();
        for piece in bytes.split_inclusive(|byte| matches!(byte, b'\n' | b'\t')) {
            let (text, separator) =
                piece.split_at(piece.len() - usize::from(matches!(piece.last(), Some(b'\n' | b'\t'))));
            let start = safe.len();
            safe.extend_from_slice(text);
            weir::escape_controls(&mut safe, start);
            safe.extend_from_slice(separator);
        }
        stdout.write_all(&safe)
    } else {
        stdout.write_all(bytes)
    };
    written.map_err(|error| Error::io("print the result", &error))
}

struct WithKinds(Arc<dyn Encoder>);

fn with_kinds(encoder: Arc<dyn Encoder>, changelog: bool) -> Arc<dyn Encoder> {
    if changelog { Arc::new(WithKinds(encoder)) } else { encoder }
}

impl Encoder for WithKinds {
    fn encode(&self, batch: &ChangeBatch, out: &mut Vec<u8>) -> Result<()> {
        self.0.encode(&batch.with_kind_column(), out)
    }
}

struct Printer {
    encoder: Arc<dyn Encoder>,
    /// Held back until there is a row, so that a query that fails at once prints nothing.
    header: Vec<u8>,
    is_live: bool,
}

impl Printer {
    fn print_header(&mut self) -> Result<()> {
        if self.header.is_empty() { Ok(()) } else { print(&std::mem::take(&mut self.header)) }
    }
}

impl Sink for Printer {
    fn encoder(&self) -> Option<Arc<dyn Encoder>> {
        Some(self.encoder.clone())
    }

    fn write(&mut self, _: &ChangeBatch, encoded: &[u8]) -> Result<()> {
        self.print_header()?;
        print(encoded)
    }

    fn flush(&mut self) -> Result<()> {
        if self.is_live { self.print_header() } else { Ok(()) }
    }

    fn finish(&mut self, complete: bool) -> Result<()> {
        if complete { self.print_header() } else { Ok(()) }
    }
}
