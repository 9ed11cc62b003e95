//! The rows that one side of a join holds, listed by key in their order of arrival.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};
use smallvec::SmallVec;

use crate::data::{ChangeBatch, RowCodec, TypeKind, lengthen};
use crate::error::Result;
use crate::operator::held_rows::HeldRows;
use crate::operator::ids::NONE;

#[derive(Clone, Copy, Default)]
pub struct Row {
    pub key: u32,
    /// How many times the side has this row. At zero it is due to be removed.
    pub copies: u32,
    /// How many rows of the other side it matches.
    pub matches: u64,
    /// Its neighbours in its key's ring.
    next: u32,
    previous: u32,
}

/// Finds a row by its key and its packed columns, so that it can be retracted.
struct Contents {
    codec: RowCodec,
    hasher: DefaultHashBuilder,
    ids: HashTable<u32>,
    /// By row, each with its hash.
    packed: Vec<(u64, SmallVec<u8, 32>)>,
}

pub struct Rows {
    pub columns: HeldRows,
    pub rows: Vec<Row>,
    /// By key.
    first: Vec<u32>,
    contents: Option<Contents>,
}

impl Rows {
    pub fn new(kinds: &[TypeKind], retracts: bool) -> Result<Self> {
        let (hasher, ids, packed) = Default::default();
        let contents =
            retracts.then(|| RowCodec::new(kinds)).transpose()?.map(|codec| Contents { codec, hasher, ids, packed });
        Ok(Rows { columns: HeldRows::new(kinds), rows: Vec::new(), first: Vec::new(), contents })
    }

    #[inline]
    pub fn first(&self, key: u32) -> Option<u32> {
        self.first.get(key as usize).copied().filter(|id| *id != NONE)
    }

    #[inline]
    pub fn after(&self, id: u32, first: u32) -> Option<u32> {
        Some(self.rows[id as usize].next).filter(|next| *next != first)
    }

    #[inline]
    fn link(&mut self, id: u32, key: u32) {
        let (next, previous) = self.first(key).map_or((id, id), |first| (first, self.rows[first as usize].previous));
        self.rows[id as usize] = Row { key, copies: 1, matches: 0, next, previous };
        (self.rows[previous as usize].next, self.rows[next as usize].previous) = (id, id);
        self.first[key as usize] = next;
    }

    /// Adds and retracts rows, and gives each one's number, or [`NONE`] if it retracts a row that is not there.
    pub fn apply(&mut self, batch: &ChangeBatch, keys: &[u32]) -> Result<Vec<u32>> {
        let added = (0..batch.rows as u32).filter(|row| !batch.kind(*row as usize).retracts()).collect();
        let new = self.columns.add(&ChangeBatch::inserts(batch.columns.clone(), batch.rows).take(added)?)?;
        lengthen(&mut self.rows, self.columns.end());
        self.first.resize(keys.iter().map(|key| *key as usize + 1).fold(self.first.len(), usize::max), NONE);
        let Some(mut contents) = self.contents.take() else {
            new.iter().zip(keys).for_each(|(id, key)| self.link(*id, *key));
            return Ok(new);
        };
        let Contents { codec, hasher, ids, packed } = &mut contents;
        lengthen(packed, self.rows.len());
        let (mut new, mut applied) = (new.into_iter(), Vec::with_capacity(batch.rows));
        for (row, (bytes, key)) in codec.pack(&batch.columns, batch.rows)?.iter().zip(keys).enumerate() {
            let hash = hasher.hash_one((key, bytes.data()));
            let is_it = |id: &u32| self.rows[*id as usize].key == *key && *packed[*id as usize].1 == *bytes.data();
            applied.push(
                match (ids.find(hash, is_it).copied(), if batch.kind(row).retracts() { None } else { new.next() }) {
                    (Some(known), Some(spare)) => {
                        self.columns.release(spare);
                        self.rows[known as usize].copies += 1;
                        known
                    }
                    (None, Some(id)) => {
                        self.link(id, *key);
                        packed[id as usize] = (hash, SmallVec::from(bytes.data()));
                        ids.insert_unique(hash, id, |id| packed[*id as usize].0);
                        id
                    }
                    (Some(known), None) if self.rows[known as usize].copies > 0 => {
                        self.rows[known as usize].copies -= 1;
                        known
                    }
                    (_, None) => NONE,
                },
            );
        }
        self.contents = Some(contents);
        Ok(applied)
    }

    /// Gives the row's key.
    pub fn remove(&mut self, id: u32) -> u32 {
        let row = std::mem::take(&mut self.rows[id as usize]);
        (self.rows[row.previous as usize].next, self.rows[row.next as usize].previous) = (row.next, row.previous);
        if self.first[row.key as usize] == id {
            self.first[row.key as usize] = if row.next == id { NONE } else { row.next };
        }
        if let Some(Contents { ids, packed, .. }) = &mut self.contents
            && let Ok(entry) = ids.find_entry(std::mem::take(&mut packed[id as usize]).0, |other| *other == id)
        {
            entry.remove();
        }
        self.columns.release(id);
        row.key
    }

    pub fn size(&self) -> usize {
        let index = self.contents.as_ref().map_or(0, |it| it.ids.allocation_size() + size_of_val(&it.packed[..]));
        self.columns.size() + size_of_val(&self.rows[..]) + size_of_val(&self.first[..]) + index
    }
}
