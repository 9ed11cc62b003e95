//! Folds a changelog into its final rows, for a consumer that takes no retractions. The state is each distinct row
//! and its number of copies. The retraction of a row that is not there is ignored.

use super::key_table::KeyTable;
use super::{END_OF_INPUT, Emit, Operator};
use crate::data::{ChangeBatch, MAX_BATCH_ROWS, TypeKind};
use crate::error::Result;

pub struct Materialize {
    rows: KeyTable,
    /// For each distinct row, when it came and how many copies it has.
    copies: Vec<(u64, usize)>,
    arrivals: u64,
}

impl Materialize {
    pub fn new(kinds: &[TypeKind]) -> Result<Self> {
        Ok(Materialize { rows: KeyTable::new(kinds)?, copies: Vec::new(), arrivals: 0 })
    }
}

impl Operator for Materialize {
    fn process(&mut self, batch: ChangeBatch, _: i64, _: Emit) -> Result<()> {
        let mut ids = self.rows.intern(&batch.columns, batch.rows)?;
        self.copies.resize(self.rows.end(), (0, 0));
        for (row, id) in ids.iter().enumerate() {
            let (arrival, copies) = &mut self.copies[*id as usize];
            self.arrivals += 1;
            if *copies == 0 {
                *arrival = self.arrivals;
            }
            *copies = copies.saturating_add_signed(if batch.kind(row).retracts() { -1 } else { 1 });
        }
        ids.retain(|id| self.copies[*id as usize].1 == 0);
        self.rows.release_each(ids);
        Ok(())
    }

    fn advance(&mut self, watermark: i64, _: i64, emit: Emit) -> Result<()> {
        if watermark != END_OF_INPUT {
            return Ok(());
        }
        let mut ids: Vec<u32> =
            self.copies.iter().zip(0..).flat_map(|((_, copies), id)| std::iter::repeat_n(id, *copies)).collect();
        ids.sort_unstable_by_key(|id| self.copies[*id as usize].0);
        ids.chunks(MAX_BATCH_ROWS).try_for_each(|ids| emit(ChangeBatch::inserts(self.rows.columns(ids)?, ids.len())))
    }

    fn state_bytes(&self) -> usize {
        self.rows.size() + size_of_val(&self.copies[..])
    }
}
