//! DISTINCT for any aggregate: it lets through only a value's first arrival and its last retraction.

use std::borrow::Borrow;

use arrow_array::Array;
use arrow_buffer::BooleanBuffer;
use hashbrown::HashMap;

use super::accumulator::{Changes, Running, estimate_size};
use super::prelude::*;
use crate::data::lengthen;

/// With `keeps_order`, a merge passes values on in the order of their arrival.
pub fn wrap(inner: Box<dyn Accumulate>, kind: &TypeKind, keeps_order: bool, retracts: bool) -> Box<dyn Accumulate> {
    fn with<S: Set>(inner: Box<dyn Accumulate>, kind: &TypeKind) -> Box<dyn Accumulate> {
        Box::new(Distinct::<S> { inner, kind: kind.clone(), groups: Vec::new() })
    }
    if kind.layout() == Layout::Int && !keeps_order && !retracts {
        return with::<Bits>(inner, kind);
    }
    by_item!(kind, T => if keeps_order { with::<Counts<T, u64>>(inner, kind) } else { with::<Counts<T, ()>>(inner, kind) })
}

/// The values that a group holds.
trait Set: Default + Send + 'static {
    type Item: Item + ?Sized;

    /// Whether the change makes the value appear or vanish.
    fn change(&mut self, value: Option<Cow<Self::Item>>, weight: i64) -> bool;
    /// Gives each value and how often it is held.
    fn for_each(&self, visit: impl FnMut(Option<&Self::Item>, i64));
    fn heap_bytes(&self) -> usize;
}

/// Integers that are never retracted, 64 neighbours to an entry. Identifiers are mostly dense, and then take a bit each.
#[derive(Default)]
struct Bits {
    blocks: HashMap<i64, u64>,
    has_null: bool,
}

impl Set for Bits {
    type Item = i64;

    #[inline]
    fn change(&mut self, value: Option<Cow<i64>>, _: i64) -> bool {
        let Some(value) = value else { return !std::mem::replace(&mut self.has_null, true) };
        let (block, bit) = (self.blocks.entry(*value >> 6).or_default(), 1 << (*value & 63));
        std::mem::replace(block, *block | bit) & bit == 0
    }

    fn for_each(&self, mut visit: impl FnMut(Option<&i64>, i64)) {
        for (block, bits) in &self.blocks {
            let rests = std::iter::successors(Some(*bits), |rest| Some(rest & (rest - 1)).filter(|rest| *rest != 0));
            rests.for_each(|rest| visit(Some(&(block << 6 | i64::from(rest.trailing_zeros()))), 1));
        }
        if self.has_null {
            visit(None, 1);
        }
    }

    fn heap_bytes(&self) -> usize {
        self.blocks.allocation_size()
    }
}

/// A value's place in the order of arrival. Where that does not matter it is `()`, which takes no memory.
trait Place: Copy + Default + Ord + Send + 'static {
    fn advance(&mut self) {}
}

impl Place for () {}

impl Place for u64 {
    fn advance(&mut self) {
        *self += 1;
    }
}

/// How often a group holds each value.
struct Counts<T: Item + ?Sized, P> {
    values: HashMap<T::Owned, Seen<P>>,
    nulls: Seen<P>,
    next_place: P,
}

#[derive(Clone, Copy, Default)]
struct Seen<P> {
    count: i64,
    place: P,
}

impl<T: Item + ?Sized, P: Place> Default for Counts<T, P> {
    fn default() -> Self {
        Counts { values: HashMap::new(), nulls: Seen::default(), next_place: P::default() }
    }
}

impl<T: Item + ?Sized, P: Place> Set for Counts<T, P> {
    type Item = T;

    #[inline]
    fn change(&mut self, value: Option<Cow<T>>, weight: i64) -> bool {
        let new = Seen { count: weight, place: self.next_place };
        self.next_place.advance();
        match value {
            None => {
                let before = self.nulls;
                self.nulls =
                    Seen { count: (before.count + weight).max(0), ..if before.count == 0 { new } else { before } };
                (before.count == 0) != (self.nulls.count == 0)
            }
            Some(value) => match self.values.get_mut::<T>(&value) {
                Some(seen) if seen.count + weight > 0 => {
                    seen.count += weight;
                    false
                }
                Some(_) => self.values.remove::<T>(&value).is_some(),
                None => weight > 0 && self.values.insert(value.into_owned(), new).is_none(),
            },
        }
    }

    fn for_each(&self, mut visit: impl FnMut(Option<&T>, i64)) {
        let values = self.values.iter().map(|(value, seen)| (Some(value.borrow()), *seen));
        let mut values: Vec<_> = values.chain([(None, self.nulls)]).collect();
        values.sort_unstable_by_key(|(_, seen)| seen.place);
        values.into_iter().for_each(|(value, seen)| visit(value, seen.count));
    }

    fn heap_bytes(&self) -> usize {
        self.values.allocation_size()
    }
}

struct Distinct<S> {
    inner: Box<dyn Accumulate>,
    kind: TypeKind,
    groups: Vec<S>,
}

impl<S: Set> Accumulate for Distinct<S> {
    fn grow(&mut self, groups: usize) {
        lengthen(&mut self.groups, groups);
        self.inner.grow(groups);
    }

    fn apply(&mut self, changes: Changes, running: Option<Running>) -> Result<()> {
        let (item, nulls) = (S::Item::reader(changes.values), changes.values.nulls());
        let (rows, all) = (changes.groups.len(), BooleanBuffer::new_set(changes.groups.len()));
        let mut counted = vec![0_u64; rows.div_ceil(64)];
        for row in changes.counted.unwrap_or(&all).set_indices() {
            let value = nulls.is_none_or(|nulls| nulls.is_valid(row)).then(|| item(row));
            let counts = self.groups[changes.groups[row] as usize].change(value, changes.weight(row));
            counted[row / 64] |= u64::from(counts) << (row % 64);
        }
        let counted = BooleanBuffer::new(counted.into(), 0, rows);
        self.inner.apply(Changes { counted: Some(&counted), ..changes }, running)
    }

    fn merge(&mut self, pairs: &[(u32, u32)]) -> Result<()> {
        let (mut groups, mut new_values) = (Vec::new(), ColumnBuilder::new(&self.kind, 0));
        for (from, into) in pairs {
            let source = std::mem::take(&mut self.groups[*from as usize]);
            source.for_each(|value, count| {
                if self.groups[*into as usize].change(value.map(Cow::Borrowed), count) {
                    groups.push(*into);
                    match value {
                        Some(value) => S::Item::push(value, &mut new_values),
                        None => new_values.push_null(),
                    }
                }
            });
            self.groups[*from as usize] = source;
        }
        self.inner.apply(Changes { groups: &groups, values: &new_values.finish(), counted: None, kinds: None }, None)
    }

    fn finish(&self, groups: &[u32], out: &mut ColumnBuilder) -> Result<()> {
        self.inner.finish(groups, out)
    }

    fn clear(&mut self, groups: &[u32]) {
        groups.iter().for_each(|group| self.groups[*group as usize] = S::default());
        self.inner.clear(groups);
    }

    fn size(&self) -> usize {
        self.inner.size() + estimate_size(&self.groups, S::heap_bytes)
    }
}
