//! A run of changes, held by column.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, UInt32Array};
use arrow_buffer::BooleanBuffer;

use super::{TextBuilder, column};
use crate::error::Result;

/// How many rows an operator that multiplies or releases rows puts in one batch.
pub const MAX_BATCH_ROWS: usize = 8192;

/// What a row of a changelog does to the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowKind {
    /// `+I`: a new row.
    Insert,
    /// `-U`: the old form of a row that changes.
    UpdateBefore,
    /// `+U`: the new form of a row that changes.
    UpdateAfter,
    /// `-D`: a row that goes.
    Delete,
}

impl RowKind {
    /// Whether the row leaves the table.
    pub fn retracts(self) -> bool {
        matches!(self, RowKind::UpdateBefore | RowKind::Delete)
    }

    /// `+I`, `-U`, `+U` or `-D`.
    pub fn symbol(self) -> &'static str {
        match self {
            RowKind::Insert => "+I",
            RowKind::UpdateBefore => "-U",
            RowKind::UpdateAfter => "+U",
            RowKind::Delete => "-D",
        }
    }
}

/// How a row came in. It stays with the row, and with its copies, for as long as the row keeps its event time.
#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    /// Its split's watermark just before it.
    pub watermark: i64,
    /// Its event time, in milliseconds.
    pub time: i64,
    /// How many rows the job had read before it.
    pub number: u64,
    /// The number of its table and file.
    pub origin: u32,
    /// Its line in that file, or zero. It is looked up only for a row that may be late.
    pub line: u32,
}

impl Arrival {
    pub const ON_TIME: Arrival = Arrival::made(i64::MIN, 0, 0);

    /// For the row at this position in a batch that an operator has made.
    pub const fn made(watermark: i64, time: i64, row: usize) -> Arrival {
        Arrival { watermark, time, number: u64::MAX / 2 + row as u64, origin: u32::MAX, line: 0 }
    }
}

/// Rows of a changelog: one Arrow array per column, and a kind per row.
#[derive(Clone, Debug, Default)]
pub struct ChangeBatch {
    pub(crate) columns: Vec<ArrayRef>,
    pub(crate) rows: usize,
    /// Absent when every row is an insert.
    pub(crate) kinds: Option<Vec<RowKind>>,
    /// Absent when no row can be behind its split's watermark, unless the job asks for them.
    pub(crate) arrivals: Option<Arc<[Arrival]>>,
}

impl ChangeBatch {
    pub(crate) fn inserts(columns: Vec<ArrayRef>, rows: usize) -> Self {
        ChangeBatch { columns, rows, kinds: None, arrivals: None }
    }

    pub(crate) fn changes(columns: Vec<ArrayRef>, kinds: Vec<RowKind>) -> Self {
        let (rows, only_inserts) = (kinds.len(), kinds.iter().all(|kind| *kind == RowKind::Insert));
        ChangeBatch { columns, rows, kinds: (!only_inserts).then_some(kinds), arrivals: None }
    }

    /// The number of changes.
    pub fn len(&self) -> usize {
        self.rows
    }

    /// Whether there are no changes.
    pub fn is_empty(&self) -> bool {
        self.rows == 0
    }

    /// What a row does to the table.
    pub fn kind(&self, row: usize) -> RowKind {
        self.kinds.as_ref().map_or(RowKind::Insert, |kinds| kinds[row])
    }

    #[inline]
    pub(crate) fn arrival(&self, row: usize) -> Arrival {
        self.arrivals.as_ref().map_or(Arrival::ON_TIME, |arrivals| arrivals[row])
    }

    /// The rows from `start`, `rows` of them. Values are not copied.
    pub fn slice(&self, start: usize, rows: usize) -> ChangeBatch {
        ChangeBatch {
            columns: self.columns.iter().map(|column| column.slice(start, rows)).collect(),
            rows,
            kinds: self.kinds.as_ref().map(|kinds| kinds[start..start + rows].to_vec()),
            arrivals: self.arrivals.as_ref().map(|arrivals| arrivals[start..start + rows].into()),
        }
    }

    /// The changes as plain rows, each with `+I`, `-U`, `+U` or `-D` in a new first column.
    pub fn with_kind_column(&self) -> ChangeBatch {
        let mut symbols = TextBuilder::new(self.rows);
        match &self.kinds {
            Some(kinds) => kinds.iter().for_each(|kind| symbols.push(kind.symbol())),
            None => symbols.push_copies(RowKind::Insert.symbol(), self.rows),
        }
        ChangeBatch::inserts(
            [symbols.finish(None)].into_iter().chain(self.columns.iter().cloned()).collect(),
            self.rows,
        )
    }

    /// If the rows are all of them, in order, no value is copied.
    pub(crate) fn take(&self, rows: Vec<u32>) -> Result<ChangeBatch> {
        if column::is_every_row(&rows, self.rows) {
            return Ok(self.clone());
        }
        let rows = UInt32Array::from(rows);
        let picks = || rows.values().iter().map(|row| *row as usize);
        let mut columns: Vec<ArrayRef> = Vec::with_capacity(self.columns.len());
        for column in &self.columns {
            // A key is often the very array of a later column.
            let twin = self.columns.iter().take(8).zip(&columns).find(|(other, _)| Arc::ptr_eq(other, column));
            columns.push(twin.map_or_else(|| column::take(column, &rows), |(_, taken)| Ok(taken.clone()))?);
        }
        Ok(ChangeBatch {
            columns,
            rows: rows.len(),
            kinds: self.kinds.as_ref().map(|kinds| picks().map(|row| kinds[row]).collect()),
            arrivals: self.arrivals.as_ref().map(|arrivals| picks().map(|row| arrivals[row]).collect()),
        })
    }

    pub(crate) fn filter(self, keep: &BooleanBuffer) -> Result<ChangeBatch> {
        if keep.count_set_bits() == self.rows { Ok(self) } else { self.take(keep.set_indices_u32().collect()) }
    }

    /// Joins insert-only batches, of which there must be at least one.
    pub(crate) fn concat(batches: &[ChangeBatch]) -> Result<ChangeBatch> {
        let columns = (0..batches[0].columns.len()).map(|index| {
            let parts: Vec<&dyn Array> = batches.iter().map(|batch| batch.columns[index].as_ref()).collect();
            Ok(arrow_select::concat::concat(&parts)?)
        });
        let all = || batches.iter().flat_map(|batch| (0..batch.rows).map(|row| batch.arrival(row))).collect();
        let arrivals = batches.iter().any(|batch| batch.arrivals.is_some()).then(all);
        Ok(ChangeBatch {
            arrivals,
            ..ChangeBatch::inserts(columns.collect::<Result<_>>()?, batches.iter().map(ChangeBatch::len).sum())
        })
    }

    /// The same rows in memory of their own, for whoever keeps them.
    pub fn detach(&self) -> ChangeBatch {
        let columns = self.columns.iter().map(column::detach).collect();
        ChangeBatch { columns, rows: self.rows, kinds: self.kinds.clone(), arrivals: None }
    }

    pub(crate) fn memory_size(&self) -> usize {
        self.columns.iter().map(|column| column.get_buffer_memory_size()).sum()
    }
}
