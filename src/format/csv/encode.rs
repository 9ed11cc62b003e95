//! Writes CSV with as few quotes as read back unchanged.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};

use super::{DECIMAL_MARK, Dialect, ELEMENTS, NULL, TRIM};
use crate::data::file_style;
use crate::data::text::{self, Style, Writer};
use crate::data::{ChangeBatch, Column, TypeKind, Zone, column};
use crate::error::{Error, Result, quoted};
use crate::format::{Encoder, Shape};

struct CsvEncoder {
    columns: Vec<Column>,
    dialect: Dialect,
    /// Knows which bytes call for quotes.
    rules: csv_core::Writer,
    style: Style,
    null: String,
    /// What separates the parts of a nested value. Without it, they are written as results show them.
    elements: Option<String>,
    quote_spaces: bool,
}

impl CsvEncoder {
    fn new(columns: &[Column], dialect: Dialect, style: Style) -> Self {
        let mut rules = csv_core::WriterBuilder::new();
        rules.delimiter(dialect.delimiter).quote(dialect.quote.unwrap_or(dialect.delimiter));
        dialect.escape.map(|escape| rules.double_quote(false).escape(escape));
        CsvEncoder {
            columns: columns.into(),
            dialect,
            rules: rules.build(),
            style,
            null: String::new(),
            elements: None,
            quote_spaces: false,
        }
    }
}

pub fn for_files(shape: &Shape) -> Result<Arc<dyn Encoder>> {
    let options = &shape.options;
    if options.is(&DECIMAL_MARK, ",") {
        return Err(Error::unsupported("writing numbers with a decimal comma"));
    }
    Ok(Arc::new(CsvEncoder {
        null: options.text(&NULL).unwrap_or_default().into(),
        elements: options.text(&ELEMENTS).map(String::from),
        quote_spaces: options.flag(&TRIM),
        ..CsvEncoder::new(&shape.columns, Dialect::of(shape)?, file_style(false))
    }))
}

/// An encoder of CSV with a header, in which values look as they do in a table and NULL is an empty cell.
pub fn for_results(columns: &[Column], zone: Zone) -> Arc<dyn Encoder> {
    let dialect = Dialect { delimiter: b',', quote: Some(b'"'), escape: None, comments: false };
    Arc::new(CsvEncoder::new(columns, dialect, Style::of_results(zone)))
}

fn unwritable(text: &[u8], why: &str) -> Error {
    Error::invalid(format!("{} cannot be written: {why}", quoted(&String::from_utf8_lossy(text))))
}

impl CsvEncoder {
    fn writer<'a>(&'a self, array: &'a ArrayRef, kind: &TypeKind) -> Result<Writer<'a>> {
        let Some(separator) = self.elements.as_deref().filter(|_| kind.is_nested()) else {
            return Ok(text::writer(array, kind, self.style));
        };
        let part = |array: &'a ArrayRef, kind: &TypeKind| {
            let mut texts = array.as_string_view_opt().into_iter().flatten().flatten();
            match texts.find(|text| text.contains(separator)) {
                Some(text) => {
                    Err(unwritable(text.as_bytes(), "it holds 'csv.array-element-delimiter'").hint("set another one"))
                }
                None => Ok(text::or_null(array, &self.null, text::writer(array, kind, self.style))),
            }
        };
        if let Some(list) = array.as_list_opt::<i32>() {
            let item = part(list.values(), &kind.element().kind)?;
            return Ok(Box::new(move |row, out| {
                text::write_joined(["", separator, ""], column::items(list, row), &item, out)
            }));
        }
        let fields = array.as_struct().columns().iter().zip(kind.fields());
        let fields = fields.map(|(array, field)| part(array, &field.ty.kind)).collect::<Result<Vec<_>>>()?;
        Ok(Box::new(move |row, out| {
            text::write_joined(["", separator, ""], &fields, |field, out| field(row, out), out)
        }))
    }

    /// Puts quotes around the cell that starts at `start`, if it would not read back without them.
    #[inline]
    fn protect(&self, start: usize, out: &mut Vec<u8>) -> Result<()> {
        let cell = &out[start..];
        let is_special = self.rules.should_quote(cell) || (self.dialect.comments && cell.starts_with(b"#"));
        if !is_special && cell != self.null.as_bytes() && !(self.quote_spaces && cell.trim_ascii().len() < cell.len()) {
            return Ok(());
        }
        let Some(quote) = self.dialect.quote else {
            return if is_special {
                Err(unwritable(cell, "it needs quotes").hint("remove 'csv.disable-quote-character'"))
            } else {
                Ok(())
            };
        };
        let cell = out.split_off(start);
        out.push(quote);
        for byte in cell {
            if byte == quote || Some(byte) == self.dialect.escape {
                out.push(byte);
            }
            out.push(byte);
        }
        out.push(quote);
        Ok(())
    }
}

impl Encoder for CsvEncoder {
    fn header(&self) -> Vec<u8> {
        let mut writer = csv::WriterBuilder::new();
        match self.dialect.quote {
            Some(quote) => writer.quote(quote),
            None => writer.quote_style(csv::QuoteStyle::Never),
        };
        let mut writer = writer.delimiter(self.dialect.delimiter).from_writer(Vec::new());
        // Writing to memory cannot fail.
        writer.write_record(self.columns.iter().map(|column| &column.name)).ok();
        writer.into_inner().unwrap_or_default()
    }

    fn encode(&self, batch: &ChangeBatch, out: &mut Vec<u8>) -> Result<()> {
        let writers = batch
            .columns
            .iter()
            .zip(&self.columns)
            .map(|(array, column)| Ok((array.nulls(), self.writer(array, &column.ty.kind)?)));
        let writers = writers.collect::<Result<Vec<_>>>()?;
        for row in 0..batch.rows {
            for (index, (nulls, write)) in writers.iter().enumerate() {
                if nulls.is_some_and(|nulls| nulls.is_null(row)) {
                    out.extend_from_slice(self.null.as_bytes());
                } else {
                    let start = out.len();
                    write(row, out);
                    self.protect(start, out)?;
                }
                out.push(if index + 1 == writers.len() { b'\n' } else { self.dialect.delimiter });
            }
        }
        Ok(())
    }
}
