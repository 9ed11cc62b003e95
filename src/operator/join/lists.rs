//! Numbers the lists in which a join holds its rows: one for each key, or for each key and stretch of time.
//!
//! Where only rows close in time match, a stretch is as long as a row reaches. So a row is tried against two lists
//! at most, however many rows its key has.

use arrow_array::ArrayRef;
use hashbrown::HashMap;

use crate::data::{ChangeBatch, TypeKind, column};
use crate::error::Result;
use crate::operator::ids::{Ids, NONE, store};
use crate::operator::key_table::KeyTable;
use crate::operator::time_sort::TimeColumn;
use crate::plan::graph::HashJoin;

#[derive(Clone, Copy, Default)]
struct OfKey {
    /// One of its stretches with that one's list. Most keys have no other, and so need no second lookup.
    near: Option<(i64, u32)>,
    others: u32,
}

struct Stretches {
    times: [TimeColumn; 2],
    reach: [i64; 2],
    length: i64,
    by_key: Vec<OfKey>,
    others: HashMap<(u32, i64), u32>,
    /// For each list, its key and its stretch while it is in use.
    owners: Vec<Option<(u32, i64)>>,
    ids: Ids,
}

impl Stretches {
    /// The stretch that each of a side's times falls in, once it is moved.
    fn of<'a>(&self, port: usize, batch: &'a ChangeBatch, shift: i64) -> impl Iterator<Item = i64> + use<'a> {
        let (time, length, mut last) = (self.times[port], self.length, (0..0, 0));
        column::ints(&batch.columns[time.column]).iter().map(move |value| {
            // Most rows are in the stretch of the row before, which saves a division.
            let at = time.millis(*value).saturating_add(shift);
            if !last.0.contains(&at) {
                let start = at.saturating_sub(at.rem_euclid(length));
                last = (start..start.saturating_add(length), at.div_euclid(length));
            }
            last.1
        })
    }

    #[inline]
    fn find(&self, key: u32, stretch: i64) -> u32 {
        match self.by_key.get(key as usize) {
            Some(OfKey { near: Some((known, list)), .. }) if *known == stretch => *list,
            None | Some(OfKey { others: 0, .. }) => NONE,
            _ => self.others.get(&(key, stretch)).copied().unwrap_or(NONE),
        }
    }

    fn open(&mut self, key: u32, stretch: i64) -> u32 {
        let (list, of_key) = (self.ids.take(), &mut self.by_key[key as usize]);
        store(&mut self.owners, list, Some((key, stretch)));
        if let Some((stretch, list)) = of_key.near.replace((stretch, list)) {
            self.others.insert((key, stretch), list);
            of_key.others += 1;
        }
        list
    }

    /// Gives the list's key, if that has no other.
    fn close(&mut self, list: u32) -> Option<u32> {
        let (key, stretch) = self.owners[list as usize].take()?;
        let of_key = &mut self.by_key[key as usize];
        self.ids.give_back(list);
        if of_key.near.take_if(|(_, near)| *near == list).is_none() {
            self.others.remove(&(key, stretch));
            of_key.others -= 1;
        }
        (of_key.near.is_none() && of_key.others == 0).then_some(key)
    }
}

pub struct Lists {
    keys: KeyTable,
    stretches: Option<Stretches>,
}

impl Lists {
    pub fn new(join: &HashJoin) -> Result<Self> {
        let kinds: Vec<TypeKind> = join.keys.iter().map(|(kind, _)| kind.clone()).collect();
        let stretches = join.band.map(|band| Stretches {
            times: [0, 1].map(|side| TimeColumn::new(band.times[side], &join.sides[side].kinds)),
            reach: band.reach,
            length: band.reach[0].saturating_add(band.reach[1]).saturating_add(1).max(1),
            by_key: Vec::new(),
            others: HashMap::new(),
            owners: Vec::new(),
            ids: Ids::default(),
        });
        Ok(Lists { keys: KeyTable::new(&kinds)?, stretches })
    }

    /// The column of a side that places its rows in time. A row that has NULL there matches nothing.
    pub fn time_column(&self, port: usize) -> Option<usize> {
        self.stretches.as_ref().map(|stretches| stretches.times[port].column)
    }

    /// For each row, the lists that may have its matches. [`NONE`] stands for no list.
    pub fn to_search(&self, port: usize, keys: &[ArrayRef], batch: &ChangeBatch) -> Result<Vec<[u32; 2]>> {
        let keys = self.keys.look_up(keys, batch.rows)?.into_iter();
        let Some(stretches) = &self.stretches else { return Ok(keys.map(|key| [key, NONE]).collect()) };
        let shifts = [stretches.reach[1 - port].saturating_neg(), stretches.reach[port]];
        let [firsts, lasts] = shifts.map(|shift| stretches.of(port, batch, shift));
        let near = keys.zip(firsts.zip(lasts)).map(|(key, (first, last))| {
            [stretches.find(key, first), if last == first { NONE } else { stretches.find(key, last) }]
        });
        Ok(near.collect())
    }

    /// The list that each row belongs in.
    pub fn of(&mut self, port: usize, keys: &[ArrayRef], batch: &ChangeBatch) -> Result<Vec<u32>> {
        let keys = self.keys.intern(keys, batch.rows)?;
        let Some(stretches) = &mut self.stretches else { return Ok(keys) };
        stretches.by_key.resize(self.keys.end(), OfKey::default());
        let own = stretches.of(port, batch, 0);
        let list = |(key, stretch): (u32, i64)| match stretches.find(key, stretch) {
            NONE => stretches.open(key, stretch),
            list => list,
        };
        Ok(keys.into_iter().zip(own).map(list).collect())
    }

    /// Frees lists that neither side has a row in. One may be named more than once.
    pub fn release(&mut self, unused: Vec<u32>) {
        match &mut self.stretches {
            Some(stretches) => {
                unused.into_iter().filter_map(|list| stretches.close(list)).for_each(|key| self.keys.release(key))
            }
            None => self.keys.release_each(unused),
        }
    }

    pub fn size(&self) -> usize {
        let of_stretches =
            |it: &Stretches| it.others.allocation_size() + size_of_val(&it.owners[..]) + size_of_val(&it.by_key[..]);
        self.keys.size() + self.stretches.as_ref().map_or(0, of_stretches)
    }
}
