//! Collects a join's changes by row number, and makes columns of them a batch at a time.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, UInt32Array};

use super::rows::Rows;
use crate::data::{ChangeBatch, RowKind, column};
use crate::error::Result;
use crate::operator::ids::NONE;
use crate::plan::JoinKind;

/// Changes made of rows of an input batch and of rows that the other side holds. [`NONE`] is all NULL.
#[derive(Default)]
pub struct Output {
    kinds: Vec<RowKind>,
    arrived: Vec<u32>,
    held: Vec<u32>,
}

/// These rows of some columns. [`NONE`] gives NULLs.
pub fn pick(columns: &[ArrayRef], rows: &[u32]) -> Result<Vec<ArrayRef>> {
    if columns.first().is_none_or(|first| column::is_every_row(rows, first.len())) {
        return Ok(columns.to_vec());
    }
    let rows: UInt32Array = match rows.contains(&NONE) {
        true => rows.iter().map(|row| Some(*row).filter(|row| *row != NONE)).collect(),
        false => rows.to_vec().into(),
    };
    columns.iter().map(|values| column::take(values, &rows)).collect()
}

impl Output {
    #[inline]
    pub fn push(&mut self, kind: RowKind, arrived: u32, held: u32, copies: u32) {
        for _ in 0..copies {
            self.kinds.push(kind);
            self.arrived.push(arrived);
            self.held.push(held);
        }
    }

    pub fn len(&self) -> usize {
        self.kinds.len()
    }

    /// `arrived` are the columns of the batch that came in at `port`.
    pub fn take(&mut self, kind: JoinKind, port: usize, arrived: &[ArrayRef], other: &mut Rows) -> Result<ChangeBatch> {
        let Output { kinds, arrived: rows, held } = std::mem::take(self);
        let marks = (kind == JoinKind::Mark).then(|| {
            let marks: Vec<bool> = rows.iter().zip(&held).map(|(row, id)| *row != NONE && *id != NONE).collect();
            Arc::new(BooleanArray::from(marks)) as ArrayRef
        });
        let mut columns = Vec::new();
        for side in 0..if kind.pairs() { 2 } else { 1 } {
            columns.extend(match side == port {
                true => pick(arrived, &rows)?,
                false => other.columns.gather(&held)?.columns,
            });
        }
        columns.extend(marks);
        Ok(ChangeBatch::changes(columns, kinds))
    }
}
