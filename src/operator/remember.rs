//! Computes expressions such as NOW() and RAND() over rows that may be retracted.
//!
//! A retraction must repeat its row exactly, or no consumer could find the row. So the state is the computed
//! values of every row in the table, freed when the row is retracted.

use super::key_table::KeyTable;
use super::steps::evaluate;
use super::{Emit, Operator};
use crate::data::{ChangeBatch, ColumnBuilder, TypeKind, Value};
use crate::error::Result;
use crate::expr::Expr;

pub struct Remember {
    exprs: Vec<Expr>,
    rows: KeyTable,
    /// For each distinct row, the values of each of its copies.
    values: Vec<Vec<Vec<Value>>>,
}

impl Remember {
    pub fn new(input: &[TypeKind], exprs: &[Expr]) -> Result<Self> {
        Ok(Remember { exprs: exprs.to_vec(), rows: KeyTable::new(input)?, values: Vec::new() })
    }
}

impl Operator for Remember {
    fn process(&mut self, mut batch: ChangeBatch, now: i64, emit: Emit) -> Result<()> {
        let fresh = evaluate(&self.exprs, &batch, now)?;
        let mut ids = self.rows.intern(&batch.columns, batch.rows)?;
        self.values.resize_with(self.rows.end(), Vec::new);
        let mut columns: Vec<_> = self.exprs.iter().map(|expr| ColumnBuilder::new(&expr.ty.kind, batch.rows)).collect();
        for (row, id) in ids.iter().enumerate() {
            let (copies, retracts) = (&mut self.values[*id as usize], batch.kind(row).retracts());
            let known = copies.pop_if(|_| retracts);
            let values = known.unwrap_or_else(|| fresh.iter().map(|column| Value::at(column, row)).collect());
            columns.iter_mut().zip(&values).for_each(|(column, value)| column.push(value));
            copies.extend((!retracts).then_some(values));
        }
        ids.retain(|id| self.values[*id as usize].is_empty());
        self.rows.release_each(ids);
        batch.columns.extend(columns.into_iter().map(ColumnBuilder::finish));
        emit(batch)
    }

    fn state_bytes(&self) -> usize {
        self.rows.size() + self.values.len() * (self.exprs.len() + 2) * size_of::<Value>()
    }
}
