//! The state of all of a query's aggregates, for groups known by number.

use arrow_array::{ArrayRef, new_null_array};
use arrow_buffer::BooleanBuffer;
use arrow_schema::DataType;

use crate::data::{ChangeBatch, TypeKind, column, lengthen};
use crate::error::Result;
use crate::function::aggregate::{Accumulator, AggregateCall, Changes, Retraction};

pub struct Groups {
    calls: Vec<AggregateCall>,
    pub accumulators: Vec<Accumulator>,
    /// How many rows each group has.
    pub rows: Vec<i64>,
}

impl Groups {
    pub fn new(calls: &[AggregateCall], retraction: Retraction) -> Self {
        let accumulators = calls.iter().map(|call| call.accumulator(retraction)).collect();
        Groups { calls: calls.to_vec(), accumulators, rows: Vec::new() }
    }

    pub fn result_kinds(&self) -> impl Iterator<Item = &TypeKind> {
        self.calls.iter().map(|call| &call.ty.kind)
    }

    /// Makes room for groups below this number.
    pub fn grow(&mut self, end: usize) {
        lengthen(&mut self.rows, end);
        self.accumulators.iter_mut().for_each(|accumulator| accumulator.grow(end));
    }

    /// Counts each row in its group, and tells `counted` whether the group then has rows. A retraction from a
    /// group that has none is ignored: the result marks the rows that are not.
    pub fn count(
        &mut self,
        batch: &ChangeBatch,
        groups: &[u32],
        mut counted: impl FnMut(bool),
    ) -> Option<BooleanBuffer> {
        let Some(kinds) = &batch.kinds else {
            for group in groups {
                self.rows[*group as usize] += 1;
                counted(true);
            }
            return None;
        };
        Some(BooleanBuffer::collect_bool(groups.len(), |row| {
            let rows = &mut self.rows[groups[row] as usize];
            let applies = !kinds[row].retracts() || *rows > 0;
            *rows += i64::from(applies) * if kinds[row].retracts() { -1 } else { 1 };
            counted(*rows > 0);
            applies
        }))
    }

    /// Hands each accumulator its view of a batch that was counted.
    pub fn feed<T>(
        &mut self,
        batch: &ChangeBatch,
        groups: &[u32],
        applies: Option<&BooleanBuffer>,
        feed: impl Fn(&mut Accumulator, Changes) -> Result<T>,
    ) -> Result<Vec<T>> {
        // COUNT(*) has no argument, and so no NULL.
        let no_values: ArrayRef = new_null_array(&DataType::Null, 0);
        let fed = self.calls.iter().zip(&mut self.accumulators).map(|(call, accumulator)| {
            let values = call.args.first().map_or(Ok(no_values.clone()), |value| value.eval(batch, 0))?;
            let wanted = call
                .filter
                .as_ref()
                .map(|filter| filter.eval(batch, 0))
                .transpose()?
                .map(|wanted| column::is_true(&wanted));
            let both = wanted.as_ref().zip(applies).map(|(wanted, applies)| wanted & applies);
            let counted = both.as_ref().or(wanted.as_ref()).or(applies);
            feed(accumulator, Changes { groups, values: &values, counted, kinds: batch.kinds.as_deref() })
        });
        fed.collect()
    }

    pub fn apply(&mut self, batch: &ChangeBatch, groups: &[u32]) -> Result<()> {
        let applies = self.count(batch, groups, |_| {});
        self.feed(batch, groups, applies.as_ref(), Accumulator::apply).map(drop)
    }

    /// For each pair, adds the first group to the second.
    pub fn merge(&mut self, pairs: &[(u32, u32)]) -> Result<()> {
        pairs.iter().for_each(|(from, into)| self.rows[*into as usize] += self.rows[*from as usize]);
        self.accumulators.iter_mut().try_for_each(|accumulator| accumulator.merge(pairs))
    }

    pub fn results(&self, groups: &[u32]) -> Result<Vec<ArrayRef>> {
        self.accumulators.iter().map(|accumulator| accumulator.results(groups)).collect()
    }

    pub fn clear(&mut self, groups: &[u32]) {
        groups.iter().for_each(|group| self.rows[*group as usize] = 0);
        self.accumulators.iter_mut().for_each(|accumulator| accumulator.clear(groups));
    }

    pub fn size(&self) -> usize {
        size_of_val(&self.rows[..]) + self.accumulators.iter().map(Accumulator::size).sum::<usize>()
    }
}
