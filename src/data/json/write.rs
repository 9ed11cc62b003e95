//! Writes values of any type as JSON, for files and for the JSON functions.

use std::cell::Cell;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use smallvec::SmallVec;

use crate::data::text::{self, Style, Writer};
use crate::data::{Column, Layout, TypeKind, column};

/// What is done with a map's NULL key, which JSON cannot hold.
#[derive(Clone, Copy)]
pub enum NullKey<'a> {
    /// The cell is set, and the text is of no use.
    Flag(&'a Cell<bool>),
    Drop,
    Spell(&'a str),
}

#[derive(Clone, Copy)]
pub struct JsonWriter<'a> {
    /// The text of single values.
    pub style: Style,
    pub sorts_keys: bool,
    /// Whether a row's NULL fields are left out.
    pub omits_nulls: bool,
    pub null_key: NullKey<'a>,
}

/// Writes as a JSON string what `write` writes.
pub fn write_string(write: impl FnOnce(&mut Vec<u8>), out: &mut Vec<u8>) {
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
                0x08 => out.extend(br"\b"),
                0x0C => out.extend(br"\f"),
                ..b' ' => out.extend(format!(r"\u{byte:04X}").as_bytes()),
                _ => out.push(byte),
            }
        }
    }
    out.push(b'"');
}

impl<'a> JsonWriter<'a> {
    /// A writer that also takes NULL.
    pub fn value(self, array: &'a ArrayRef, kind: &TypeKind) -> Writer<'a> {
        let plain = || text::writer(array, kind, self.style);
        let write: Writer = match kind {
            TypeKind::Float | TypeKind::Double => {
                let (values, write) = (column::floats(array), plain());
                Box::new(move |row, out| {
                    if values[row].is_finite() { write(row, out) } else { write_string(|out| write(row, out), out) }
                })
            }
            _ if kind.is_numeric() || matches!(kind, TypeKind::Boolean | TypeKind::Variant) => plain(),
            TypeKind::Array(element) => {
                let list = array.as_list::<i32>();
                let item = self.value(list.values(), &element.kind);
                Box::new(move |row, out| text::write_joined(["[", ",", "]"], column::items(list, row), &item, out))
            }
            TypeKind::Map(..) | TypeKind::Multiset(_) => self.map(array, kind.element().kind.fields()),
            _ if kind.layout() == Layout::Struct => self.object(array.as_struct().columns(), kind.fields()),
            _ => {
                let write = plain();
                Box::new(move |row, out| write_string(|out| write(row, out), out))
            }
        };
        text::or_null(array, "null", write)
    }

    fn map(self, array: &'a ArrayRef, entry: &[Column]) -> Writer<'a> {
        let list = array.as_list::<i32>();
        let (keys, values) = (list.values().as_struct().column(0), list.values().as_struct().column(1));
        let null = if let NullKey::Spell(null) = self.null_key { null } else { "" };
        let key = text::or_null(keys, null, text::writer(keys, &entry[0].ty.kind, self.style));
        let value = self.value(values, &entry[1].ty.kind);
        let sort_keys = keys.as_string_view_opt().filter(|_| self.sorts_keys);
        Box::new(move |row, out| {
            let is_written = |entry: &usize| match self.null_key {
                _ if keys.is_valid(*entry) => true,
                NullKey::Flag(seen) => {
                    seen.set(true);
                    false
                }
                NullKey::Drop => false,
                NullKey::Spell(_) => true,
            };
            let mut entries: SmallVec<usize, 16> = column::items(list, row).filter(is_written).collect();
            if let Some(keys) = sort_keys {
                entries.sort_by_key(|entry| keys.value(*entry));
            }
            let write = |entry, out: &mut Vec<u8>| {
                write_string(|out| key(entry, out), out);
                out.push(b':');
                value(entry, out);
            };
            text::write_joined(["{", ",", "}"], entries, write, out);
        })
    }

    /// A writer of objects with a key for each of `fields`.
    pub fn object(self, arrays: &'a [ArrayRef], fields: &[Column]) -> Writer<'a> {
        let mut fields: Vec<_> = arrays.iter().zip(fields).collect();
        if self.sorts_keys {
            fields.sort_by_key(|(_, field)| &field.name);
        }
        let field = |(array, field): (&'a ArrayRef, &Column)| {
            let mut key = Vec::new();
            write_string(|out| out.extend(field.name.as_bytes()), &mut key);
            key.push(b':');
            (key, array.nulls().filter(|_| self.omits_nulls), self.value(array, &field.ty.kind))
        };
        let fields: Vec<_> = fields.into_iter().map(field).collect();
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
