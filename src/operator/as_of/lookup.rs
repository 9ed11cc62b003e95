//! A lookup join: each left row is joined at once with the rows that a table has for its key.
//!
//! A bounded table comes in as the right input and is kept whole. Left rows wait only until it has ended.

use arrow_array::ArrayRef;

use super::loaded_table::LoadedTable;
use super::pairing::{Found, Pairing};
use crate::data::ChangeBatch;
use crate::error::Result;
use crate::operator::{END_OF_INPUT, Emit, Operator};
use crate::plan::graph::AsOfStage;

/// A table that can be asked for the rows of some keys, a batch of keys at a time.
pub trait Lookup: Send {
    /// There is a column for each part of the key, and at least one. A key with a NULL in it has no rows.
    fn find(&mut self, keys: &[ArrayRef], found: Found) -> Result<()>;

    /// Roughly how much memory it takes.
    fn size(&self) -> usize;
}

enum Table {
    /// With the left rows that have come meanwhile.
    Loading(Box<LoadedTable>, Vec<ChangeBatch>),
    Ready(Box<dyn Lookup>),
}

pub struct LookupJoin {
    pairing: Pairing,
    /// Taken only while it changes.
    table: Option<Table>,
    now: i64,
}

impl LookupJoin {
    pub fn new(stage: &AsOfStage) -> Result<Self> {
        let table = Table::Loading(LoadedTable::new(&stage.keys, &stage.kinds[1])?.into(), Vec::new());
        Ok(LookupJoin { pairing: Pairing::new(stage), table: Some(table), now: 0 })
    }
}

impl Operator for LookupJoin {
    fn process(&mut self, batch: ChangeBatch, now: i64, emit: Emit) -> Result<()> {
        self.now = now;
        match &mut self.table {
            Some(Table::Ready(table)) => {
                return self.pairing.join(batch, now, emit, |keys, found| table.find(keys, found));
            }
            Some(Table::Loading(_, waiting)) => waiting.push(batch),
            None => {}
        }
        Ok(())
    }

    fn process_right(&mut self, batch: ChangeBatch, _: i64, _: Emit) -> Result<()> {
        if let Some(Table::Loading(table, _)) = &mut self.table { table.add(batch) } else { Ok(()) }
    }

    fn inputs_reached(&mut self, [_, right]: [i64; 2], emit: Emit) -> Result<()> {
        let is_loaded = |table: &mut Table| matches!(table, Table::Loading(..)) && right == END_OF_INPUT;
        let Some(Table::Loading(table, waiting)) = self.table.take_if(is_loaded) else { return Ok(()) };
        self.table = Some(Table::Ready(table));
        waiting.into_iter().try_for_each(|batch| self.process(batch, self.now, emit))
    }

    /// No watermark may overtake the rows that wait.
    fn delay(&self) -> i64 {
        if let Some(Table::Ready(_)) = self.table { 0 } else { i64::MAX / 2 }
    }

    fn state_bytes(&self) -> usize {
        match &self.table {
            Some(Table::Loading(table, _)) => table.size(),
            Some(Table::Ready(table)) => table.size(),
            None => 0,
        }
    }
}
