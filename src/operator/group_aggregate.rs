//! GROUP BY without windows.
//!
//! After each flush, the changes emitted so far fold to one row for each group that has rows, unless only final
//! rows are wanted. The state is one key and one set of accumulators for each such group, freed when its last
//! row is retracted or it expires.

use arrow_array::{ArrayRef, UInt32Array};

use super::expiry::Expiry;
use super::groups::Groups;
use super::ids::distinct;
use super::key_table::KeyTable;
use super::steps::evaluate;
use super::{END_OF_INPUT, Emit, Operator};
use crate::data::{ChangeBatch, ColumnBuilder, MAX_BATCH_ROWS, RowKind, TypeKind, Value, column};
use crate::error::Result;
use crate::expr::{Expr, kinds_of};
use crate::function::aggregate::Accumulator;
use crate::function::aggregate::Retraction;
use crate::plan::Aggregate;
use crate::plan::graph::Delivery;

const UNTOUCHED: u32 = u32::MAX;

pub struct GroupAggregate {
    key_kinds: Vec<TypeKind>,
    keys: KeyTable,
    groups: Groups,
    delivery: Delivery,
    certain: Vec<Vec<Value>>,
    /// The keys of each grouping set, if rows are first gathered by all the keys, and the groups so gathered.
    sets: Vec<Vec<Expr>>,
    gathered: Vec<u32>,
    /// Each group's place among those that are touched.
    places: Vec<u32>,
    touched: Touched,
    expiry: Expiry,
}

/// The groups that have had rows since their changes were last emitted.
struct Touched {
    groups: Vec<u32>,
    had_rows: Vec<bool>,
    /// The results of those that had rows, as they were.
    before: Vec<ColumnBuilder>,
}

impl Touched {
    fn new(groups: &Groups) -> Touched {
        let before = groups.result_kinds().map(|kind| ColumnBuilder::new(kind, 0)).collect();
        Touched { groups: Vec::new(), had_rows: Vec::new(), before }
    }
}

/// A point at which a group's result is looked at again.
struct Observation {
    /// The group's place among those touched.
    place: u32,
    /// The row of the key columns that has the group's key.
    row: u32,
    has_rows: bool,
}

impl GroupAggregate {
    pub fn new(aggregate: &Aggregate, sets: &[Vec<Expr>], delivery: Delivery, retracts: bool) -> Result<Self> {
        let key_kinds = kinds_of(&aggregate.keys);
        let (keys, groups) = (KeyTable::new(&key_kinds)?, Groups::new(&aggregate.calls, Retraction::any_if(retracts)));
        let expiry = Expiry::new(aggregate.ttl.filter(|_| delivery != Delivery::Final));
        Ok(GroupAggregate {
            expiry,
            touched: Touched::new(&groups),
            key_kinds,
            keys,
            groups,
            delivery,
            certain: aggregate.certain.clone(),
            sets: sets.to_vec(),
            gathered: Vec::new(),
            places: Vec::new(),
        })
    }

    fn intern(&mut self, keys: &[ArrayRef], rows: usize) -> Result<Vec<u32>> {
        let groups = self.keys.intern(keys, rows)?;
        self.groups.grow(self.keys.end());
        Ok(groups)
    }

    /// Notes the groups of a batch, before it is applied.
    fn touch(&mut self, groups: &[u32]) -> Result<()> {
        self.places.resize(self.keys.end(), UNTOUCHED);
        let (touched, mut shown) = (&mut self.touched, Vec::new());
        for group in groups {
            if self.places[*group as usize] == UNTOUCHED {
                let had_rows = self.groups.rows[*group as usize] > 0 && self.delivery != Delivery::Final;
                self.places[*group as usize] = touched.groups.len() as u32;
                touched.groups.push(*group);
                touched.had_rows.push(had_rows);
                shown.extend(had_rows.then_some(*group));
            }
        }
        let mut results = self.groups.accumulators.iter().zip(&mut touched.before);
        results.try_for_each(|(accumulator, out)| accumulator.push_results(&shown, out))
    }

    /// The touched groups, whether each had rows, and the results of those that had.
    fn take_touched(&mut self) -> (Vec<u32>, Vec<bool>, Vec<ArrayRef>) {
        let Touched { groups, had_rows, before } = std::mem::replace(&mut self.touched, Touched::new(&self.groups));
        (groups, had_rows, before.into_iter().map(ColumnBuilder::finish).collect())
    }

    /// Frees those of the touched groups that have no rows left.
    fn untouch(&mut self, mut groups: Vec<u32>) {
        groups.iter().for_each(|group| self.places[*group as usize] = UNTOUCHED);
        groups.retain(|group| self.groups.rows[*group as usize] == 0);
        self.release(&groups);
    }

    fn merge_into_sets(&mut self) -> Result<()> {
        for gathered in distinct(std::mem::take(&mut self.gathered)).chunks(MAX_BATCH_ROWS) {
            let keys = ChangeBatch::inserts(self.keys.columns(gathered)?, gathered.len());
            for set in 0..self.sets.len() {
                let groups = self.intern(&evaluate(&self.sets[set], &keys, 0)?, keys.rows)?;
                self.touch(&groups)?;
                self.groups.merge(&gathered.iter().copied().zip(groups).collect::<Vec<_>>())?;
            }
            self.release(gathered);
        }
        Ok(())
    }

    fn repeats(&self) -> bool {
        self.expiry.is_on() && !self.groups.accumulators.is_empty()
    }

    /// Applies a batch, and emits the effect of each row.
    fn apply_each(&mut self, batch: &ChangeBatch, groups: &[u32], emit: Emit) -> Result<()> {
        let ((touched, had_rows, before), mut observations) = (self.take_touched(), Vec::with_capacity(groups.len()));
        let applies = self.groups.count(batch, groups, |has_rows| {
            let row = observations.len();
            observations.push(Observation { place: self.places[groups[row] as usize], row: row as u32, has_rows });
        });
        let after = self.groups.feed(batch, groups, applies.as_ref(), Accumulator::apply_each)?;
        let keys = &batch.columns[..self.key_kinds.len()];
        emit(changelog(keys, [&before, &after], &had_rows, &observations, self.repeats())?)?;
        self.untouch(touched);
        Ok(())
    }

    fn release(&mut self, groups: &[u32]) {
        for group in groups {
            self.keys.release(*group);
            self.expiry.forget(*group);
        }
        self.groups.clear(groups);
    }

    fn emit_groups(&self, groups: &[u32], emit: Emit) -> Result<()> {
        groups.chunks(MAX_BATCH_ROWS).try_for_each(|groups| {
            emit(ChangeBatch::inserts(
                [self.keys.columns(groups)?, self.groups.results(groups)?].concat(),
                groups.len(),
            ))
        })
    }
}

/// `before` has a result for each group that had rows, and `after` one for each observation. With `repeats`, a
/// result that has not changed is sent again, which keeps it alive in the operators that follow.
fn changelog(
    keys: &[ArrayRef],
    [before, after]: [&[ArrayRef]; 2],
    had_rows: &[bool],
    observations: &[Observation],
    repeats: bool,
) -> Result<ChangeBatch> {
    let all_are_new = had_rows.len() == observations.len() && !had_rows.contains(&true);
    if all_are_new && observations.iter().all(|observation| observation.has_rows) {
        return Ok(ChangeBatch::inserts([keys, after].concat(), observations.len()));
    }
    let results = before.iter().zip(after).map(|(before, after)| Ok(arrow_select::concat::concat(&[before, after])?));
    let results = results.collect::<Result<Vec<_>>>()?;
    let (same, mut numbers): (Vec<_>, _) = (results.iter().map(column::same_value).collect(), 0..);
    // Where the result that the consumer holds for each group is, if it holds one.
    let mut shown: Vec<Option<u32>> =
        had_rows.iter().map(|had_rows| had_rows.then(|| numbers.next()).flatten()).collect();
    let capacity = 2 * observations.len();
    let (mut kinds, mut key_rows, mut result_rows) =
        (Vec::with_capacity(capacity), Vec::with_capacity(capacity), Vec::with_capacity(capacity));
    for (observation, new) in observations.iter().zip(numbers) {
        let mut change = |kind, result: u32| {
            kinds.push(kind);
            key_rows.push(observation.row);
            result_rows.push(result);
        };
        let new = observation.has_rows.then_some(new);
        match (std::mem::replace(&mut shown[observation.place as usize], new), new) {
            (None, Some(new)) => change(RowKind::Insert, new),
            (Some(old), None) => change(RowKind::Delete, old),
            (Some(old), Some(new)) if repeats || !same.iter().all(|same| same(old as usize, new as usize)) => {
                change(RowKind::UpdateBefore, old);
                change(RowKind::UpdateAfter, new);
            }
            _ => {}
        }
    }
    let (key_rows, result_rows) = (UInt32Array::from(key_rows), UInt32Array::from(result_rows));
    let keys = keys.iter().map(|key| column::take(key, &key_rows));
    let columns = keys.chain(results.iter().map(|result| column::take(result, &result_rows))).collect::<Result<_>>()?;
    Ok(ChangeBatch::changes(columns, kinds))
}

impl Operator for GroupAggregate {
    fn process(&mut self, batch: ChangeBatch, now: i64, emit: Emit) -> Result<()> {
        if self.expiry.earliest().is_some_and(|earliest| earliest <= now) {
            self.flush(emit)?;
            let expired = self.expiry.take_expired(now);
            self.release(&expired);
        }
        let groups = self.intern(&batch.columns[..self.key_kinds.len()], batch.rows)?;
        if !self.sets.is_empty() {
            self.gathered.extend(groups.iter().filter(|group| self.groups.rows[**group as usize] == 0));
            return self.groups.apply(&batch, &groups);
        }
        if self.delivery == Delivery::Final && batch.kinds.is_none() {
            return self.groups.apply(&batch, &groups);
        }
        self.touch(&groups)?;
        if self.expiry.is_on() {
            groups.iter().for_each(|group| self.expiry.written(*group, now));
        }
        match self.delivery {
            Delivery::Changelog => self.apply_each(&batch, &groups, emit),
            Delivery::Table | Delivery::Final => self.groups.apply(&batch, &groups),
        }
    }

    fn flush(&mut self, emit: Emit) -> Result<()> {
        self.merge_into_sets()?;
        let ((touched, had_rows, before), mut first) = (self.take_touched(), 0);
        let parts = touched.chunks(MAX_BATCH_ROWS / 2).zip(had_rows.chunks(MAX_BATCH_ROWS / 2));
        for (groups, had_rows) in parts.filter(|_| self.delivery == Delivery::Table) {
            let shown = had_rows.iter().filter(|had_rows| **had_rows).count();
            let before: Vec<ArrayRef> = before.iter().map(|results| results.slice(first, shown)).collect();
            first += shown;
            let observe = |(group, place): (&u32, u32)| Observation {
                place,
                row: place,
                has_rows: self.groups.rows[*group as usize] > 0,
            };
            let observations: Vec<Observation> = groups.iter().zip(0..).map(observe).collect();
            let (keys, after) = (self.keys.columns(groups)?, self.groups.results(groups)?);
            emit(changelog(&keys, [&before, &after], had_rows, &observations, self.repeats())?)?;
        }
        self.untouch(touched);
        Ok(())
    }

    fn advance(&mut self, watermark: i64, _: i64, emit: Emit) -> Result<()> {
        if watermark != END_OF_INPUT {
            return Ok(());
        }
        let mut unsent: Vec<u32> = Vec::new();
        if self.delivery == Delivery::Final {
            unsent.extend(self.groups.rows.iter().zip(0..).filter(|(rows, _)| **rows > 0).map(|(_, group)| group));
        }
        let certain = self.key_kinds.iter().enumerate().map(|(index, kind)| {
            let mut column = ColumnBuilder::new(kind, self.certain.len());
            self.certain.iter().for_each(|key| column.push(&key[index]));
            column.finish()
        });
        let certain = self.intern(&certain.collect::<Vec<_>>(), self.certain.len())?;
        unsent.extend(certain.iter().filter(|group| self.groups.rows[**group as usize] == 0));
        self.emit_groups(&unsent, emit)
    }

    fn state_bytes(&self) -> usize {
        self.keys.size() + self.groups.size()
    }
}
