//! Runs one aggregate for many groups. A group is a small integer that indexes a vector of states.

use std::borrow::Cow;

use arrow_array::{Array, ArrayRef};
use arrow_buffer::{BooleanBuffer, NullBuffer};

use super::item::Item;
use crate::data::{ColumnBuilder, RowKind, TypeKind, lengthen};
use crate::error::{Result, Span};

/// An aggregate, written for one group. A state from which every value was retracted must equal a new one.
pub trait Fold: Send + Sized + 'static {
    type Item: Item + ?Sized;
    type State: Default + Send;

    /// Adds a value, or retracts one that was added if `weight` is -1.
    fn apply(&self, state: &mut Self::State, item: Cow<Self::Item>, weight: i64) -> Result<()>;
    /// Adds all that `from` holds, as if it arrived later.
    fn merge(&self, state: &mut Self::State, from: &Self::State) -> Result<()>;
    fn finish(&self, state: &Self::State, out: &mut ColumnBuilder) -> Result<()>;

    fn skips_nulls(&self) -> bool {
        true
    }

    /// Roughly how much memory the state points to.
    fn heap_bytes(&self, _state: &Self::State) -> usize {
        0
    }

    fn boxed(self) -> Box<dyn Accumulate> {
        Box::new(States { fold: self, states: Vec::new() })
    }
}

/// A batch of rows, as one aggregate sees it.
#[derive(Clone, Copy)]
pub struct Changes<'a> {
    /// The group of each row.
    pub groups: &'a [u32],
    pub values: &'a ArrayRef,
    /// The rows that count, if not all do.
    pub counted: Option<&'a BooleanBuffer>,
    pub kinds: Option<&'a [RowKind]>,
}

impl Changes<'_> {
    #[inline]
    pub(super) fn weight(&self, row: usize) -> i64 {
        if self.kinds.is_some_and(|kinds| kinds[row].retracts()) { -1 } else { 1 }
    }
}

/// Takes the result of a row's group just after that row.
pub struct Running<'a> {
    pub out: &'a mut ColumnBuilder,
    /// The rows for which it is wanted, if not for all.
    pub rows: Option<&'a BooleanBuffer>,
}

/// The states of all groups, with their type erased.
pub trait Accumulate: Send {
    fn grow(&mut self, groups: usize);
    fn apply(&mut self, changes: Changes, running: Option<Running>) -> Result<()>;
    /// For each pair, adds the first group to the second.
    fn merge(&mut self, pairs: &[(u32, u32)]) -> Result<()>;
    fn finish(&self, groups: &[u32], out: &mut ColumnBuilder) -> Result<()>;
    fn clear(&mut self, groups: &[u32]);
    fn size(&self) -> usize;
}

struct States<F: Fold> {
    fold: F,
    states: Vec<F::State>,
}

impl<F: Fold> Accumulate for States<F> {
    fn grow(&mut self, groups: usize) {
        lengthen(&mut self.states, groups);
    }

    fn apply(&mut self, changes: Changes, mut running: Option<Running>) -> Result<()> {
        let item = F::Item::reader(changes.values);
        let nulls = changes.values.nulls().filter(|_| self.fold.skips_nulls());
        let counted = NullBuffer::union(changes.counted.cloned().map(NullBuffer::new).as_ref(), nulls);
        let mut rows = changes.groups.iter().map(|group| *group as usize).enumerate();
        if counted.is_none() && changes.kinds.is_none() && running.is_none() {
            return rows.try_for_each(|(row, group)| self.fold.apply(&mut self.states[group], item(row), 1));
        }
        if let (Some(counted), None) = (&counted, &running) {
            let apply = |row: usize| {
                self.fold.apply(&mut self.states[changes.groups[row] as usize], item(row), changes.weight(row))
            };
            return counted.valid_indices().try_for_each(apply);
        }
        rows.try_for_each(|(row, group)| {
            let state = &mut self.states[group];
            if counted.as_ref().is_none_or(|counted| counted.is_valid(row)) {
                self.fold.apply(state, item(row), changes.weight(row))?;
            }
            let wanted = running.as_mut().filter(|running| running.rows.is_none_or(|rows| rows.value(row)));
            wanted.map_or(Ok(()), |running| self.fold.finish(state, running.out))
        })
    }

    fn merge(&mut self, pairs: &[(u32, u32)]) -> Result<()> {
        pairs.iter().try_for_each(|(from, into)| match self.states.get_disjoint_mut([*from as usize, *into as usize]) {
            Ok([from, into]) => self.fold.merge(into, from),
            Err(error) => Err(crate::error::Error::internal(error)),
        })
    }

    fn finish(&self, groups: &[u32], out: &mut ColumnBuilder) -> Result<()> {
        groups.iter().try_for_each(|group| self.fold.finish(&self.states[*group as usize], out))
    }

    fn clear(&mut self, groups: &[u32]) {
        groups.iter().for_each(|group| self.states[*group as usize] = Default::default());
    }

    fn size(&self) -> usize {
        estimate_size(&self.states, |state| self.fold.heap_bytes(state))
    }
}

/// The memory of many states, from a sample, since it is asked for after every batch.
pub(super) fn estimate_size<T>(states: &[T], heap_bytes: impl Fn(&T) -> usize) -> usize {
    let stride = states.len() / 32 + 1;
    size_of_val(states) + states.iter().step_by(stride).map(heap_bytes).sum::<usize>() * stride
}

/// One call's states, with errors that point at the call.
pub struct Accumulator {
    states: Box<dyn Accumulate>,
    result: TypeKind,
    span: Span,
}

impl Accumulator {
    pub(super) fn new(states: Box<dyn Accumulate>, result: TypeKind, span: Span) -> Self {
        Accumulator { states, result, span }
    }

    /// Makes room for groups up to this number.
    pub fn grow(&mut self, groups: usize) {
        self.states.grow(groups);
    }

    pub fn apply(&mut self, changes: Changes) -> Result<()> {
        self.states.apply(changes, None).map_err(|error| error.at(&self.span))
    }

    /// Also gives the result of each row's group just after that row.
    pub fn apply_each(&mut self, changes: Changes) -> Result<ArrayRef> {
        self.apply_at(changes, None)
    }

    /// As [`Self::apply_each`], with results only for these rows.
    pub fn apply_at(&mut self, changes: Changes, rows: Option<&BooleanBuffer>) -> Result<ArrayRef> {
        let mut out =
            ColumnBuilder::new(&self.result, rows.map_or(changes.groups.len(), BooleanBuffer::count_set_bits));
        self.states.apply(changes, Some(Running { out: &mut out, rows })).map_err(|error| error.at(&self.span))?;
        Ok(out.finish())
    }

    /// For each pair, adds the first group to the second.
    pub fn merge(&mut self, pairs: &[(u32, u32)]) -> Result<()> {
        self.states.merge(pairs).map_err(|error| error.at(&self.span))
    }

    pub fn results(&self, groups: &[u32]) -> Result<ArrayRef> {
        let mut results = ColumnBuilder::new(&self.result, groups.len());
        self.push_results(groups, &mut results)?;
        Ok(results.finish())
    }

    pub fn push_results(&self, groups: &[u32], out: &mut ColumnBuilder) -> Result<()> {
        self.states.finish(groups, out).map_err(|error| error.at(&self.span))
    }

    pub fn clear(&mut self, groups: &[u32]) {
        self.states.clear(groups);
    }

    pub fn size(&self) -> usize {
        self.states.size()
    }
}
