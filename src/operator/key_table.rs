//! Gives each distinct key a small number, which is used again once the key is released. Keys are copied, so the
//! table keeps no input buffer alive.

use std::hash::BuildHasher;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use hashbrown::{DefaultHashBuilder, HashMap, HashTable};
use smallvec::SmallVec;

use crate::data::{ColumnBuilder, Layout, RowCodec, TypeKind, column};
use crate::error::{Error, Result};

/// Hands out the numbers from zero up, and takes them back.
#[derive(Default)]
pub struct Ids {
    issued: u32,
    free: Vec<u32>,
}

impl Ids {
    #[inline]
    pub fn take(&mut self) -> u32 {
        self.free.pop().unwrap_or_else(|| {
            self.issued += 1;
            self.issued - 1
        })
    }

    pub fn give_back(&mut self, id: u32) {
        self.free.push(id);
    }

    /// One more than the highest number so far.
    pub fn end(&self) -> usize {
        self.issued as usize
    }
}

/// Puts a value at an id, which is at most one past the end.
#[inline]
pub fn store<T>(values: &mut Vec<T>, id: u32, value: T) {
    match values.get_mut(id as usize) {
        Some(slot) => *slot = value,
        None => values.push(value),
    }
}

pub fn distinct(mut ids: Vec<u32>) -> Vec<u32> {
    ids.sort_unstable();
    ids.dedup();
    ids
}

/// The table takes a bucket from a hash's low bits and a tag from its high ones.
#[inline]
fn widen(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

type Bytes = SmallVec<[u8; 24]>;

#[inline]
fn find_bytes(ids: &HashTable<(u32, u32)>, keys: &[Bytes], hash: u32, key: &[u8]) -> Option<u32> {
    ids.find(widen(hash), |(id, other)| *other == hash && keys[*id as usize][..] == *key).map(|(id, _)| *id)
}

enum Keys {
    /// No column: every row has the same key.
    Empty,
    Ints {
        ids: HashMap<i64, u32>,
        keys: Vec<i64>,
    },
    /// One string as it is, or any columns packed by the codec.
    Bytes {
        /// Each with its key's hash, so that the table grows without reading the keys.
        ids: HashTable<(u32, u32)>,
        keys: Vec<Bytes>,
        hasher: DefaultHashBuilder,
        codec: Option<RowCodec>,
    },
}

pub struct KeyTable {
    keys: Keys,
    ids: Ids,
    /// The id of NULL in a single column, or of the empty key.
    null: Option<u32>,
}

impl KeyTable {
    pub fn new(kinds: &[TypeKind]) -> Result<Self> {
        let bytes = |codec| Keys::Bytes { ids: HashTable::new(), keys: Vec::new(), hasher: Default::default(), codec };
        let keys = match kinds {
            [] => Keys::Empty,
            [only] if only.layout() == Layout::Int => Keys::Ints { ids: HashMap::new(), keys: Vec::new() },
            [only] if only.is_text() => bytes(None),
            _ => bytes(Some(RowCodec::new(kinds)?)),
        };
        Ok(KeyTable { keys, ids: Ids::default(), null: None })
    }

    /// One more than the highest id so far.
    pub fn end(&self) -> usize {
        self.ids.end()
    }

    /// The id of each row's key.
    pub fn intern(&mut self, columns: &[ArrayRef], rows: usize) -> Result<Vec<u32>> {
        let KeyTable { keys, ids: numbers, null } = self;
        let nulls = columns.first().and_then(|column| column.nulls());
        let is_null = |row| nulls.is_some_and(|nulls| nulls.is_null(row));
        Ok(match keys {
            Keys::Empty => vec![*null.get_or_insert_with(|| numbers.take()); rows],
            Keys::Ints { ids, keys } => {
                let intern = |(row, key): (usize, &i64)| {
                    let new_id = || {
                        let id = numbers.take();
                        store(keys, id, *key);
                        id
                    };
                    if is_null(row) {
                        *null.get_or_insert_with(new_id)
                    } else {
                        *ids.entry(*key).or_insert_with(new_id)
                    }
                };
                column::ints(&columns[0]).iter().enumerate().map(intern).collect()
            }
            Keys::Bytes { ids, keys, hasher, codec } => {
                let mut intern = |key: Option<&[u8]>| {
                    let hash = hasher.hash_one(key.unwrap_or_default()) as u32;
                    let known = key.map_or(*null, |key| find_bytes(ids, keys, hash, key));
                    known.unwrap_or_else(|| {
                        let id = numbers.take();
                        store(keys, id, Bytes::from_slice(key.unwrap_or_default()));
                        match key {
                            Some(_) => drop(ids.insert_unique(widen(hash), (id, hash), |(_, hash)| widen(*hash))),
                            None => *null = Some(id),
                        }
                        id
                    })
                };
                match codec {
                    Some(codec) => codec.pack(columns, rows)?.iter().map(|row| intern(Some(row.data()))).collect(),
                    None => columns[0].as_string_view().iter().map(|text| intern(text.map(str::as_bytes))).collect(),
                }
            }
        })
    }

    /// The id of each row's key, if it is known and has no NULL in it.
    pub fn find(&self, columns: &[ArrayRef], rows: usize) -> Result<Vec<Option<u32>>> {
        let mut found: Vec<Option<u32>> = match &self.keys {
            Keys::Empty => vec![self.null; rows],
            Keys::Ints { ids, .. } => column::ints(&columns[0]).iter().map(|key| ids.get(key).copied()).collect(),
            Keys::Bytes { ids, keys, hasher, codec } => {
                let find = |key: &[u8]| find_bytes(ids, keys, hasher.hash_one(key) as u32, key);
                match codec {
                    Some(codec) => codec.pack(columns, rows)?.iter().map(|row| find(row.data())).collect(),
                    None => columns[0].as_string_view().bytes_iter().map(find).collect(),
                }
            }
        };
        for nulls in columns.iter().filter_map(|column| column.nulls()) {
            (!nulls.inner()).set_indices().for_each(|row| found[row] = None);
        }
        Ok(found)
    }

    pub fn release(&mut self, id: u32) {
        self.ids.give_back(id);
        if self.null.take_if(|null| *null == id).is_some() {
            return;
        }
        match &mut self.keys {
            Keys::Empty => {}
            Keys::Ints { ids, keys } => drop(ids.remove(&keys[id as usize])),
            Keys::Bytes { ids, keys, hasher, .. } => {
                let key = std::mem::take(&mut keys[id as usize]);
                if let Ok(entry) = ids.find_entry(widen(hasher.hash_one(&key[..]) as u32), |(other, _)| *other == id) {
                    entry.remove();
                }
            }
        }
    }

    /// The list may name an id more than once.
    pub fn release_each(&mut self, ids: Vec<u32>) {
        distinct(ids).into_iter().for_each(|id| self.release(id));
    }

    /// The keys of these ids, as columns.
    pub fn columns(&self, ids: &[u32]) -> Result<Vec<ArrayRef>> {
        let kind = match &self.keys {
            Keys::Empty => return Ok(Vec::new()),
            Keys::Bytes { keys, codec: Some(codec), .. } => {
                return codec.unpack(ids.iter().map(|id| &keys[*id as usize][..]));
            }
            Keys::Bytes { .. } => TypeKind::STRING,
            Keys::Ints { .. } => TypeKind::BigInt,
        };
        let mut column = ColumnBuilder::new(&kind, ids.len());
        for id in ids {
            match &self.keys {
                Keys::Ints { keys, .. } if self.null != Some(*id) => column.push_int(keys[*id as usize]),
                Keys::Bytes { keys, .. } if self.null != Some(*id) => {
                    column.push_text(std::str::from_utf8(&keys[*id as usize]).map_err(Error::internal)?);
                }
                _ => column.push_null(),
            }
        }
        Ok(vec![column.finish()])
    }

    pub fn size(&self) -> usize {
        match &self.keys {
            Keys::Empty => 0,
            Keys::Ints { ids, keys } => ids.allocation_size() + size_of_val(&keys[..]),
            Keys::Bytes { ids, keys, .. } => {
                let spilled = keys.last().filter(|key| key.spilled()).map_or(0, |key| key.len());
                ids.allocation_size() + keys.len() * (size_of::<Bytes>() + spilled)
            }
        }
    }
}
