//! The `raw` format: each line is one string.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_buffer::Buffer;

use super::{Decoded, Decoder, Encoder, Fault, Format, Layout, Opener, Shape};
use crate::data::{ChangeBatch, ColumnBuilder, TypeKind};
use crate::error::{Error, Result};

pub const FORMAT: Format = Format {
    name: "raw",
    summary: "Each line is the value of the table's one STRING column.",
    extensions: &["txt", "log"],
    is_changelog: false,
    options: &[],
    opener: |shape, wanted| Ok(Arc::new(Raw::new(shape, !wanted.is_empty())?)),
    encoder: |shape| Ok(Arc::new(Raw::new(shape, true)?)),
};

#[derive(Clone)]
struct Raw {
    wanted: bool,
}

impl Raw {
    fn new(shape: &Shape, wanted: bool) -> Result<Raw> {
        match &shape.columns[..] {
            [only] if only.ty.kind.is_text() => Ok(Raw { wanted }),
            _ => Err(Error::unsupported("the raw format for any table but one of a single STRING column")),
        }
    }
}

impl Opener for Raw {
    fn open(&self, _: &str, _: bool) -> Result<Option<Layout>, Fault> {
        Ok(Some(Layout { skip: 0, decoder: Arc::new(self.clone()), appendable: true }))
    }
}

impl Decoder for Raw {
    fn decode(&self, buffer: &Buffer, text: &str) -> Result<Decoded, Fault> {
        let (mut column, mut starts) = (ColumnBuilder::over(buffer, &TypeKind::STRING, 0), Vec::new());
        for (start, line) in lines(text) {
            starts.push(start as u32);
            column.push_text(line);
        }
        let batch = ChangeBatch::inserts(self.wanted.then(|| column.finish()).into_iter().collect(), starts.len());
        Ok(Decoded { batch, starts, ..Decoded::default() })
    }
}

/// Each line with its offset and without its LF, CRLF or CR.
pub fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let (start, rest) = (next, text.get(next..).filter(|rest| !rest.is_empty())?);
        let length = memchr::memchr2(b'\n', b'\r', rest.as_bytes()).unwrap_or(rest.len());
        next += length + if rest[length..].starts_with("\r\n") { 2 } else { 1 };
        Some((start, &rest[..length]))
    })
}

impl Encoder for Raw {
    fn encode(&self, batch: &ChangeBatch, out: &mut Vec<u8>) -> Result<()> {
        for line in batch.columns[0].as_string_view() {
            out.extend_from_slice(line.unwrap_or_default().as_bytes());
            out.push(b'\n');
        }
        Ok(())
    }
}
