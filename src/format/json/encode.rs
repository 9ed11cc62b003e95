//! Writes each row as a JSON object on a line.

use std::cell::Cell;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};

use super::{NULL_KEY, NULL_KEYS, OMIT_NULLS, TIMESTAMPS};
use crate::catalog::Options;
use crate::data::text::{self, Style, Writer};
use crate::data::{ChangeBatch, Column, TypeKind, Zone, column};
use crate::error::{Error, Result};
use crate::format::cell::file_style;
use crate::format::{Encoder, Shape};

struct JsonEncoder {
    columns: Vec<Column>,
    style: Style,
    options: Options,
}

pub fn for_files(shape: &Shape) -> Arc<dyn Encoder> {
    let style = file_style(shape.options.is(&TIMESTAMPS, "ISO-8601"));
    Arc::new(JsonEncoder { columns: shape.columns.clone(), style, options: shape.options.clone() })
}

/// An encoder of one JSON object a line, as the `json` format writes them.
pub fn for_results(columns: &[Column], zone: Zone) -> Arc<dyn Encoder> {
    for_files(&Shape { columns: columns.into(), options: Options::default(), zone, has_primary_key: false })
}

/// Writes as a JSON string what `write` writes.
fn write_string(write: impl FnOnce(&mut Vec<u8>), out: &mut Vec<u8>) {
    out.push(b'"');
    let start = out.len();
    write(out);
    // Without a branch, so that the test is vectorised.
    if out[start..].iter().fold(false, |any, byte| any | (*byte < b' ') | (*byte == b'"') | (*byte == b'\\')) {
        for byte in out.split_off(start) {
            match byte {
                b'"' | b'\\' => out.extend([b'\\', byte]),
                b'\n' => out.extend(br"\n"),
                b'\r' => out.extend(br"\r"),
                b'\t' => out.extend(br"\t"),
                ..b' ' => out.extend(format!(r"\u{byte:04X}").as_bytes()),
                _ => out.push(byte),
            }
        }
    }
    out.push(b'"');
}

impl JsonEncoder {
    /// `null_key` is set when a map has a NULL key that the options do not say how to write.
    fn value<'a>(&'a self, array: &'a ArrayRef, kind: &TypeKind, null_key: &'a Cell<bool>) -> Writer<'a> {
        let plain = || text::writer(array, kind, self.style);
        let write: Writer = match kind {
            TypeKind::Float | TypeKind::Double => {
                let (values, write) = (column::floats(array), plain());
                Box::new(move |row, out| {
                    if values[row].is_finite() { write(row, out) } else { write_string(|out| write(row, out), out) }
                })
            }
            _ if kind.is_numeric() || *kind == TypeKind::Boolean => plain(),
            TypeKind::Array(element) => {
                let list = array.as_list::<i32>();
                let item = self.value(list.values(), &element.kind, null_key);
                Box::new(move |row, out| text::write_joined(["[", ",", "]"], column::items(list, row), &item, out))
            }
            TypeKind::Map(key, value) => self.map(array, [&key.kind, &value.kind], null_key),
            TypeKind::Row(fields) => self.object(array.as_struct().columns(), fields, null_key),
            _ => {
                let write = plain();
                Box::new(move |row, out| write_string(|out| write(row, out), out))
            }
        };
        text::or_null(array, "null", write)
    }

    fn map<'a>(&'a self, array: &'a ArrayRef, [key, value]: [&TypeKind; 2], null_key: &'a Cell<bool>) -> Writer<'a> {
        let (list, options) = (array.as_list::<i32>(), &self.options);
        let (keys, values) = (list.values().as_struct().column(0), list.values().as_struct().column(1));
        let key = text::or_null(keys, options.text(&NULL_KEY).unwrap_or_default(), text::writer(keys, key, self.style));
        let (value, drops, fails) =
            (self.value(values, value, null_key), options.is(&NULL_KEYS, "DROP"), options.is(&NULL_KEYS, "FAIL"));
        Box::new(move |row, out| {
            let entry = |entry, out: &mut Vec<u8>| {
                null_key.update(|seen| seen || (fails && keys.is_null(entry)));
                write_string(|out| key(entry, out), out);
                out.push(b':');
                value(entry, out);
            };
            text::write_joined(
                ["{", ",", "}"],
                column::items(list, row).filter(|entry| !drops || keys.is_valid(*entry)),
                entry,
                out,
            );
        })
    }

    fn object<'a>(&'a self, arrays: &'a [ArrayRef], fields: &[Column], null_key: &'a Cell<bool>) -> Writer<'a> {
        let omits_nulls = self.options.flag(&OMIT_NULLS);
        let field = |(array, field): (&'a ArrayRef, &Column)| {
            let mut key = Vec::new();
            write_string(|out| out.extend(field.name.as_bytes()), &mut key);
            key.push(b':');
            (key, array.nulls().filter(|_| omits_nulls), self.value(array, &field.ty.kind, null_key))
        };
        let fields: Vec<_> = arrays.iter().zip(fields).map(field).collect();
        Box::new(move |row, out| {
            let present = fields.iter().filter(|(_, omitted, _)| omitted.is_none_or(|omitted| omitted.is_valid(row)));
            let write = |(key, _, value): &(Vec<u8>, _, Writer), out: &mut Vec<u8>| {
                out.extend_from_slice(key);
                value(row, out);
            };
            text::write_joined(["{", ",", "}"], present, write, out);
        })
    }
}

impl Encoder for JsonEncoder {
    fn encode(&self, batch: &ChangeBatch, out: &mut Vec<u8>) -> Result<()> {
        let null_key = Cell::new(false);
        let write = self.object(&batch.columns, &self.columns, &null_key);
        for row in 0..batch.rows {
            write(row, out);
            out.push(b'\n');
        }
        if null_key.get() {
            let error = Error::invalid("a map has a NULL key, which JSON cannot hold");
            return Err(error.hint("in a table's options, set 'json.map-null-key.mode' to 'DROP' or 'LITERAL'"));
        }
        Ok(())
    }
}
