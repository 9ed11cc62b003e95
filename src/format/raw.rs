//! The `raw` format: each line is one value.
//!
//! A string is read as the text of any other format is, unless `raw.charset` is set. Everything else is bytes that
//! end at a line feed.

use std::sync::Arc;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_buffer::Buffer;

use super::{BinaryDecoder, Decoded, Decoder, Encoder, Fault, Format, Layout, Opener, Shape};
use crate::catalog::OptionSpec;
use crate::catalog::OptionType::{Choice, Text};
use crate::data::{ChangeBatch, Charset, ColumnBuilder, Layout as Held, TypeKind, column};
use crate::error::{Error, Result, counted, quoted};

const CHARSET: OptionSpec = OptionSpec::new("raw.charset", Text, "The encoding of a string.").or("UTF-8");
const ENDIANNESS: OptionSpec =
    OptionSpec::new("raw.endianness", Choice(&["big-endian", "little-endian"]), "The order of a number's bytes.")
        .or("big-endian");

pub const FORMAT: Format = Format {
    name: "raw",
    summary: "Each line is the value of the table's one column: a string, bytes, or the bytes of a BOOLEAN or a number.",
    extensions: &["txt", "log"],
    is_changelog: false,
    options: &[CHARSET, ENDIANNESS],
    opener: |shape, wanted| Ok(Arc::new(Raw::new(shape, !wanted.is_empty())?)),
    encoder: |shape| match Raw::new(shape, true)? {
        Raw { charset, .. } if charset.is_utf16() => {
            Err(Error::unsupported("writing UTF-16").hint("remove 'raw.charset'"))
        }
        raw => Ok(Arc::new(raw)),
    },
};

#[derive(Clone)]
struct Raw {
    kind: TypeKind,
    /// How many bytes a BOOLEAN or a number has.
    width: Option<usize>,
    charset: Charset,
    charset_name: String,
    little_endian: bool,
    wanted: bool,
}

impl Raw {
    fn new(shape: &Shape, wanted: bool) -> Result<Raw> {
        let [only] = &shape.columns[..] else {
            let error = Error::invalid(format!("the raw format has one column, not {}", shape.columns.len()));
            return Err(error.hint("compute the others from it, or use another format"));
        };
        let kind = only.ty.kind.clone();
        let width = match kind {
            TypeKind::Boolean | TypeKind::TinyInt => Some(1),
            TypeKind::SmallInt => Some(2),
            TypeKind::Int | TypeKind::Float => Some(4),
            TypeKind::BigInt | TypeKind::Double => Some(8),
            _ if matches!(kind.layout(), Held::Text | Held::Bytes) => None,
            _ => {
                let error = Error::invalid(format!("the raw format cannot hold {kind}"));
                return Err(error.hint("declare a STRING and CAST it"));
            }
        };
        let charset_name = shape.options.text(&CHARSET).unwrap_or_default().to_owned();
        let at_option =
            |error: Error| shape.options.given(CHARSET.key).into_iter().fold(error, |error, name| error.at(&name.span));
        let charset = Charset::named(&charset_name).map_err(at_option)?;
        Ok(Raw {
            kind,
            width,
            charset,
            charset_name,
            little_endian: shape.options.is(&ENDIANNESS, "little-endian"),
            wanted,
        })
    }

    fn push(&self, line: &[u8], out: &mut ColumnBuilder) -> Result<()> {
        // A CR that a number needs is no part of the line's end.
        let line = line.strip_suffix(b"\r").filter(|_| self.width != Some(line.len())).unwrap_or(line);
        match self.width {
            None if self.kind.is_text() => {
                let (text, malformed) = self.charset.decode(line);
                if malformed {
                    let error = Error::invalid(format!("the text is not valid {}", self.charset_name));
                    return Err(error.hint("check 'raw.charset'"));
                }
                out.push_text(&text);
            }
            None => out.push_bytes(line.into()),
            Some(_) if line.is_empty() => out.push_null(),
            Some(width) if line.len() != width => {
                let (kind, length) = (&self.kind, counted(line.len(), "byte"));
                let error = Error::invalid(format!("the line has {length}, but a raw {kind} has {width}"));
                return Err(error.hint("for a value that is written out as text, use 'format' = 'csv'"));
            }
            Some(width) => {
                let append = |bits: u64, byte: &u8| bits << 8 | u64::from(*byte);
                let bits = if self.little_endian { line.iter().rfold(0, append) } else { line.iter().fold(0, append) };
                let unused = 64 - 8 * width;
                match self.kind {
                    TypeKind::Boolean => out.push_bool(bits != 0),
                    TypeKind::Float => out.push_float(f32::from_bits(bits as u32).into()),
                    TypeKind::Double => out.push_float(f64::from_bits(bits)),
                    _ => out.push_int((bits << unused) as i64 >> unused),
                }
            }
        }
        Ok(())
    }

    fn write(&self, values: &dyn Array, row: usize, out: &mut Vec<u8>) -> Result<()> {
        let bits = match self.kind.layout() {
            Held::Text => {
                let text = values.as_string_view().value(row);
                let lossy = self.charset.encode(text, out);
                let lost = || Error::invalid(format!("{} cannot hold {}", self.charset_name, quoted(text)));
                return if lossy { Err(lost().hint("remove 'raw.charset' to write UTF-8")) } else { Ok(()) };
            }
            Held::Bytes => {
                out.extend_from_slice(values.as_binary_view().value(row));
                return Ok(());
            }
            Held::Bool => values.as_boolean().value(row).into(),
            Held::Float if self.kind == TypeKind::Float => (column::floats(values)[row] as f32).to_bits().into(),
            Held::Float => column::floats(values)[row].to_bits(),
            _ => column::ints(values)[row] as u64,
        };
        let bytes = bits.to_le_bytes().into_iter().take(self.width.unwrap_or_default());
        if self.little_endian {
            out.extend(bytes)
        } else {
            out.extend(bytes.rev())
        }
        Ok(())
    }

    fn rows(&self, column: ColumnBuilder, starts: Vec<u32>) -> Decoded {
        let batch = ChangeBatch::inserts(self.wanted.then(|| column.finish()).into_iter().collect(), starts.len());
        Decoded { batch, starts, ..Decoded::default() }
    }
}

impl Opener for Raw {
    fn open(&self, _: &str, _: bool) -> Result<Option<Layout>, Fault> {
        Ok(Some(Layout { skip: 0, decoder: Arc::new(self.clone()), appendable: true }))
    }

    fn binary(&self) -> Option<Arc<dyn BinaryDecoder>> {
        (!self.kind.is_text() || !self.charset.is_utf8()).then(|| Arc::new(self.clone()) as _)
    }
}

impl Decoder for Raw {
    fn decode(&self, buffer: &Buffer, text: &str) -> Result<Decoded, Fault> {
        let (mut column, mut starts) = (ColumnBuilder::over(buffer, &TypeKind::STRING, 0), Vec::new());
        for (start, line) in lines(text) {
            starts.push(start as u32);
            column.push_text(line);
        }
        Ok(self.rows(column, starts))
    }
}

impl BinaryDecoder for Raw {
    fn decode_bytes(&self, buffer: &Buffer) -> Result<Decoded, Fault> {
        let (mut column, mut starts, mut offset) = (ColumnBuilder::over(buffer, &self.kind, 0), Vec::new(), 0);
        for line in buffer.split_inclusive(|byte| *byte == b'\n') {
            self.push(line.strip_suffix(b"\n").unwrap_or(line), &mut column)
                .map_err(|error| Fault { offset, error })?;
            starts.push(offset as u32);
            offset += line.len();
        }
        Ok(self.rows(column, starts))
    }
}

/// The line at an offset without its LF, CRLF or CR, and where the next starts.
pub fn line_at(text: &str, start: usize) -> Option<(&str, usize)> {
    let rest = text.get(start..).filter(|rest| !rest.is_empty())?;
    let length = memchr::memchr2(b'\n', b'\r', rest.as_bytes()).unwrap_or(rest.len());
    Some((&rest[..length], start + length + if rest[length..].starts_with("\r\n") { 2 } else { 1 }))
}

/// Each line with its offset.
pub fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut next = 0;
    std::iter::from_fn(move || line_at(text, next).map(|(line, after)| (std::mem::replace(&mut next, after), line)))
}

impl Encoder for Raw {
    fn encode(&self, batch: &ChangeBatch, out: &mut Vec<u8>) -> Result<()> {
        let values = &batch.columns[0];
        for row in 0..batch.rows {
            if values.is_valid(row) {
                self.write(values, row, out)?;
            }
            out.push(b'\n');
        }
        Ok(())
    }
}
