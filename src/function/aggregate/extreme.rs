//! MIN, MAX and their kin: one value for a group that only grows, and an ordered multiset for one that may shrink.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::marker::PhantomData;

use super::prelude::*;
use super::tally::tallied;

pub static FUNCTIONS: &[AggregateFunction] = &[
    AggregateFunction {
        names: &["MIN", "MAX"],
        params: &[required("value", Family::Any)],
        returns: Returns::First,
        summary: "The least or greatest value.",
        example: ("MAX(x)", "7"),
        ordered: false,
        input: as_given,
        prepare: |site| by_item!(site.result, T => extreme::<T>(site)),
    },
    AggregateFunction {
        names: &["MIN_BY", "MAX_BY"],
        params: &[required("value", Family::Any), required("key", Family::Any)],
        returns: Returns::First,
        summary: "The value in the row with the least or greatest key. Of equal keys, the least or greatest value counts.",
        example: ("MAX_BY(x * 10, -x)", "10"),
        ordered: false,
        input: |mut call| {
            call.args.reverse();
            call.packed(1)
        },
        prepare: extreme::<(Value, Value)>,
    },
];

fn extreme<T: Item + ?Sized>(site: &Site) -> Box<dyn Accumulate> {
    let wanted = if site.name.starts_with("MIN") { Ordering::Less } else { Ordering::Greater };
    if !site.retracts {
        return Best::<T>(wanted, PhantomData).boxed();
    }
    tallied::<T>(move |counts, out| {
        push_owned::<T>(if wanted.is_lt() { counts.keys().next() } else { counts.keys().next_back() }, out)
    })
}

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
