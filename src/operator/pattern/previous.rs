//! PREV. Each row is given the values of the rows before it, so that the rest of the operator sees plain columns.
//!
//! It holds the last rows of every partition, as many as PREV reaches back over, and frees no partition.

use std::collections::VecDeque;

use crate::data::{ChangeBatch, TypeKind};
use crate::error::Result;
use crate::operator::held_rows::HeldRows;
use crate::operator::ids::NONE;
use crate::operator::key_table::KeyTable;
use crate::plan::pattern::Match;

pub struct Previous {
    /// The columns to fill in, each with how many rows back its value is.
    lags: Vec<(usize, usize)>,
    farthest: usize,
    key_columns: usize,
    keys: KeyTable,
    /// Has a column for each lag.
    store: HeldRows,
    /// For each partition, the latest row first.
    recent: Vec<VecDeque<u32>>,
}

impl Previous {
    /// Nothing, if the pattern reads no earlier row.
    pub fn new(pattern: &Match, kinds: &[TypeKind]) -> Result<Option<Self>> {
        let all = pattern.sources.iter().map(|source| source.back).enumerate();
        let lags: Vec<(usize, usize)> = all.filter(|(_, back)| *back > 0).collect();
        let Some(farthest) = lags.iter().map(|(_, back)| *back).max() else { return Ok(None) };
        let store = HeldRows::new(&lags.iter().map(|(column, _)| kinds[*column].clone()).collect::<Vec<_>>());
        let keys = KeyTable::new(&kinds[..pattern.keys])?;
        Ok(Some(Previous { lags, farthest, key_columns: pattern.keys, keys, store, recent: Vec::new() }))
    }

    /// Replaces each row's own values in the lagging columns.
    pub fn fill_in(&mut self, batch: &mut ChangeBatch) -> Result<()> {
        let keys = self.keys.intern(&batch.columns[..self.key_columns], batch.rows)?;
        self.recent.resize_with(self.keys.end(), VecDeque::new);
        let own = self.lags.iter().map(|(column, _)| batch.columns[*column].clone()).collect();
        let ids = self.store.add(&ChangeBatch::inserts(own, batch.rows))?;
        let (mut picks, mut passed) = (vec![Vec::new(); self.lags.len()], Vec::new());
        for (key, id) in keys.into_iter().zip(ids) {
            let recent = &mut self.recent[key as usize];
            for ((_, back), picks) in self.lags.iter().zip(&mut picks) {
                picks.push(recent.get(back - 1).copied().unwrap_or(NONE));
            }
            if recent.len() == self.farthest {
                passed.extend(recent.pop_back());
            }
            recent.push_front(id);
        }
        for (stored, ((column, _), picks)) in self.lags.iter().zip(picks).enumerate() {
            batch.columns[*column] = self.store.gather_column(stored, &picks)?;
        }
        passed.into_iter().for_each(|id| self.store.release(id));
        Ok(())
    }

    pub fn size(&self) -> usize {
        self.keys.size() + self.store.size() + size_of_val(&self.recent[..])
    }
}
