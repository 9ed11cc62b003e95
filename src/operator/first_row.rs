//! Passes on the first row of each key. The state is the keys, freed when they expire.

use arrow_buffer::BooleanBuffer;

use super::expiry::Expiry;
use super::key_table::KeyTable;
use super::{Emit, Operator};
use crate::data::{ChangeBatch, TypeKind};
use crate::error::Result;
use crate::plan::Ttl;

pub struct FirstRow {
    key_width: usize,
    keys: KeyTable,
    seen: Vec<bool>,
    expiry: Expiry,
}

impl FirstRow {
    pub fn new(keys: &[TypeKind], ttl: Ttl) -> Result<Self> {
        Ok(FirstRow { key_width: keys.len(), keys: KeyTable::new(keys)?, seen: Vec::new(), expiry: Expiry::new(ttl) })
    }
}

impl Operator for FirstRow {
    fn process(&mut self, mut batch: ChangeBatch, now: i64, emit: Emit) -> Result<()> {
        for id in self.expiry.take_expired(now) {
            self.keys.release(id);
            self.seen[id as usize] = false;
        }
        let keys: Vec<_> = batch.columns.drain(..self.key_width).collect();
        let ids = self.keys.intern(&keys, batch.rows)?;
        self.seen.resize(self.keys.end(), false);
        let is_first =
            BooleanBuffer::collect_bool(ids.len(), |row| !std::mem::replace(&mut self.seen[ids[row] as usize], true));
        is_first.set_indices().for_each(|row| self.expiry.written(ids[row], now));
        emit(batch.filter(&is_first)?)
    }

    fn state_bytes(&self) -> usize {
        self.keys.size() + self.seen.len()
    }
}
