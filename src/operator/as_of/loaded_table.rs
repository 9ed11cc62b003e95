//! A table that is looked up in memory.

use arrow_array::ArrayRef;
use smallvec::SmallVec;

use super::lookup::Lookup;
use super::pairing::Found;
use crate::data::{ChangeBatch, MAX_BATCH_ROWS, TypeKind};
use crate::error::Result;
use crate::operator::held_rows::HeldRows;
use crate::operator::key_table::KeyTable;

pub struct LoadedTable {
    key_width: usize,
    keys: KeyTable,
    rows: HeldRows,
    /// In order of arrival.
    by_key: Vec<SmallVec<u32, 4>>,
}

impl LoadedTable {
    pub fn new(keys: &[TypeKind], kinds: &[TypeKind]) -> Result<Self> {
        Ok(LoadedTable {
            key_width: keys.len(),
            keys: KeyTable::new(keys)?,
            rows: HeldRows::new(kinds),
            by_key: Vec::new(),
        })
    }

    /// The batch has the keys, and then the columns.
    pub fn add(&mut self, mut batch: ChangeBatch) -> Result<()> {
        let keys = self.keys.intern(&batch.columns.drain(..self.key_width).collect::<Vec<_>>(), batch.rows)?;
        self.by_key.resize_with(self.keys.end(), SmallVec::new);
        batch.arrivals = None;
        keys.iter().zip(self.rows.add(&batch)?).for_each(|(key, row)| self.by_key[*key as usize].push(row));
        Ok(())
    }
}

impl Lookup for LoadedTable {
    fn find(&mut self, keys: &[ArrayRef], found: Found) -> Result<()> {
        let known = self.keys.find(keys, keys[0].len())?;
        let of_row = |(key, row): (Option<u32>, u32)| {
            key.into_iter().flat_map(|key| &self.by_key[key as usize]).map(move |id| (row, *id))
        };
        let mut pairs = known.into_iter().zip(0..).flat_map(of_row).peekable();
        while pairs.peek().is_some() {
            let (rows, ids): (Vec<u32>, Vec<u32>) = pairs.by_ref().take(MAX_BATCH_ROWS).unzip();
            found(rows, self.rows.gather(&ids)?.columns)?;
        }
        Ok(())
    }

    fn size(&self) -> usize {
        self.keys.size() + self.rows.size() + size_of_val(&self.by_key[..])
    }
}
