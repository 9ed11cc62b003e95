//! DISTINCT for any aggregate: it lets through only a value's first arrival and its last retraction.

use std::borrow::Borrow;

use arrow_array::Array;
use arrow_buffer::BooleanBuffer;
use hashbrown::HashMap;

use super::accumulator::{Changes, Running, estimate_size};
use super::prelude::*;

/// With `keeps_order`, a merge passes values on in the order of their arrival.
pub fn wrap(inner: Box<dyn Accumulate>, kind: &TypeKind, keeps_order: bool) -> Box<dyn Accumulate> {
    by_item!(kind, T => match keeps_order {
        true => Box::new(Distinct::<T, u64> { inner, kind: kind.clone(), groups: Vec::new() }),
        false => Box::new(Distinct::<T, ()> { inner, kind: kind.clone(), groups: Vec::new() }),
    })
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

impl<T: Item + ?Sized, P: Place> Counts<T, P> {
    /// Whether the change makes the value appear or vanish.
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
}

struct Distinct<T: Item + ?Sized, P> {
    inner: Box<dyn Accumulate>,
    kind: TypeKind,
    groups: Vec<Counts<T, P>>,
}

impl<T: Item + ?Sized, P: Place> Accumulate for Distinct<T, P> {
    fn grow(&mut self, groups: usize) {
        self.groups.resize_with(groups.max(self.groups.len()), Counts::default);
        self.inner.grow(groups);
    }

    fn apply(&mut self, changes: Changes, running: Option<Running>) -> Result<()> {
        let (item, nulls) = (T::reader(changes.values), changes.values.nulls());
        let counted = BooleanBuffer::collect_bool(changes.groups.len(), |row| {
            changes.counted.is_none_or(|counted| counted.value(row)) && {
                let value = nulls.is_none_or(|nulls| nulls.is_valid(row)).then(|| item(row));
                self.groups[changes.groups[row] as usize].change(value, changes.weight(row))
            }
        });
        self.inner.apply(Changes { counted: Some(&counted), ..changes }, running)
    }

    fn merge(&mut self, pairs: &[(u32, u32)]) -> Result<()> {
        let (mut groups, mut new_values) = (Vec::new(), ColumnBuilder::new(&self.kind, 0));
        for (from, into) in pairs {
            let source = std::mem::take(&mut self.groups[*from as usize]);
            let values = source.values.iter().map(|(value, seen)| (Some(value.borrow()), *seen));
            let mut values: Vec<_> = values.chain([(None, source.nulls)]).collect();
            values.sort_unstable_by_key(|(_, seen)| seen.place);
            for (value, Seen { count, .. }) in values {
                if self.groups[*into as usize].change(value.map(Cow::Borrowed), count) {
                    groups.push(*into);
                    match value {
                        Some(value) => T::push(value, &mut new_values),
                        None => new_values.push_null(),
                    }
                }
            }
            self.groups[*from as usize] = source;
        }
        self.inner.apply(Changes { groups: &groups, values: &new_values.finish(), counted: None, kinds: None }, None)
    }

    fn finish(&self, groups: &[u32], out: &mut ColumnBuilder) -> Result<()> {
        self.inner.finish(groups, out)
    }

    fn clear(&mut self, groups: &[u32]) {
        groups.iter().for_each(|group| self.groups[*group as usize] = Counts::default());
        self.inner.clear(groups);
    }

    fn size(&self) -> usize {
        self.inner.size() + estimate_size(&self.groups, |counts| counts.values.allocation_size())
    }
}
