//! The first few rows of each partition by ROW_NUMBER, over input that only grows. That is most ranks, and every
//! deduplication. Rows stay in columns, and a partition is a short sorted list of their numbers.

use arrow_buffer::BooleanBuffer;
use smallvec::SmallVec;

use super::Showing;
use crate::data::{ChangeBatch, MAX_BATCH_ROWS, RowKind, TypeKind, column, lengthen};
use crate::error::Result;
use crate::operator::expiry::Expiry;
use crate::operator::held_rows::HeldRows;
use crate::operator::key_table::KeyTable;
use crate::operator::sort::{SortKeys, key_part};
use crate::operator::{END_OF_INPUT, Emit, Operator};
use crate::plan;
use crate::plan::graph::Delivery;

/// A row that enters moves all that it passes, so the list must be short.
pub const MOST_PLACES: u64 = 256;
/// Enough of a sort key for two numbers.
const HEAD_BYTES: usize = 20;
/// Changes are held back no longer once so many rows wait to be freed.
const MOST_DISPLACED: usize = 1 << 20;

#[derive(Clone, Copy)]
struct Leader {
    head: Head,
    row: u32,
}

/// The start of a sort key.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(C, packed(4))]
struct Head(u128, u32);

#[inline(always)]
fn split_key(key: &[u8]) -> (Head, &[u8]) {
    let high = u128::from(key_part(key, 0..8)) << 64 | u128::from(key_part(key, 8..16));
    let head = Head(high, (key_part(key, 16..HEAD_BYTES) >> 32) as u32);
    (head, key.get(HEAD_BYTES..).unwrap_or_default())
}

#[derive(Default)]
struct Changes {
    kinds: Vec<RowKind>,
    rows: Vec<u32>,
    ranks: Vec<i64>,
}

impl Changes {
    #[inline(always)]
    fn push(&mut self, kind: RowKind, row: u32, place: usize) {
        self.kinds.push(kind);
        self.rows.push(row);
        self.ranks.push(place as i64 + 1);
    }

    /// A row that leaves a list always leaves from its end.
    #[inline]
    fn compare(&mut self, before: &[u32], after: &[Leader], showing: &Showing) {
        let after = after.iter().map(|leader| leader.row).enumerate();
        if !showing.is_by_place {
            let staying =
                after.clone().fold(0, |staying, (_, row)| staying + usize::from(before.get(staying) == Some(&row)));
            before[staying..].iter().for_each(|row| self.push(RowKind::Delete, *row, 0));
            let mut staying = before[..staying].iter().peekable();
            let entered = after.filter(|(_, row)| staying.next_if_eq(&row).is_none());
            return entered.for_each(|(place, row)| self.push(RowKind::Insert, row, place));
        }
        for (place, row) in after.skip(showing.range.start().saturating_sub(1) as usize) {
            match before.get(place) {
                None => self.push(RowKind::Insert, row, place),
                Some(old) if *old != row => {
                    self.push(RowKind::UpdateBefore, *old, place);
                    self.push(RowKind::UpdateAfter, row, place);
                }
                Some(_) => {}
            }
        }
    }
}

pub struct Leaders {
    showing: Showing,
    places: usize,
    latest_wins: bool,
    delivery: Delivery,
    partition_width: usize,
    keys: KeyTable,
    order: SortKeys,
    rows: HeldRows,
    /// By row, as far as the last that has had one: what its sort key has after the head.
    tails: Vec<Box<[u8]>>,
    partitions: Vec<SmallVec<Leader, 1>>,
    is_touched: Vec<bool>,
    /// The partitions that have changed since they were last compared, each with the number of rows that it had.
    touched: Vec<(u32, u32)>,
    /// Those rows.
    before: Vec<u32>,
    /// Rows that have lost their place, but that changes may still name.
    displaced: Vec<u32>,
    changes: Changes,
    expiry: Expiry,
}

impl Leaders {
    pub fn new(rank: &plan::Rank, kinds: &[TypeKind], latest_wins: bool, delivery: Delivery) -> Result<Self> {
        let key_kinds: Vec<TypeKind> = rank.partition.iter().map(|column| kinds[*column].clone()).collect();
        let (tails, partitions, is_touched, touched, before, displaced, changes) = Default::default();
        Ok(Leaders {
            showing: Showing::new(rank, delivery),
            places: *rank.range.end() as usize,
            latest_wins,
            delivery,
            partition_width: key_kinds.len(),
            keys: KeyTable::new(&key_kinds)?,
            order: SortKeys::new(&rank.keys, kinds)?,
            rows: HeldRows::new(kinds),
            tails,
            partitions,
            is_touched,
            touched,
            before,
            displaced,
            changes,
            expiry: Expiry::new(rank.ttl.filter(|_| delivery != Delivery::Final)),
        })
    }

    /// Whether a new row with this key comes after a leader.
    #[inline(always)]
    fn follows(&self, (head, tail): (Head, &[u8]), leader: &Leader) -> bool {
        if head != leader.head {
            return head > leader.head;
        }
        let order = tail.cmp(self.tails.get(leader.row as usize).map_or(&[], |tail| tail));
        order.is_gt() || order.is_eq() && !self.latest_wins
    }

    #[inline(always)]
    fn has_place(&self, id: u32, key: (Head, &[u8])) -> bool {
        let leaders = &self.partitions[id as usize];
        leaders.len() < self.places || leaders.last().is_some_and(|last| !self.follows(key, last))
    }

    #[inline(always)]
    fn enter(&mut self, id: u32, key: (Head, &[u8]), row: u32) {
        if !self.has_place(id, key) {
            return self.rows.release(row);
        }
        let place = self.partitions[id as usize].partition_point(
            #[inline(always)]
            |leader| self.follows(key, leader),
        );
        let leaders = &mut self.partitions[id as usize];
        if self.delivery != Delivery::Final && !std::mem::replace(&mut self.is_touched[id as usize], true) {
            self.touched.push((id, leaders.len() as u32));
            self.before.extend(leaders.iter().map(|leader| leader.row));
        }
        if leaders.len() == 1 && self.places > 1 {
            leaders.reserve_exact(self.places.min(8) - 1);
        }
        let passed = leaders[place..].iter_mut();
        let last = passed.fold(Leader { head: key.0, row }, |leader, next| std::mem::replace(next, leader));
        if leaders.len() < self.places {
            leaders.push(last)
        } else {
            self.displaced.push(last.row)
        }
        if !key.1.is_empty() {
            self.tails.resize(self.rows.end(), Box::default());
            self.tails[row as usize] = key.1.into();
        }
    }

    /// Notes the changes of the touched partitions.
    #[inline]
    fn compare(&mut self, emit: Emit) -> Result<()> {
        let mut start = 0;
        for index in 0..self.touched.len() {
            let (id, rows) = self.touched[index];
            let before = &self.before[start..start + rows as usize];
            self.changes.compare(before, &self.partitions[id as usize], &self.showing);
            (self.is_touched[id as usize], start) = (false, start + before.len());
            if self.changes.rows.len() >= MAX_BATCH_ROWS {
                self.emit_changes(emit)?;
            }
        }
        self.touched.clear();
        self.before.clear();
        Ok(())
    }

    fn emit_changes(&mut self, emit: Emit) -> Result<()> {
        let Changes { kinds, rows, ranks } = std::mem::take(&mut self.changes);
        if rows.is_empty() {
            return Ok(());
        }
        let mut columns = self.rows.gather(&rows)?.columns;
        let matters = (!self.showing.repeats_equal_rows && kinds.contains(&RowKind::UpdateAfter)).then(|| {
            let same: Vec<_> = columns.iter().map(column::same_value).collect();
            let differs = |old: usize| !same.iter().all(|same| same(old, old + 1));
            BooleanBuffer::collect_bool(kinds.len(), |row| match kinds[row] {
                RowKind::UpdateBefore => differs(row),
                RowKind::UpdateAfter => differs(row - 1),
                _ => true,
            })
        });
        columns.extend(self.showing.numbered.then(|| column::from_ints(ranks)));
        let changes = ChangeBatch::changes(columns, kinds);
        emit(if let Some(matters) = matters { changes.filter(&matters)? } else { changes })
    }

    fn free_displaced(&mut self) {
        for row in self.displaced.drain(..) {
            self.rows.release(row);
            self.tails.get_mut(row as usize).map(std::mem::take);
        }
    }
}

impl Operator for Leaders {
    fn process(&mut self, mut batch: ChangeBatch, now: i64, emit: Emit) -> Result<()> {
        if self.expiry.earliest().is_some_and(|earliest| earliest <= now) {
            self.flush(emit)?;
            for id in self.expiry.take_expired(now) {
                self.displaced
                    .extend(std::mem::take(&mut self.partitions[id as usize]).iter().map(|leader| leader.row));
                self.keys.release(id);
            }
        }
        let keys: Vec<_> = batch.columns.drain(..self.partition_width).collect();
        let ids = self.keys.intern(&keys, batch.rows)?;
        lengthen(&mut self.partitions, self.keys.end());
        self.is_touched.resize(self.keys.end(), false);
        let order = self.order.pack(&batch)?;
        let key = |row: usize| split_key(order.row(row).data());
        // Most rows of a long input rank too low, and need not be copied.
        let candidates = BooleanBuffer::collect_bool(batch.rows, |row| self.has_place(ids[row], key(row)));
        let held = self.rows.add(&ChangeBatch::inserts(batch.columns, batch.rows).filter(&candidates)?)?;
        for (row, held) in candidates.set_indices().zip(held) {
            self.enter(ids[row], key(row), held);
            self.expiry.written(ids[row], now);
            if self.delivery == Delivery::Changelog {
                self.compare(emit)?;
            }
        }
        if self.delivery != Delivery::Table || self.displaced.len() > MOST_DISPLACED {
            self.flush(emit)
        } else {
            Ok(())
        }
    }

    fn flush(&mut self, emit: Emit) -> Result<()> {
        self.compare(emit)?;
        self.emit_changes(emit)?;
        self.free_displaced();
        Ok(())
    }

    fn advance(&mut self, watermark: i64, _: i64, emit: Emit) -> Result<()> {
        if watermark == END_OF_INPUT && self.delivery == Delivery::Final {
            self.touched = (0..self.partitions.len() as u32).map(|id| (id, 0)).collect();
            self.flush(emit)?;
        }
        Ok(())
    }

    fn state_bytes(&self) -> usize {
        let leaders = if self.places > 1 { self.rows.end() * size_of::<Leader>() } else { 0 };
        self.keys.size() + self.rows.size() + size_of_val(&self.partitions[..]) + size_of_val(&self.tails[..]) + leaders
    }
}
