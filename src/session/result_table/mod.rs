//! The table that a changelog folds to, kept so that any few of its rows can be read at once.

mod growing;
mod sorted;
mod updating;

use std::ops::Range;
use std::time::Instant;

use self::growing::Growing;
use self::sorted::Sorted;
use self::updating::Updating;
use super::Query;
use crate::data::text::CellWriter;
use crate::data::{ChangeBatch, Column, Zone};
use crate::error::Result;

/// A row as text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResultRow {
    /// `None` is NULL.
    pub cells: Vec<Option<String>>,
    /// When the row last came or changed.
    pub changed: Instant,
}

/// The current rows of a query.
pub struct ResultTable {
    columns: Vec<Column>,
    zone: Zone,
    rows: Store,
}

enum Store {
    Growing(Growing),
    Updating(Box<Updating>),
    Sorted(Box<Sorted>),
}

impl ResultTable {
    /// An empty table for a query's result. Of one that only grows, it keeps the first and the newest rows.
    pub fn of(query: &Query) -> Result<ResultTable> {
        let rows = match &query.order {
            Some((keys, kinds)) => Store::Sorted(Sorted::new(keys, kinds)?.into()),
            None if query.is_updating() => Store::Updating(Updating::new(query.columns())?.into()),
            None => Store::Growing(Growing::default()),
        };
        Ok(ResultTable { columns: query.columns().into(), zone: query.zone(), rows })
    }

    /// A table that takes every change for a new row, and keeps the first and the newest.
    pub fn log(columns: &[Column], zone: Zone) -> ResultTable {
        ResultTable { columns: columns.into(), zone, rows: Store::Growing(Growing::default()) }
    }

    /// Whether new rows go to its end.
    pub fn only_grows(&self) -> bool {
        matches!(self.rows, Store::Growing(_))
    }

    /// The columns.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// Applies changes that came at `now`.
    pub fn apply(&mut self, batch: &ChangeBatch, now: Instant) -> Result<()> {
        match &mut self.rows {
            Store::Growing(rows) => rows.push(batch, now),
            Store::Updating(rows) => rows.apply(batch, now)?,
            Store::Sorted(rows) => rows.apply(batch, now)?,
        }
        Ok(())
    }

    /// The number of rows that are kept.
    pub fn len(&self) -> usize {
        match &self.rows {
            Store::Growing(rows) => rows.len(),
            Store::Updating(rows) => rows.len(),
            Store::Sorted(rows) => rows.len(),
        }
    }

    /// Whether no row is kept.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How many rows were let go, and how many kept rows come before them.
    pub fn dropped(&self) -> (u64, usize) {
        if let Store::Growing(rows) = &self.rows { rows.dropped() } else { (0, 0) }
    }

    /// Some of the rows that are kept, as text.
    pub fn rows(&self, range: Range<usize>) -> Result<Vec<ResultRow>> {
        let range = range.start.min(self.len())..range.end.min(self.len());
        let parts = match &self.rows {
            Store::Growing(rows) => rows.slice(range),
            Store::Updating(rows) => vec![rows.slice(range)?],
            Store::Sorted(rows) => vec![rows.slice(range)?],
        };
        let mut rows = Vec::new();
        for (batch, times) in &parts {
            let writer = CellWriter::new(batch, &self.columns, self.zone);
            let cell = |row, column| {
                let mut text = Vec::new();
                writer.write(row, column, &mut text).then(|| String::from_utf8_lossy(&text).into_owned())
            };
            let cells = |row| (0..self.columns.len()).map(|column| cell(row, column)).collect();
            rows.extend(
                times.iter().enumerate().map(|(row, changed)| ResultRow { cells: cells(row), changed: *changed }),
            );
        }
        Ok(rows)
    }
}

/// Rows, and when each last changed.
type Slice = (ChangeBatch, Vec<Instant>);
