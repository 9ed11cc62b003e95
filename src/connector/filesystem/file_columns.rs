//! The columns that have one value for a whole file: those of its partition, and its metadata.

use std::path::Path;
use std::sync::Arc;
use std::task::Waker;

use arrow_array::{ArrayRef, UInt32Array};
use chrono::{DateTime, Utc};

use super::partition;
use crate::catalog::{Table, TableColumn};
use crate::connector::{Chunk, Metadata, Poll, Reading, Settled, Split};
use crate::data::{ChangeBatch, TypeKind, Value, column};
use crate::error::{DataPlace, Error, Result};
use crate::expr::Expr;

const PATH: Metadata = Metadata { key: "file.path", kind: TypeKind::STRING };
const NAME: Metadata = Metadata { key: "file.name", kind: TypeKind::STRING };
const SIZE: Metadata = Metadata { key: "file.size", kind: TypeKind::BigInt };
const MODIFIED: Metadata = Metadata { key: "file.modification-time", kind: TypeKind::TimestampLtz(3) };
pub const METADATA: &[Metadata] = &[PATH, NAME, SIZE, MODIFIED];

/// Where each column that a scan reads comes from.
pub struct FileColumns<'a> {
    reading: &'a Reading<'a>,
    /// The columns to decode, among those that the files hold.
    pub decoded: Vec<usize>,
    /// The others, each with its position in the scan's rows.
    constant: Vec<(usize, &'a TableColumn)>,
}

/// Whether the table's column at this position is in the rows of its files.
pub fn is_in_files(table: &Table, position: usize) -> bool {
    table.columns[position].is_stored() && !table.partition_keys.contains(&position)
}

impl<'a> FileColumns<'a> {
    pub fn new(reading: &'a Reading) -> Self {
        let table = reading.table;
        let physical = table.columns.iter().enumerate().filter(|(_, column)| column.computed.is_none());
        let (mut decoded, mut constant, mut in_files) = (Vec::new(), Vec::new(), 0);
        for (index, (position, column)) in physical.enumerate() {
            let place = reading.columns.binary_search(&index).ok();
            if is_in_files(table, position) {
                decoded.extend(place.map(|_| in_files));
                in_files += 1;
            } else {
                constant.extend(place.map(|place| (place, column)));
            }
        }
        FileColumns { reading, decoded, constant }
    }

    fn value(&self, column: &TableColumn, root: &Path, file: &Path, size: Option<u64>) -> Result<Value> {
        let zone = self.reading.settings.zone();
        let Some(key) = &column.metadata else {
            return partition::value_of(self.reading.table, column, root, file, zone);
        };
        let failed = |error| Error::io(format!("read {}", file.display()), &error);
        let (value, metadata) = match (key.text.as_str(), size) {
            (key, _) if key == NAME.key => (file.file_name().map(|name| name.to_string_lossy().into()).into(), NAME),
            (_, None) => (Value::Null, PATH),
            (key, _) if key == PATH.key => {
                (Value::Text(std::path::absolute(file).map_err(failed)?.to_string_lossy().into()), PATH)
            }
            (key, Some(size)) if key == SIZE.key => (Value::Int(size as i64), SIZE),
            _ => {
                let modified = file.metadata().and_then(|found| found.modified()).map_err(failed)?;
                (Value::Int(DateTime::<Utc>::from(modified).timestamp_millis()), MODIFIED)
            }
        };
        Expr::literal(value, metadata.kind.nullable()).cast(&column.ty.kind, zone, &key.span)?.value(0)
    }

    /// Adds the columns to a split of `file`, which is at or under the table's path `root`.
    pub fn add_to(&self, split: Box<dyn Split>, root: &Path, file: &Path) -> Result<Box<dyn Split>> {
        if self.constant.is_empty() {
            return Ok(split);
        }
        let constants = self.constant.iter().map(|(place, column)| {
            Ok((*place, self.value(column, root, file, split.size())?.repeat(&column.ty.kind, 1)))
        });
        Ok(Box::new(Widened { constants: constants.collect::<Result<_>>()?, inner: split }))
    }
}

/// A split or a chunk, with the place and the one value of each column to add to its rows.
struct Widened<T> {
    inner: T,
    constants: Arc<[(usize, ArrayRef)]>,
}

impl Split for Widened<Box<dyn Split>> {
    fn size(&self) -> Option<u64> {
        self.inner.size()
    }

    fn poll(&mut self, waker: &Waker) -> Poll {
        match self.inner.poll(waker) {
            Poll::Ready { chunk, is_last } => {
                Poll::Ready { chunk: Box::new(Widened { inner: chunk, constants: self.constants.clone() }), is_last }
            }
            poll => poll,
        }
    }
}

impl Widened<Box<dyn Chunk>> {
    fn widen(&self, mut batch: ChangeBatch) -> ChangeBatch {
        let first = UInt32Array::from(vec![0; batch.rows]);
        // A batch without rows may have no columns either.
        for (place, value) in self.constants.iter().filter(|_| !first.is_empty()) {
            batch.columns.insert(*place, column::take(value, &first).expect("a constant has a first row"));
        }
        batch
    }
}

impl Chunk for Widened<Box<dyn Chunk>> {
    fn decode(&mut self) -> ChangeBatch {
        let batch = self.inner.decode();
        self.widen(batch)
    }

    fn settle(&mut self) -> Result<Settled> {
        let settled = self.inner.settle()?;
        Ok(Settled { correction: settled.correction.map(|batch| self.widen(batch)), ..settled })
    }

    fn place_of_row(&self, row: usize) -> Option<DataPlace> {
        self.inner.place_of_row(row)
    }

    fn lines_of(&self, rows: &[usize]) -> Vec<u64> {
        self.inner.lines_of(rows)
    }
}
