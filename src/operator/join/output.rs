//! Collects a join's changes by row number, and makes columns of them a batch at a time.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, UInt32Array};

use super::Side;
use crate::data::{ChangeBatch, RowKind, column};
use crate::error::Result;
use crate::plan::JoinKind;

/// Changes made of rows of an input batch and of rows that the other side holds. A missing one is all NULL.
#[derive(Default)]
pub struct Output {
    kinds: Vec<RowKind>,
    arrived: Vec<Option<u32>>,
    held: Vec<Option<u32>>,
}

impl Output {
    #[inline]
    pub fn push(&mut self, kind: RowKind, arrived: Option<u32>, held: Option<u32>, copies: u32) {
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
    pub fn take(&mut self, kind: JoinKind, port: usize, arrived: &[ArrayRef], other: &Side) -> Result<ChangeBatch> {
        let Output { kinds, arrived: rows, held } = std::mem::take(self);
        let marks = (kind == JoinKind::Mark).then(|| {
            let marks: Vec<bool> = rows.iter().zip(&held).map(|(row, id)| row.is_some() && id.is_some()).collect();
            Arc::new(BooleanArray::from(marks)) as ArrayRef
        });
        let (rows, mut columns) = (UInt32Array::from(rows), Vec::new());
        for side in 0..if kind.pairs() { 2 } else { 1 } {
            columns.extend(match side == port {
                true => arrived.iter().map(|values| column::take(values, &rows)).collect::<Result<_>>()?,
                false => other.columns(&held)?,
            });
        }
        columns.extend(marks);
        Ok(ChangeBatch::changes(columns, kinds))
    }
}
