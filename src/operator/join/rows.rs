//! The rows that one side of a join holds, listed by key in their order of arrival.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};
use smallvec::SmallVec;

use crate::operator::key_table::{Ids, store};

const NONE: u32 = u32::MAX;

#[derive(Default)]
pub struct Row {
    pub packed: SmallVec<[u8; 48]>,
    pub key: u32,
    /// How many times the side has this row. At zero it is due to be removed.
    pub copies: u32,
    /// How many rows of the other side it matches.
    pub matches: u64,
    /// Its neighbours in its key's ring.
    next: u32,
    previous: u32,
}

#[derive(Default)]
pub struct Rows {
    pub rows: Vec<Row>,
    ids: Ids,
    /// By key.
    first: Vec<u32>,
    /// Only where rows may be retracted.
    by_content: Option<HashTable<u32>>,
    hasher: DefaultHashBuilder,
    spilled_bytes: usize,
}

impl Row {
    fn spilled_bytes(&self) -> usize {
        if self.packed.spilled() { self.packed.len() } else { 0 }
    }
}

impl Rows {
    pub fn new(retracts: bool) -> Self {
        Rows { by_content: retracts.then(HashTable::new), ..Rows::default() }
    }

    #[inline]
    pub fn first(&self, key: u32) -> Option<u32> {
        self.first.get(key as usize).copied().filter(|id| *id != NONE)
    }

    #[inline]
    pub fn after(&self, id: u32) -> Option<u32> {
        let row = &self.rows[id as usize];
        Some(row.next).filter(|next| *next != self.first[row.key as usize])
    }

    fn find(&self, key: u32, packed: &[u8]) -> Option<u32> {
        let is_it = |id: &u32| self.rows[*id as usize].key == key && *self.rows[*id as usize].packed == *packed;
        self.by_content.as_ref()?.find(self.hasher.hash_one((key, packed)), is_it).copied()
    }

    pub fn add(&mut self, key: u32, packed: &[u8]) -> u32 {
        if let Some(id) = self.find(key, packed) {
            self.rows[id as usize].copies += 1;
            return id;
        }
        let id = self.ids.take();
        let (next, previous) = self.first(key).map_or((id, id), |first| (first, self.rows[first as usize].previous));
        let row = Row { packed: SmallVec::from_slice(packed), key, copies: 1, matches: 0, next, previous };
        self.spilled_bytes += row.spilled_bytes();
        store(&mut self.rows, id, row);
        (self.rows[previous as usize].next, self.rows[next as usize].previous) = (id, id);
        self.first.resize(self.first.len().max(key as usize + 1), NONE);
        self.first[key as usize] = next;
        if let Some(table) = &mut self.by_content {
            let hash =
                |id: &u32| self.hasher.hash_one((self.rows[*id as usize].key, &self.rows[*id as usize].packed[..]));
            table.insert_unique(hash(&id), id, hash);
        }
        id
    }

    /// Takes one copy of a row away, if there is one.
    pub fn retract(&mut self, key: u32, packed: &[u8]) -> Option<u32> {
        let id = self.find(key, packed)?;
        let copies = &mut self.rows[id as usize].copies;
        *copies = copies.checked_sub(1)?;
        Some(id)
    }

    /// Gives the row's key.
    pub fn remove(&mut self, id: u32) -> u32 {
        let row = std::mem::take(&mut self.rows[id as usize]);
        (self.rows[row.previous as usize].next, self.rows[row.next as usize].previous) = (row.next, row.previous);
        if self.first[row.key as usize] == id {
            self.first[row.key as usize] = if row.next == id { NONE } else { row.next };
        }
        if let Some(table) = &mut self.by_content
            && let Ok(entry) = table.find_entry(self.hasher.hash_one((row.key, &row.packed[..])), |other| *other == id)
        {
            entry.remove();
        }
        self.spilled_bytes -= row.spilled_bytes();
        self.ids.give_back(id);
        row.key
    }

    pub fn size(&self) -> usize {
        let index = self.by_content.as_ref().map_or(0, HashTable::allocation_size);
        size_of_val(&self.rows[..]) + size_of_val(&self.first[..]) + self.spilled_bytes + index
    }
}
