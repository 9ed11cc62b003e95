//! DISTINCT for any aggregate: it lets through only a value's first arrival and its last retraction.

use std::borrow::Borrow;

use arrow_array::Array;
use arrow_buffer::BooleanBuffer;
use hashbrown::HashMap;

use super::accumulator::{Changes, estimate_size};
use super::prelude::*;

pub fn wrap(inner: Box<dyn Accumulate>, kind: &TypeKind) -> Box<dyn Accumulate> {
    by_item!(kind, T => Box::new(Distinct::<T> { inner, kind: kind.clone(), groups: Vec::new() }))
}

/// How often a group holds each value.
struct Counts<T: Item + ?Sized> {
    values: HashMap<T::Owned, i64>,
    nulls: i64,
}

impl<T: Item + ?Sized> Default for Counts<T> {
    fn default() -> Self {
        Counts { values: HashMap::new(), nulls: 0 }
    }
}

impl<T: Item + ?Sized> Counts<T> {
    /// Whether the change makes the value appear or vanish.
    #[inline]
    fn change(&mut self, value: Option<Cow<T>>, weight: i64) -> bool {
        let Some(value) = value else {
            let before = self.nulls;
            self.nulls = (before + weight).max(0);
            return (before == 0) != (self.nulls == 0);
        };
        match self.values.get_mut::<T>(&value) {
            Some(count) if *count + weight > 0 => {
                *count += weight;
                false
            }
            Some(_) => self.values.remove::<T>(&value).is_some(),
            None => weight > 0 && self.values.insert(value.into_owned(), weight).is_none(),
        }
    }
}

struct Distinct<T: Item + ?Sized> {
    inner: Box<dyn Accumulate>,
    kind: TypeKind,
    groups: Vec<Counts<T>>,
}

impl<T: Item + ?Sized> Accumulate for Distinct<T> {
    fn grow(&mut self, groups: usize) {
        self.groups.resize_with(groups.max(self.groups.len()), Counts::default);
        self.inner.grow(groups);
    }

    fn apply(&mut self, changes: Changes, running: Option<&mut ColumnBuilder>) -> Result<()> {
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
            let values = source.values.iter().map(|(value, count)| (Some(value.borrow()), *count));
            for (value, count) in values.chain([(None, source.nulls)]) {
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
