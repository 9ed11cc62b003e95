//! Ranks any input by any function. Rows are held packed, as bytes that sort as they rank.

use std::cmp::Ordering;

use super::Showing;
use super::partition::{Item, Partition, Ranked, Rules};
use crate::data::{ChangeBatch, MAX_BATCH_ROWS, RowCodec, RowKind, TypeKind, column};
use crate::error::Result;
use crate::operator::expiry::Expiry;
use crate::operator::key_table::KeyTable;
use crate::operator::sort::SortKeys;
use crate::operator::{END_OF_INPUT, Emit, Operator};
use crate::plan;
use crate::plan::graph::Delivery;

pub struct Rank {
    rules: Rules,
    showing: Showing,
    delivery: Delivery,
    partition_width: usize,
    keys: KeyTable,
    order: SortKeys,
    codec: RowCodec,
    partitions: Vec<Partition>,
    expiry: Expiry,
    arrivals: u64,
    changes: Vec<(RowKind, Ranked)>,
    /// How many rows are held, and the size of a recent one.
    held: (usize, usize),
}

impl Rank {
    pub fn new(rank: &plan::Rank, kinds: &[TypeKind], delivery: Delivery, retracts: bool) -> Result<Self> {
        let key_kinds: Vec<TypeKind> = rank.partition.iter().map(|column| kinds[*column].clone()).collect();
        Ok(Rank {
            rules: Rules { function: rank.function, last_rank: *rank.range.end(), retracts },
            showing: Showing::new(rank, delivery),
            delivery,
            partition_width: key_kinds.len(),
            keys: KeyTable::new(&key_kinds)?,
            order: SortKeys::new(&rank.keys, kinds)?,
            codec: RowCodec::new(kinds)?,
            partitions: Vec::new(),
            expiry: Expiry::new(rank.ttl.filter(|_| delivery != Delivery::Final)),
            arrivals: 0,
            changes: Vec::new(),
            held: (0, 0),
        })
    }

    /// Changes a partition, and keeps count of the rows.
    fn update<T>(&mut self, id: u32, change: impl FnOnce(&mut Partition) -> T) -> T {
        let partition = &mut self.partitions[id as usize];
        let (before, result) = (partition.len(), change(partition));
        self.held.0 = self.held.0 + partition.len() - before;
        result
    }

    /// Settles a partition, and notes the changes that a consumer needs.
    fn settle(&mut self, id: u32) {
        let rules = self.rules;
        let (from, before) = self.update(id, |partition| partition.settle(rules));
        if self.delivery == Delivery::Final {
            return;
        }
        let after = &self.partitions[id as usize].top[from..];
        let [before, after] = [&before[..], after]
            .map(|rows| &rows[rows.partition_point(|row| row.rank < *self.showing.range.start())..]);
        if self.showing.is_by_place {
            changes_by_place(
                before,
                after,
                if self.showing.repeats_equal_rows { Item::identity } else { Item::columns },
                &mut self.changes,
            );
        } else {
            changes_by_row(before, after, self.showing.numbered, &mut self.changes);
        }
    }

    fn emit_changes(&mut self, emit: Emit) -> Result<()> {
        for changes in std::mem::take(&mut self.changes).chunks(MAX_BATCH_ROWS) {
            let mut columns = self.codec.unpack(changes.iter().map(|(_, row)| row.item.columns()))?;
            columns.extend(
                self.showing
                    .numbered
                    .then(|| column::from_ints(changes.iter().map(|(_, row)| row.rank as i64).collect())),
            );
            emit(ChangeBatch::changes(columns, changes.iter().map(|(kind, _)| *kind).collect()))?;
        }
        Ok(())
    }

    fn emit_if_full(&mut self, emit: Emit) -> Result<()> {
        if self.changes.len() >= MAX_BATCH_ROWS { self.emit_changes(emit) } else { Ok(()) }
    }

    fn release(&mut self, id: u32) {
        self.update(id, |partition| *partition = Partition::default());
        self.keys.release(id);
        self.expiry.forget(id);
    }
}

fn changes_by_place(
    before: &[Ranked],
    after: &[Ranked],
    compared: fn(&Item) -> &[u8],
    changes: &mut Vec<(RowKind, Ranked)>,
) {
    for (old, new) in before.iter().zip(after).filter(|(old, new)| compared(&old.item) != compared(&new.item)) {
        changes.extend([(RowKind::UpdateBefore, old.clone()), (RowKind::UpdateAfter, new.clone())]);
    }
    changes.extend(before.iter().skip(after.len()).map(|old| (RowKind::Delete, old.clone())));
    changes.extend(after.iter().skip(before.len()).map(|new| (RowKind::Insert, new.clone())));
}

/// Both lists are in order, so one pass finds the rows that left, came or moved.
fn changes_by_row(mut before: &[Ranked], mut after: &[Ranked], numbered: bool, changes: &mut Vec<(RowKind, Ranked)>) {
    let mut entered = Vec::new();
    while let ([old, older @ ..], [new, newer @ ..]) = (before, after) {
        let order = old.item.identity().cmp(new.item.identity());
        match order {
            Ordering::Less => changes.push((RowKind::Delete, old.clone())),
            Ordering::Greater => entered.push(new),
            Ordering::Equal if numbered && old.rank != new.rank => {
                changes.extend([(RowKind::UpdateBefore, old.clone()), (RowKind::UpdateAfter, new.clone())]);
            }
            Ordering::Equal => {}
        }
        (before, after) = (if order.is_le() { older } else { before }, if order.is_ge() { newer } else { after });
    }
    changes.extend(before.iter().map(|old| (RowKind::Delete, old.clone())));
    changes.extend(entered.into_iter().chain(after).map(|new| (RowKind::Insert, new.clone())));
}

impl Operator for Rank {
    fn process(&mut self, mut batch: ChangeBatch, now: i64, emit: Emit) -> Result<()> {
        self.expiry.take_expired(now).into_iter().for_each(|id| self.release(id));
        let keys: Vec<_> = batch.columns.drain(..self.partition_width).collect();
        let ids = self.keys.intern(&keys, batch.rows)?;
        self.partitions.resize_with(self.keys.end(), Partition::default);
        let (order, rules) = (self.order.pack(&batch)?, self.rules);
        // Most rows of a long input rank too low, and need not be packed.
        let is_candidate = |row: &u32| {
            let partition = &self.partitions[ids[*row as usize] as usize];
            rules.retracts || partition.len() == 0 || !partition.rejects(order.row(*row as usize).data(), rules)
        };
        let candidates: Vec<u32> = (0..batch.rows as u32).filter(is_candidate).collect();
        let packed = self.codec.pack(&batch.take(candidates.clone())?.columns, candidates.len())?;
        let (mut touched, mut seen) = (Vec::new(), hashbrown::HashSet::new());
        for (row, columns) in candidates.into_iter().map(|row| row as usize).zip(&packed) {
            let (id, kind, key) = (ids[row], batch.kind(row), order.row(row));
            self.arrivals += 1;
            let sequence = if kind.retracts() { 0 } else { self.arrivals };
            let item = Item::new(key.data(), columns.data(), sequence, !rules.retracts);
            self.held.1 = item.identity().len();
            self.update(id, |partition| if kind.retracts() { partition.retract(&item) } else { partition.add(item) });
            touched.extend(seen.insert(id).then_some(id));
            let update_follows = kind == RowKind::UpdateBefore && ids.get(row + 1) == Some(&id);
            let is_due = match self.delivery {
                Delivery::Changelog => !update_follows,
                // With one rank or a few, settling at once is cheaper than collecting.
                Delivery::Final => !rules.retracts && self.partitions[id as usize].is_worth_settling(),
                Delivery::Table => false,
            };
            if is_due {
                self.settle(id);
                self.emit_if_full(emit)?;
            }
        }
        for id in touched {
            if self.delivery == Delivery::Table {
                self.settle(id);
                self.emit_if_full(emit)?;
            }
            self.expiry.written(id, now);
            if self.partitions[id as usize].len() == 0 {
                self.release(id);
            }
        }
        self.emit_changes(emit)
    }

    fn advance(&mut self, watermark: i64, _: i64, emit: Emit) -> Result<()> {
        if watermark != END_OF_INPUT || self.delivery != Delivery::Final {
            return Ok(());
        }
        for id in 0..self.partitions.len() {
            self.settle(id as u32);
            for row in std::mem::take(&mut self.partitions[id].top) {
                self.changes.extend(self.showing.range.contains(&row.rank).then_some((RowKind::Insert, row)));
                self.emit_if_full(emit)?;
            }
        }
        self.emit_changes(emit)
    }

    fn state_bytes(&self) -> usize {
        self.keys.size() + size_of_val(&self.partitions[..]) + self.held.0 * (self.held.1 + size_of::<Ranked>())
    }
}
