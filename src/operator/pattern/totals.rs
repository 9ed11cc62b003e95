//! The aggregates in DEFINE. Each thread has a group of accumulators, and gets a new one with each row that it takes.

use arrow_array::{ArrayRef, new_null_array};
use arrow_schema::DataType;

use super::attempt::Thread;
use crate::data::{ChangeBatch, column};
use crate::error::Result;
use crate::function::aggregate::{Accumulator, Changes, Retraction};
use crate::operator::held_rows::HeldRows;
use crate::operator::ids::Ids;
use crate::plan::pattern::{Total, Variable};

/// The group of every thread that has taken no row.
pub const NO_ROWS: u32 = 0;

/// Hands `apply` what an aggregate reads of some held rows, each of which goes to a group.
pub fn feed<T>(
    total: &Total,
    store: &mut HeldRows,
    (rows, groups): (&[u32], &[u32]),
    now: i64,
    apply: impl FnOnce(Changes) -> Result<T>,
) -> Result<T> {
    let columns = total.columns.iter().map(|column| store.gather_column(*column, rows));
    let batch = ChangeBatch::inserts(columns.collect::<Result<_>>()?, rows.len());
    // COUNT(*) has no argument, and so no NULL.
    let values = total.call.args.first().map_or(Ok(new_null_array(&DataType::Null, 0)), |it| it.eval(&batch, now))?;
    let wanted = total.call.filter.as_ref().map(|filter| filter.eval(&batch, now)).transpose()?;
    apply(Changes { groups, values: &values, counted: wanted.map(|it| column::is_true(&it)).as_ref(), kinds: None })
}

pub struct Totals {
    each: Vec<(Total, Accumulator)>,
    groups: Ids,
    /// For each row that a thread has just taken: its old and its new group, and the row and its variable.
    moves: Vec<(u32, u32)>,
    taken: Vec<(u32, Variable)>,
    retired: Vec<u32>,
}

impl Totals {
    pub fn new() -> Totals {
        let mut groups = Ids::default();
        groups.take();
        Totals { each: Vec::new(), groups, moves: Vec::new(), taken: Vec::new(), retired: Vec::new() }
    }

    /// The number by which an aggregate is known.
    pub fn add(&mut self, total: &Total) -> usize {
        self.each.iter().position(|(known, _)| known == total).unwrap_or_else(|| {
            self.each.push((total.clone(), total.call.accumulator(Retraction::Never)));
            self.each.len() - 1
        })
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.each.is_empty()
    }

    /// An aggregate's value for threads with these groups, as the condition of `defined` sees it for these rows.
    pub fn values(
        &mut self,
        (index, defined): (usize, Variable),
        (rows, groups): (&[u32], &[u32]),
        store: &mut HeldRows,
        now: i64,
    ) -> Result<ArrayRef> {
        let (total, accumulator) = &mut self.each[index];
        if !total.rows.has(defined) {
            accumulator.grow(self.groups.end());
            return accumulator.results(groups);
        }
        let trials: Vec<u32> = groups.iter().map(|_| self.groups.take()).collect();
        trials.iter().for_each(|group| self.groups.give_back(*group));
        accumulator.grow(self.groups.end());
        accumulator.clear(&trials);
        accumulator.merge(&groups.iter().copied().zip(trials.iter().copied()).collect::<Vec<_>>())?;
        feed(total, store, (rows, &trials), now, |changes| accumulator.apply(changes))?;
        accumulator.results(&trials)
    }

    /// Frees the groups of threads that end or take a row, at the next [`Self::update`].
    #[inline]
    pub fn retire(&mut self, threads: &[Thread]) {
        if !self.is_empty() {
            self.retired.extend(threads.iter().map(|thread| thread.group).filter(|group| *group != NO_ROWS));
        }
    }

    /// Gives a thread that has just taken a row a group of its own. It is filled at the next [`Self::update`].
    pub fn took(&mut self, thread: &mut Thread, row: u32) {
        let new = self.groups.take();
        self.moves.push((std::mem::replace(&mut thread.group, new), new));
        self.taken.push((row, thread.variable));
    }

    pub fn update(&mut self, store: &mut HeldRows, now: i64) -> Result<()> {
        let new: Vec<u32> = self.moves.iter().map(|(_, new)| *new).collect();
        for (total, accumulator) in &mut self.each {
            accumulator.grow(self.groups.end());
            accumulator.clear(&new);
            accumulator.merge(&self.moves)?;
            let own = self.taken.iter().zip(&new).filter(|((_, variable), _)| total.rows.has(*variable));
            let (rows, groups): (Vec<u32>, Vec<u32>) = own.map(|((row, _), group)| (*row, *group)).unzip();
            feed(total, store, (&rows, &groups), now, |changes| accumulator.apply(changes))?;
        }
        self.moves.clear();
        self.taken.clear();
        self.retired.drain(..).for_each(|group| self.groups.give_back(group));
        Ok(())
    }

    pub fn size(&self) -> usize {
        self.each.iter().map(|(_, accumulator)| accumulator.size()).sum()
    }
}
