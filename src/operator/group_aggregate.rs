//! GROUP BY without windows.
//!
//! After each batch, the changes emitted so far fold to one row for each group that has rows, unless only final
//! rows are wanted. The state is one key and one set of accumulators for each such group, freed when its last
//! row is retracted or it expires.

use arrow_array::{ArrayRef, UInt32Array};

use super::expiry::Expiry;
use super::groups::Groups;
use super::key_table::KeyTable;
use super::{END_OF_INPUT, Emit, Operator};
use crate::data::{ChangeBatch, ColumnBuilder, MAX_BATCH_ROWS, RowKind, TypeKind, Value, column};
use crate::error::Result;
use crate::expr::kinds_of;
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
    /// Each group's place among those that the current batch touches.
    places: Vec<u32>,
    expiry: Expiry,
}

/// A point at which a group's result is looked at again.
struct Observation {
    /// The group's place among those touched.
    place: u32,
    /// A row of the batch that has the group's key.
    row: u32,
    has_rows: bool,
}

impl GroupAggregate {
    pub fn new(aggregate: &Aggregate, delivery: Delivery, retracts: bool) -> Result<Self> {
        let key_kinds = kinds_of(&aggregate.keys);
        let (keys, groups) = (KeyTable::new(&key_kinds)?, Groups::new(&aggregate.calls, Retraction::any_if(retracts)));
        let expiry = Expiry::new(aggregate.ttl.filter(|_| delivery != Delivery::Final));
        Ok(GroupAggregate {
            expiry,
            key_kinds,
            keys,
            groups,
            delivery,
            certain: aggregate.certain.clone(),
            places: Vec::new(),
        })
    }

    fn intern(&mut self, keys: &[ArrayRef], rows: usize) -> Result<Vec<u32>> {
        let groups = self.keys.intern(keys, rows)?;
        self.groups.grow(self.keys.end());
        Ok(groups)
    }

    /// The groups of a batch, each once, and the first row of each.
    fn touch(&mut self, groups: &[u32]) -> (Vec<u32>, Vec<u32>) {
        self.places.resize(self.keys.end(), UNTOUCHED);
        let (mut touched, mut first_rows) = (Vec::new(), Vec::new());
        for (group, row) in groups.iter().zip(0..) {
            if self.places[*group as usize] == UNTOUCHED {
                self.places[*group as usize] = touched.len() as u32;
                touched.push(*group);
                first_rows.push(row);
            }
        }
        (touched, first_rows)
    }

    /// Applies a batch, and gives the changes that it makes.
    fn changes(
        &mut self,
        batch: &ChangeBatch,
        groups: &[u32],
        touched: &[u32],
        first_rows: &[u32],
    ) -> Result<ChangeBatch> {
        let has_rows = |groups: &Groups, group: &u32| groups.rows[*group as usize] > 0;
        let had_rows: Vec<bool> = touched.iter().map(|group| has_rows(&self.groups, group)).collect();
        let before = self.groups.results(touched)?;
        let mut observations = Vec::with_capacity(groups.len());
        let after = if self.delivery == Delivery::Changelog {
            let applies = self.groups.count(batch, groups, |has_rows| {
                let row = observations.len();
                observations.push(Observation { place: self.places[groups[row] as usize], row: row as u32, has_rows });
            });
            self.groups.feed(batch, groups, applies.as_ref(), Accumulator::apply_each)?
        } else {
            self.groups.apply(batch, groups)?;
            let each = touched.iter().zip(first_rows).zip(0..);
            observations.extend(each.map(|((group, row), place)| Observation {
                place,
                row: *row,
                has_rows: has_rows(&self.groups, group),
            }));
            self.groups.results(touched)?
        };
        let results =
            before.iter().zip(&after).map(|(before, after)| Ok(arrow_select::concat::concat(&[before, after])?));
        changelog(
            &batch.columns[..self.key_kinds.len()],
            &results.collect::<Result<Vec<_>>>()?,
            &had_rows,
            &observations,
            self.expiry.is_on() && !self.groups.accumulators.is_empty(),
        )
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

/// `results` holds each touched group's result before the batch, and then the result at each observation. With
/// `repeats`, a result that has not changed is sent again, which keeps it alive in the operators that follow.
fn changelog(
    keys: &[ArrayRef],
    results: &[ArrayRef],
    had_rows: &[bool],
    observations: &[Observation],
    repeats: bool,
) -> Result<ChangeBatch> {
    let same: Vec<_> = results.iter().map(column::same_value).collect();
    // Where the result that the consumer holds for each group is, if it holds one.
    let mut shown: Vec<Option<u32>> =
        had_rows.iter().zip(0..).map(|(had_rows, place)| had_rows.then_some(place)).collect();
    let capacity = 2 * observations.len();
    let (mut kinds, mut key_rows, mut result_rows) =
        (Vec::with_capacity(capacity), Vec::with_capacity(capacity), Vec::with_capacity(capacity));
    for (observation, new) in observations.iter().zip(had_rows.len() as u32..) {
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
        let expired = self.expiry.take_expired(now);
        self.release(&expired);
        let groups = self.intern(&batch.columns[..self.key_kinds.len()], batch.rows)?;
        if self.delivery == Delivery::Final && batch.kinds.is_none() {
            return self.groups.apply(&batch, &groups);
        }
        let (mut touched, first_rows) = self.touch(&groups);
        match self.delivery {
            Delivery::Final => self.groups.apply(&batch, &groups)?,
            _ => emit(self.changes(&batch, &groups, &touched, &first_rows)?)?,
        }
        for group in &touched {
            self.places[*group as usize] = UNTOUCHED;
            self.expiry.written(*group, now);
        }
        touched.retain(|group| self.groups.rows[*group as usize] == 0);
        self.release(&touched);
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
