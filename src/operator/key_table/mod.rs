//! Gives each distinct key a small number, which is used again once the key is released. Keys are copied, so the
//! table keeps no input buffer alive.

mod codec;
mod slots;

use std::hash::{BuildHasher, Hasher};
use std::ops::Range;

use arrow_array::{Array, ArrayRef};
use foldhash::quality::RandomState;

use self::codec::{KeyCodec, Packed};
use self::slots::Slots;
use super::ids::{Ids, NONE, distinct, store};
use crate::data::{TypeKind, lengthen, make_room};
use crate::error::Result;

/// Set in the hash of a key that has extra bytes.
const HAS_EXTRA: u32 = 1;
/// The slots of so many rows are fetched together.
const STRIDE: usize = 512;

pub struct KeyTable {
    codec: KeyCodec,
    hasher: RandomState,
    slots: Slots,
    ids: Ids,
    /// By id.
    words: Vec<u64>,
    hashes: Vec<u32>,
    /// By id, as far as the last key that has had extra bytes: where those are.
    spans: Vec<Range<usize>>,
    extras: Vec<u8>,
    /// How many of those belong to keys that were released.
    waste: usize,
}

/// Calls a method with the number of a key's words as a constant, or with zero if there are many.
macro_rules! by_width {
    ($table:ident.$method:ident($($argument:expr),*)) => {
        match $table.codec.width {
            1 => $table.$method::<1>($($argument),*),
            2 => $table.$method::<2>($($argument),*),
            3 => $table.$method::<3>($($argument),*),
            4 => $table.$method::<4>($($argument),*),
            _ => $table.$method::<0>($($argument),*),
        }
    };
}

impl KeyTable {
    pub fn new(kinds: &[TypeKind]) -> Result<Self> {
        let (hasher, ids, words, hashes, spans, extras) = Default::default();
        Ok(KeyTable {
            codec: KeyCodec::new(kinds)?,
            hasher,
            slots: Slots::new(),
            ids,
            words,
            hashes,
            spans,
            extras,
            waste: 0,
        })
    }

    /// One more than the highest id so far.
    pub fn end(&self) -> usize {
        self.ids.end()
    }

    #[inline(always)]
    fn key<'a, const WIDTH: usize>(&self, words: &'a [u64], index: usize) -> &'a [u64] {
        let width = if WIDTH == 0 { self.codec.width } else { WIDTH };
        &words[index * width..][..width]
    }

    fn extra(&self, id: u32) -> &[u8] {
        self.spans.get(id as usize).map_or(&[], |span| &self.extras[span.clone()])
    }

    /// The hashes of some rows, whose slots are then in the cache.
    #[inline(always)]
    fn prepare<const WIDTH: usize>(&self, packed: &Packed, rows: Range<usize>, hashes: &mut Vec<u32>) {
        let has_extras = packed.extra_bytes() > 0;
        hashes.clear();
        hashes.extend(rows.map(
            #[inline(always)]
            |row| {
                let mut hasher = self.hasher.build_hasher();
                self.key::<WIDTH>(&packed.words, row).iter().for_each(|word| hasher.write_u64(*word));
                if has_extras && !packed.extra(row).is_empty() {
                    hasher.write(packed.extra(row));
                    return hasher.finish() as u32 | HAS_EXTRA;
                }
                hasher.finish() as u32 & !HAS_EXTRA
            },
        ));
        self.slots.warm(hashes, |id| self.key::<WIDTH>(&self.words, id as usize).first().copied().unwrap_or(0));
    }

    #[inline(always)]
    fn search<const WIDTH: usize>(&self, packed: &Packed, row: usize, hash: u32) -> Result<u32, usize> {
        let key = self.key::<WIDTH>(&packed.words, row);
        self.slots.find(
            hash,
            #[inline(always)]
            |id| {
                self.key::<WIDTH>(&self.words, id as usize).iter().zip(key).all(|(known, word)| known == word)
                    && (hash & HAS_EXTRA == 0 || self.extra(id) == packed.extra(row))
            },
        )
    }

    #[inline(always)]
    fn add<const WIDTH: usize>(&mut self, packed: &Packed, row: usize, hash: u32, place: usize) -> u32 {
        let (id, key) = (self.ids.take(), self.key::<WIDTH>(&packed.words, row));
        match self.words.get_mut(id as usize * key.len()..(id as usize + 1) * key.len()) {
            Some(words) => words.copy_from_slice(key),
            None => self.words.extend_from_slice(key),
        }
        store(&mut self.hashes, id, hash);
        self.slots.insert(place, hash, id);
        if hash & HAS_EXTRA != 0 {
            lengthen(&mut self.spans, self.ids.end());
            self.spans[id as usize] = self.extras.len()..self.extras.len() + packed.extra(row).len();
            self.extras.extend_from_slice(packed.extra(row));
        }
        id
    }

    fn intern_all<const WIDTH: usize>(&mut self, packed: &Packed, ids: &mut [u32]) {
        let mut hashes = Vec::new();
        for (ids, first) in ids.chunks_mut(STRIDE).zip((0..).step_by(STRIDE)) {
            self.prepare::<WIDTH>(packed, first..first + ids.len(), &mut hashes);
            for (index, (id, hash)) in ids.iter_mut().zip(&hashes).enumerate() {
                *id = match self.search::<WIDTH>(packed, first + index, *hash) {
                    Ok(known) => known,
                    Err(place) => self.add::<WIDTH>(packed, first + index, *hash, place),
                };
            }
        }
    }

    fn look_up_all<const WIDTH: usize>(&self, packed: &Packed, ids: &mut [u32]) {
        let mut hashes = Vec::new();
        for (ids, first) in ids.chunks_mut(STRIDE).zip((0..).step_by(STRIDE)) {
            self.prepare::<WIDTH>(packed, first..first + ids.len(), &mut hashes);
            for (index, (id, hash)) in ids.iter_mut().zip(&hashes).enumerate() {
                *id = self.search::<WIDTH>(packed, first + index, *hash).unwrap_or(NONE);
            }
        }
    }

    /// Room for the ids of a batch. With no column, all rows have the first one's key.
    fn room(&self, rows: usize) -> Vec<u32> {
        vec![NONE; if self.codec.width == 0 { rows.min(1) } else { rows }]
    }

    /// The id of each row's key.
    pub fn intern(&mut self, columns: &[ArrayRef], rows: usize) -> Result<Vec<u32>> {
        if self.waste > self.extras.len() / 2 + self.spans.len() {
            self.compact();
        }
        let (packed, mut ids) = (self.codec.pack(columns, rows)?, self.room(rows));
        let (words, extras) = (self.words.len() + packed.words.len(), self.extras.len() + packed.extra_bytes());
        make_room(&mut self.words, words);
        make_room(&mut self.extras, extras);
        by_width!(self.intern_all(&packed, &mut ids));
        ids.resize(rows, ids.first().copied().unwrap_or(NONE));
        Ok(ids)
    }

    /// The id of each row's key, or [`NONE`].
    pub fn look_up(&self, columns: &[ArrayRef], rows: usize) -> Result<Vec<u32>> {
        let (packed, mut ids) = (self.codec.pack(columns, rows)?, self.room(rows));
        by_width!(self.look_up_all(&packed, &mut ids));
        ids.resize(rows, ids.first().copied().unwrap_or(NONE));
        Ok(ids)
    }

    /// The id of each row's key, if it is known and has no NULL in it.
    pub fn find(&self, columns: &[ArrayRef], rows: usize) -> Result<Vec<Option<u32>>> {
        let mut found: Vec<_> = self.look_up(columns, rows)?.into_iter().map(|id| (id != NONE).then_some(id)).collect();
        for nulls in columns.iter().filter_map(|column| column.nulls()) {
            (!nulls.inner()).set_indices().for_each(|row| found[row] = None);
        }
        Ok(found)
    }

    fn compact(&mut self) {
        let mut extras = Vec::with_capacity(self.extras.len() - std::mem::take(&mut self.waste));
        for span in &mut self.spans {
            let start = extras.len();
            extras.extend_from_slice(&self.extras[span.clone()]);
            *span = start..extras.len();
        }
        self.extras = extras;
    }

    pub fn release(&mut self, id: u32) {
        self.ids.give_back(id);
        self.slots.remove(self.hashes[id as usize], id);
        self.waste += self.spans.get_mut(id as usize).map_or(0, |span| std::mem::take(span).len());
    }

    /// The list may name an id more than once.
    pub fn release_each(&mut self, ids: Vec<u32>) {
        distinct(ids).into_iter().for_each(|id| self.release(id));
    }

    /// The keys of these ids, as columns.
    pub fn columns(&self, ids: &[u32]) -> Result<Vec<ArrayRef>> {
        let key = |id: &u32| (self.key::<0>(&self.words, *id as usize), self.extra(*id));
        self.codec.unpack(&ids.iter().map(key).collect::<Vec<_>>())
    }

    pub fn size(&self) -> usize {
        let by_id = size_of_val(&self.words[..]) + size_of_val(&self.hashes[..]) + size_of_val(&self.spans[..]);
        self.slots.size() + by_id + self.extras.len()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::data::{ColumnBuilder, Real, Value};

    fn random_value(kind: &TypeKind, random: &mut fastrand::Rng) -> Value {
        let number = random.i64(-20..20);
        match kind {
            _ if random.u8(..8) == 0 => Value::Null,
            TypeKind::BigInt if number == 0 => Value::Int(codec::NULL as i64),
            TypeKind::Decimal(..) if number == 0 => Value::Decimal(codec::NULL.into()),
            TypeKind::Boolean => Value::Bool(number < 0),
            TypeKind::BigInt => Value::Int(number * random.i64(0..100)),
            TypeKind::Double => Value::Float(Real(number as f64 / 2.0)),
            TypeKind::Decimal(..) => Value::Decimal(i128::from(number) << 60),
            TypeKind::VarChar(_) => Value::Text(format!("{}{}", "é".repeat(random.usize(..9)), number.abs())),
            _ => Value::Bytes(vec![0; number.unsigned_abs() as usize]),
        }
    }

    #[test]
    fn keys_keep_their_ids_until_they_are_released() {
        let all = [
            TypeKind::Boolean,
            TypeKind::BigInt,
            TypeKind::Double,
            TypeKind::Decimal(38, 0),
            TypeKind::STRING,
            TypeKind::BYTES,
        ];
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..60 {
            let kinds: Vec<TypeKind> = (0..random.usize(..4)).map(|_| all[random.usize(..all.len())].clone()).collect();
            let (mut table, mut known) = (KeyTable::new(&kinds).unwrap(), BTreeMap::<Vec<Value>, u32>::new());
            for _ in 0..12 {
                let key = |_| kinds.iter().map(|kind| random_value(kind, &mut random)).collect();
                let keys: Vec<Vec<Value>> = (0..700).map(key).collect();
                let column = |(index, kind)| {
                    let mut column = ColumnBuilder::new(kind, 0);
                    keys.iter().for_each(|key: &Vec<Value>| column.push(&key[index]));
                    column.finish()
                };
                let columns: Vec<ArrayRef> = kinds.iter().enumerate().map(column).collect();
                let expected: Vec<u32> = keys.iter().map(|key| known.get(key).copied().unwrap_or(NONE)).collect();
                assert_eq!(table.look_up(&columns, keys.len()).unwrap(), expected);
                let ids = table.intern(&columns, keys.len()).unwrap();
                keys.iter().zip(&ids).for_each(|(key, id)| assert_eq!(known.entry(key.clone()).or_insert(*id), id));
                assert_eq!(distinct(known.values().copied().collect()).len(), known.len());
                assert_eq!(table.columns(&ids).unwrap(), columns);
                known.extract_if(.., |_, _| random.bool()).for_each(|(_, id)| table.release(id));
            }
        }
    }
}
