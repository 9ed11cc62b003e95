//! Numbers the lists in which a join holds its rows: one for each key, or for each key and stretch of time.
//!
//! Where only rows close in time match, a stretch is as long as a row reaches. So a row is tried against two lists
//! at most, however many rows its key has.

use arrow_array::ArrayRef;

use crate::data::{ChangeBatch, TypeKind, column};
use crate::error::Result;
use crate::operator::key_table::{KeyTable, distinct, store};
use crate::operator::time_sort::TimeColumn;
use crate::plan::graph::HashJoin;

struct Stretches {
    times: [TimeColumn; 2],
    reach: [i64; 2],
    length: i64,
    /// Of a stretch in the upper half and a key in the lower. Stretches that share a list only cost some tries.
    lists: KeyTable,
    /// For each list, its key while it is in use.
    owners: Vec<Option<u32>>,
    /// How many lists each key has.
    uses: Vec<u32>,
}

pub struct Lists {
    keys: KeyTable,
    stretches: Option<Stretches>,
}

/// For each row of a batch, its own list, and the lists that may have its matches if those are others.
pub struct Listed {
    pub own: Vec<u32>,
    near: Option<[Vec<Option<u32>>; 2]>,
}

impl Listed {
    #[inline]
    pub fn to_search(&self, row: usize) -> [Option<u32>; 2] {
        self.near.as_ref().map_or([Some(self.own[row]), None], |[first, last]| {
            [first[row], last[row].filter(|last| Some(*last) != first[row])]
        })
    }
}

impl Lists {
    pub fn new(join: &HashJoin) -> Result<Self> {
        let kinds: Vec<TypeKind> = join.keys.iter().map(|(kind, _)| kind.clone()).collect();
        let lists = KeyTable::new(&[TypeKind::BigInt])?;
        let stretches = join.band.map(|band| Stretches {
            times: [0, 1].map(|side| TimeColumn::new(band.times[side], &join.sides[side].kinds)),
            reach: band.reach,
            length: band.reach[0].saturating_add(band.reach[1]).saturating_add(1).max(1),
            lists,
            owners: Vec::new(),
            uses: Vec::new(),
        });
        Ok(Lists { keys: KeyTable::new(&kinds)?, stretches })
    }

    /// The column of a side that places its rows in time. A row that has NULL there matches nothing.
    pub fn time_column(&self, port: usize) -> Option<usize> {
        self.stretches.as_ref().map(|stretches| stretches.times[port].column)
    }

    pub fn of(&mut self, port: usize, keys: &[ArrayRef], batch: &ChangeBatch) -> Result<Listed> {
        let keys = self.keys.intern(keys, batch.rows)?;
        let Some(Stretches { times, reach, length, lists, owners, uses }) = &mut self.stretches else {
            return Ok(Listed { own: keys, near: None });
        };
        let names = |shift: i64| {
            let (time, mut stretch) = (times[port], (0..0, 0));
            let name = |(value, key): (&i64, &u32)| {
                // Most rows are in the stretch of the row before, which saves a division.
                let at = time.millis(*value).saturating_add(shift);
                if !stretch.0.contains(&at) {
                    let start = at.saturating_sub(at.rem_euclid(*length));
                    stretch = (start..start.saturating_add(*length), at.div_euclid(*length));
                }
                stretch.1 << 32 | i64::from(*key)
            };
            [column::from_ints(column::ints(&batch.columns[time.column]).iter().zip(&keys).map(name).collect())]
        };
        let own = lists.intern(&names(0), batch.rows)?;
        uses.resize(self.keys.end(), 0);
        for (list, key) in own.iter().zip(&keys) {
            if owners.get(*list as usize).is_none_or(Option::is_none) {
                store(owners, *list, Some(*key));
                uses[*key as usize] += 1;
            }
        }
        let near = [
            lists.find(&names(reach[1 - port].saturating_neg()), batch.rows)?,
            lists.find(&names(reach[port]), batch.rows)?,
        ];
        Ok(Listed { own, near: Some(near) })
    }

    /// Frees lists that neither side has a row in. One may be named more than once.
    pub fn release(&mut self, unused: Vec<u32>) {
        let Some(Stretches { lists, owners, uses, .. }) = &mut self.stretches else {
            return self.keys.release_each(unused);
        };
        for list in distinct(unused) {
            let Some(key) = owners[list as usize].take() else { continue };
            lists.release(list);
            uses[key as usize] -= 1;
            if uses[key as usize] == 0 {
                self.keys.release(key);
            }
        }
    }

    pub fn size(&self) -> usize {
        self.keys.size() + self.stretches.as_ref().map_or(0, |it| it.lists.size() + size_of_val(&it.owners[..]))
    }
}
