//! The rows of a result in the order of its ORDER BY.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Instant;

use super::Slice;
use crate::data::{ChangeBatch, RowCodec, TypeKind};
use crate::error::Result;
use crate::operator::SortKeys;
use crate::plan::SortKey;

pub struct Sorted {
    order: SortKeys,
    codec: RowCodec,
    /// By a row's key and then its columns: where the columns start, its copies, and when it last changed.
    rows: BTreeMap<Box<[u8]>, (usize, usize, Instant)>,
    len: usize,
}

impl Sorted {
    pub fn new(keys: &[SortKey], kinds: &[TypeKind]) -> Result<Self> {
        Ok(Sorted { order: SortKeys::new(keys, kinds)?, codec: RowCodec::new(kinds)?, rows: BTreeMap::new(), len: 0 })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn apply(&mut self, batch: &ChangeBatch, now: Instant) -> Result<()> {
        let (keys, packed) = (self.order.pack(batch)?, self.codec.pack(&batch.columns, batch.rows)?);
        for (row, (key, columns)) in keys.iter().zip(&packed).enumerate() {
            let bytes = [key.data(), columns.data()].concat().into_boxed_slice();
            if !batch.kind(row).retracts() {
                let (_, copies, changed) = self.rows.entry(bytes).or_insert((key.data().len(), 0, now));
                (*copies, *changed, self.len) = (*copies + 1, now, self.len + 1);
            } else if let Some((_, copies, _)) = self.rows.get_mut(&bytes) {
                (*copies, self.len) = (*copies - 1, self.len - 1);
                if *copies == 0 {
                    self.rows.remove(&bytes);
                }
            }
        }
        Ok(())
    }

    pub fn slice(&self, range: Range<usize>) -> Result<Slice> {
        let all = self
            .rows
            .iter()
            .flat_map(|(bytes, (start, copies, changed))| std::iter::repeat_n((&bytes[*start..], *changed), *copies));
        let (rows, times): (Vec<&[u8]>, Vec<Instant>) = all.skip(range.start).take(range.len()).unzip();
        Ok((ChangeBatch::inserts(self.codec.unpack(rows)?, times.len()), times))
    }
}
