//! Hive's names for the directories of a partitioned table: `day=2024-05-01/city=Huế`.
//!
//! Each level has an `=` and no bare `/`, so no value can make it `..` or lead anywhere else.

use std::collections::BTreeSet;
use std::path::Path;

use arrow_array::{Array, ArrayRef};
use percent_encoding::{percent_decode, percent_encode_byte};

use super::{DEFAULT_PARTITION, list};
use crate::catalog::{Table, TableColumn};
use crate::data::file_style;
use crate::data::text::{self, Writer};
use crate::data::{ColumnBuilder, Value, Zone};
use crate::error::{Error, Result};
use crate::format::cell::{bad_cell, push_cell};

const ESCAPED: &[u8] = br##""#%'*/:=?\{}[]^"##;

fn escape(text: &[u8], out: &mut Vec<u8>) {
    for byte in text {
        match byte.is_ascii_control() || ESCAPED.contains(byte) {
            true => out.extend(percent_encode_byte(*byte).as_bytes()),
            false => out.push(*byte),
        }
    }
}

/// What the name of a column's directory starts with.
pub fn prefix(column: &TableColumn) -> Vec<u8> {
    let mut prefix = Vec::new();
    escape(column.name.as_bytes(), &mut prefix);
    prefix.push(b'=');
    prefix
}

fn default_name(table: &Table) -> &str {
    table.options.text(&DEFAULT_PARTITION).unwrap_or_default()
}

pub fn check_types(table: &Table) -> Result<()> {
    let keys = || table.partition_keys.iter().map(|key| &table.columns[*key]);
    match keys().find(|column| column.ty.kind.is_nested()) {
        Some(TableColumn { name, ty, .. }) => {
            let error = Error::invalid(format!("column `{name}` is {}, which a directory's name cannot hold", ty.kind));
            Err(error.hint("partition by a column of a plain type"))
        }
        None if keys().len() == table.columns.iter().filter(|column| column.is_stored()).count() => {
            Err(Error::invalid("every column is in PARTITIONED BY, so the files would hold nothing")
                .hint("leave at least one out"))
        }
        None => Ok(()),
    }
}

/// Writes a row's directory. Each level is the position of a column of the table, and that column's values.
pub fn writer<'a>(table: &'a Table, levels: impl Iterator<Item = (usize, &'a ArrayRef)>) -> Writer<'a> {
    let level = |(position, values): (usize, &'a ArrayRef)| {
        let column = &table.columns[position];
        (prefix(column), values, text::writer(values, &column.ty.kind, file_style(true)))
    };
    let levels: Vec<_> = levels.map(level).collect();
    Box::new(move |row, out| {
        let level = |(prefix, values, write): &(Vec<u8>, &ArrayRef, Writer), out: &mut Vec<u8>| {
            out.extend(prefix);
            let start = out.len();
            if values.is_valid(row) {
                write(row, out);
            }
            match out.split_off(start) {
                plain if plain.is_empty() => escape(default_name(table).as_bytes(), out),
                plain => escape(&plain, out),
            }
        };
        text::write_joined(["", "/", ""], levels.iter(), level, out);
    })
}

/// The levels that have these values, each with its column's position, in the order of PARTITIONED BY.
pub fn name(table: &Table, values: &[(usize, Value)]) -> String {
    let given = table.partition_keys.iter().filter_map(|key| values.iter().find(|(position, _)| position == key));
    let columns: Vec<_> = given.map(|(key, value)| (*key, value.repeat(&table.columns[*key].ty.kind, 1))).collect();
    let mut name = Vec::new();
    writer(table, columns.iter().map(|(key, values)| (*key, values)))(0, &mut name);
    String::from_utf8_lossy(&name).into_owned()
}

/// A partition column's value for a file in the table's directory `root`.
pub fn value_of(table: &Table, column: &TableColumn, root: &Path, file: &Path, zone: Zone) -> Result<Value> {
    let (prefix, kind) = (prefix(column), &column.ty.kind);
    let mut levels = file.strip_prefix(root).ok().and_then(Path::parent).into_iter().flatten();
    let escaped = levels.find_map(|level| {
        let (start, rest) = level.as_encoded_bytes().split_at_checked(prefix.len())?;
        start.eq_ignore_ascii_case(&prefix).then_some(rest)
    });
    let in_file = |problem: &str| Error::invalid(format!("{}: {problem}", file.display()));
    let escaped = escaped.ok_or_else(|| {
        in_file(&format!("the file is in no directory `{}=...`", column.name))
            .hint("move it into its partition, or declare the table without PARTITIONED BY")
    })?;
    let text = percent_decode(escaped).decode_utf8().map_err(|_| in_file("the directory's name is not UTF-8"))?;
    let mut value = ColumnBuilder::new(kind, 1);
    if text == default_name(table) {
        value.push_null();
    } else if !push_cell(&mut value, kind, &text, zone) {
        let hint = format!("if that stands for NULL, set '{}' to it", DEFAULT_PARTITION.key);
        return Err(in_file(&bad_cell(&column.name, kind, &text).message).hint(hint));
    }
    Ok(Value::at(&value.finish(), 0))
}

/// The names of the partitions that have a file.
pub fn stored(table: &Table, root: &Path, zone: Zone) -> Result<BTreeSet<String>> {
    let names = list(table, root)?.into_iter().map(|(file, _)| {
        let value = |key: &usize| Ok((*key, value_of(table, &table.columns[*key], root, &file, zone)?));
        Ok(name(table, &table.partition_keys.iter().map(value).collect::<Result<Vec<_>>>()?))
    });
    names.collect()
}
