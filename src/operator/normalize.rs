//! Makes the changelog of a table with a primary key whole: a retraction repeats the row that its key has, and an
//! update has both of its halves. The state is that row for each key, freed when it is deleted.

use super::key_table::KeyTable;
use super::{Emit, Operator};
use crate::data::{ChangeBatch, RowCodec, RowKind, TypeKind};
use crate::error::Result;

pub struct Normalize {
    key_width: usize,
    keys: KeyTable,
    codec: RowCodec,
    /// Whether events may come twice, so that only those that change the key's row count.
    drop_duplicates: bool,
    rows: Vec<Option<Box<[u8]>>>,
    row_bytes: usize,
}

impl Normalize {
    pub fn new(keys: &[TypeKind], kinds: &[TypeKind], drop_duplicates: bool) -> Result<Self> {
        let (key_width, keys, codec) = (keys.len(), KeyTable::new(keys)?, RowCodec::new(kinds)?);
        Ok(Normalize { key_width, keys, codec, drop_duplicates, rows: Vec::new(), row_bytes: 0 })
    }
}

impl Operator for Normalize {
    fn process(&mut self, batch: ChangeBatch, _: i64, emit: Emit) -> Result<()> {
        use RowKind::*;
        let (keys, columns) = batch.columns.split_at(self.key_width);
        let (mut ids, packed) = (self.keys.intern(keys, batch.rows)?, self.codec.pack(columns, batch.rows)?);
        self.rows.resize(self.keys.end(), None);
        let mut changes: Vec<(RowKind, Box<[u8]>)> = Vec::with_capacity(batch.rows);
        let mut arrivals = Vec::new();
        for (row, (id, new)) in ids.iter().zip(&packed).enumerate() {
            let (kind, new) = (batch.kind(row), Box::<[u8]>::from(new.data()));
            if self.drop_duplicates && kind == UpdateBefore {
                continue;
            }
            self.row_bytes = new.len();
            let old = std::mem::replace(&mut self.rows[*id as usize], (!kind.retracts()).then(|| new.clone()));
            match (kind, old) {
                (UpdateBefore | Delete, Some(old)) => changes.push((kind, old)),
                (Insert | UpdateAfter, None) if self.drop_duplicates => changes.push((Insert, new)),
                (_, old) if self.drop_duplicates && old.as_ref().is_none_or(|old| *old == new) => {}
                (_, Some(old)) if self.drop_duplicates || kind == UpdateAfter => {
                    changes.extend([(UpdateBefore, old), (UpdateAfter, new)])
                }
                _ => changes.push((kind, new)),
            }
            batch.arrivals.iter().for_each(|known| arrivals.resize(changes.len(), known[row]));
        }
        ids.retain(|id| self.rows[*id as usize].is_none());
        self.keys.release_each(ids);
        let columns = self.codec.unpack(changes.iter().map(|(_, row)| &**row))?;
        let kinds = changes.iter().map(|(kind, _)| *kind).collect();
        emit(ChangeBatch { arrivals: batch.arrivals.map(|_| arrivals.into()), ..ChangeBatch::changes(columns, kinds) })
    }

    fn state_bytes(&self) -> usize {
        self.keys.size() + self.rows.len() * (size_of::<Box<[u8]>>() + self.row_bytes)
    }
}
