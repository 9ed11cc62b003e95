//! MIN and MAX: one value for a group that only grows, and an ordered multiset for one that may shrink.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::marker::PhantomData;

use super::prelude::*;

pub static FUNCTIONS: &[AggregateFunction] = &[AggregateFunction {
    names: &["MIN", "MAX"],
    params: &[required("value", Family::Any)],
    returns: Returns::First,
    summary: "The least or greatest value.",
    example: ("MAX(x)", "7"),
    ordered: false,
    prepare: |site| {
        let wanted = if site.name == "MIN" { Ordering::Less } else { Ordering::Greater };
        by_item!(site.result, T => match site.retracts {
            true => Ranked::<T>(wanted, PhantomData).boxed(),
            false => Best::<T>(wanted, PhantomData).boxed(),
        })
    },
}];

/// Pushes a value that a state owns, or NULL.
pub fn push_owned<T: Item + ?Sized>(value: Option<&T::Owned>, out: &mut ColumnBuilder) -> Result<()> {
    match value {
        Some(value) => T::push(value.borrow(), out),
        None => out.push_null(),
    }
    Ok(())
}

struct Best<T: ?Sized>(Ordering, PhantomData<fn(&T)>);

impl<T: Item + ?Sized> Fold for Best<T> {
    type Item = T;
    type State = Option<T::Owned>;

    #[inline]
    fn apply(&self, best: &mut Self::State, value: Cow<T>, _: i64) -> Result<()> {
        if best.as_ref().is_none_or(|best| T::cmp(&value, best.borrow()) == self.0) {
            *best = Some(value.into_owned());
        }
        Ok(())
    }

    fn merge(&self, best: &mut Self::State, from: &Self::State) -> Result<()> {
        from.as_ref().map_or(Ok(()), |value| self.apply(best, Cow::Borrowed(value.borrow()), 1))
    }

    fn finish(&self, best: &Self::State, out: &mut ColumnBuilder) -> Result<()> {
        push_owned::<T>(best.as_ref(), out)
    }
}

struct Ranked<T: ?Sized>(Ordering, PhantomData<fn(&T)>);

impl<T: Item + ?Sized> Fold for Ranked<T> {
    type Item = T;
    type State = BTreeMap<T::Owned, i64>;

    fn apply(&self, counts: &mut Self::State, value: Cow<T>, weight: i64) -> Result<()> {
        match counts.get_mut::<T>(&value) {
            Some(count) if *count + weight > 0 => *count += weight,
            Some(_) => drop(counts.remove::<T>(&value)),
            None if weight > 0 => drop(counts.insert(value.into_owned(), weight)),
            None => {}
        }
        Ok(())
    }

    fn merge(&self, counts: &mut Self::State, from: &Self::State) -> Result<()> {
        from.iter().try_for_each(|(value, count)| self.apply(counts, Cow::Borrowed(value.borrow()), *count))
    }

    fn finish(&self, counts: &Self::State, out: &mut ColumnBuilder) -> Result<()> {
        push_owned::<T>(if self.0.is_lt() { counts.keys().next() } else { counts.keys().next_back() }, out)
    }

    fn heap_bytes(&self, counts: &Self::State) -> usize {
        counts.len() * 2 * size_of::<(T::Owned, i64)>()
    }
}
