//! The rows of one partition of a rank. Changes are noted as they come, and ranks are worked out on request.

use std::collections::BTreeSet;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::sql::ast::RankFunction;

const SEQUENCE_BYTES: usize = size_of::<u64>();

/// A row as bytes that sort as it ranks.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Item {
    bytes: Arc<[u8]>,
    key_end: u32,
    /// Whether the sequence number comes before the columns, and so breaks ties. Otherwise it follows them, and
    /// only tells equal rows apart.
    by_sequence: bool,
}

impl Item {
    pub fn new(key: &[u8], columns: &[u8], sequence: u64, by_sequence: bool) -> Item {
        let sequence = &sequence.to_be_bytes()[..];
        let parts = if by_sequence { [key, sequence, columns] } else { [key, columns, sequence] };
        let mut bytes = SmallVec::<u8, 256>::new();
        parts.iter().for_each(|part| bytes.extend(*part));
        Item { bytes: bytes[..].into(), key_end: key.len() as u32, by_sequence }
    }

    fn key(&self) -> &[u8] {
        &self.bytes[..self.key_end as usize]
    }

    /// Equal for two items that no consumer could tell apart.
    pub fn identity(&self) -> &[u8] {
        &self.bytes[..self.bytes.len() - if self.by_sequence { 0 } else { SEQUENCE_BYTES }]
    }

    pub fn columns(&self) -> &[u8] {
        &self.identity()[self.key_end as usize + if self.by_sequence { SEQUENCE_BYTES } else { 0 }..]
    }
}

#[derive(Clone)]
pub struct Ranked {
    pub item: Item,
    pub rank: u64,
    is_retracted: bool,
}

#[derive(Clone, Copy)]
pub struct Rules {
    pub function: RankFunction,
    pub last_rank: u64,
    /// Whether rows may be retracted, so that one beyond the last rank may come back.
    pub retracts: bool,
}

#[derive(Default)]
pub struct Partition {
    /// The rows up to the last rank, as they were last settled.
    pub top: SmallVec<Ranked, 1>,
    /// Those that came since, and those beyond the last rank that may come back.
    others: Others,
    first_retracted: Option<u32>,
}

/// An ordered set that holds its least item apart, since a tree's first node is large beside one row.
#[derive(Default)]
struct Others {
    first: Option<Item>,
    rest: BTreeSet<Item>,
}

impl Others {
    fn insert(&mut self, mut item: Item) {
        let Some(first) = &mut self.first else { return self.first = Some(item) };
        if item < *first {
            std::mem::swap(first, &mut item);
        }
        self.rest.insert(item);
    }

    fn pop_first(&mut self) -> Option<Item> {
        std::mem::replace(&mut self.first, self.rest.pop_first())
    }

    /// Removes one copy of a row, and says whether there was one. `item` must sort before every copy.
    fn remove(&mut self, item: &Item) -> bool {
        let is_it = |other: &&Item| other.identity() == item.identity();
        if self.first.iter().any(|first| is_it(&first)) {
            return self.pop_first().is_some();
        }
        self.rest.range(item..).next().filter(is_it).cloned().is_some_and(|found| self.rest.remove(&found))
    }

    fn len(&self) -> usize {
        usize::from(self.first.is_some()) + self.rest.len()
    }
}

impl Partition {
    /// The rank of a row that follows all of `top`.
    fn next_rank(&self, key: &[u8], function: RankFunction) -> u64 {
        match (self.top.last(), function) {
            (Some(last), RankFunction::Rank | RankFunction::DenseRank) if last.item.key() == key => last.rank,
            (Some(last), RankFunction::DenseRank) => last.rank + 1,
            _ => self.top.len() as u64 + 1,
        }
    }

    /// Whether a new row with this key is sure to rank too low, if nothing is ever retracted.
    #[inline]
    pub fn rejects(&self, key: &[u8], rules: Rules) -> bool {
        let follows = self.top.last().is_none_or(|last| key >= last.item.key());
        follows && self.next_rank(key, rules.function) > rules.last_rank
    }

    pub fn add(&mut self, item: Item) {
        self.others.insert(item);
    }

    /// `item` must have the lowest sequence number. A row that is not there is ignored.
    pub fn retract(&mut self, item: &Item) {
        let is_it = |other: &Item| other.identity() == item.identity();
        if self.others.remove(item) {
            return;
        }
        let start = self.top.partition_point(|ranked| ranked.item < *item);
        let copies = self.top[start..].partition_point(|ranked| is_it(&ranked.item) && !ranked.is_retracted);
        if let Some(place) = copies.checked_sub(1).map(|last| start + last) {
            self.top[place].is_retracted = true;
            self.first_retracted = Some(self.first_retracted.map_or(place as u32, |first| first.min(place as u32)));
        }
    }

    /// Whether enough has changed that settling costs little for each change.
    pub fn is_worth_settling(&self) -> bool {
        self.others.len() > self.top.len()
    }

    /// Brings `top` up to date. Gives the place from which it changed, and what stood there before.
    pub fn settle(&mut self, rules: Rules) -> (usize, Vec<Ranked>) {
        let entering = self.others.first.as_ref().map(|best| self.top.partition_point(|ranked| ranked.item < *best));
        let from = entering
            .into_iter()
            .chain(self.first_retracted.take().map(|place| place as usize))
            .min()
            .unwrap_or(self.top.len());
        let before: Vec<Ranked> = self.top.drain(from..).collect();
        let mut staying = before.iter().filter(|ranked| !ranked.is_retracted).map(|ranked| &ranked.item).peekable();
        while let Some(best) = staying.peek().copied().into_iter().chain(&self.others.first).min() {
            let rank = self.next_rank(best.key(), rules.function);
            if rank > rules.last_rank {
                break;
            }
            let item = staying.next_if(|item| std::ptr::eq(*item, best)).cloned();
            self.top.extend(item.or_else(|| self.others.pop_first()).map(|item| Ranked {
                item,
                rank,
                is_retracted: false,
            }));
        }
        match rules.retracts {
            true => staying.for_each(|item| self.others.insert(item.clone())),
            false => self.others = Others::default(),
        }
        (from, before)
    }

    pub fn len(&self) -> usize {
        self.top.len() + self.others.len()
    }
}
