//! Aggregates that are worked out from how often each value occurs, and COLLECT, which shows just that.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::marker::PhantomData;

use super::prelude::*;

pub static FUNCTIONS: &[AggregateFunction] = &[AggregateFunction {
    names: &["COLLECT"],
    params: &[required("value", Family::Any)],
    returns: Returns::Exactly(|args| Ok(TypeKind::Multiset(args[0].ty.clone().into()).not_null())),
    summary: "A multiset: each value, in rising order, with the number of times that it occurs.",
    example: ("COLLECT(x)", "{1=1, 2=2, 7=1}"),
    ordered: false,
    input: as_given,
    prepare: |site| by_item!(site.args[0].ty.kind, T => tallied::<T>(push_multiset::<T>)),
}];

/// The values of a group in order, each with its count, which is above zero.
pub type Tally<T> = BTreeMap<<T as ToOwned>::Owned, i64>;

/// Changes a value's count by `weight`.
pub fn count<T: Item + ?Sized>(counts: &mut Tally<T>, value: Cow<T>, weight: i64) {
    match counts.get_mut::<T>(&value) {
        Some(count) if *count + weight > 0 => *count += weight,
        Some(_) => drop(counts.remove::<T>(&value)),
        None if weight > 0 => drop(counts.insert(value.into_owned(), weight)),
        None => {}
    }
}

/// The aggregate whose result `finish` makes of a group's tally.
pub fn tallied<T: Item + ?Sized>(
    finish: impl Fn(&Tally<T>, &mut ColumnBuilder) -> Result<()> + Send + 'static,
) -> Box<dyn Accumulate> {
    Tallied::<T, _>(finish, PhantomData).boxed()
}

struct Tallied<T: ?Sized, F>(F, PhantomData<fn(&T)>);

impl<T: Item + ?Sized, F: Fn(&Tally<T>, &mut ColumnBuilder) -> Result<()> + Send + 'static> Fold for Tallied<T, F> {
    type Item = T;
    type State = Tally<T>;

    fn apply(&self, counts: &mut Tally<T>, value: Cow<T>, weight: i64) -> Result<()> {
        count(counts, value, weight);
        Ok(())
    }

    fn merge(&self, counts: &mut Tally<T>, from: &Tally<T>) -> Result<()> {
        from.iter().try_for_each(|(value, count)| self.apply(counts, Cow::Borrowed(value.borrow()), *count))
    }

    fn finish(&self, counts: &Tally<T>, out: &mut ColumnBuilder) -> Result<()> {
        self.0(counts, out)
    }

    fn heap_bytes(&self, counts: &Tally<T>) -> usize {
        counts.len() * 2 * size_of::<(T::Owned, i64)>()
    }
}

fn push_multiset<T: Item + ?Sized>(counts: &Tally<T>, out: &mut ColumnBuilder) -> Result<()> {
    let entries = &mut out.children()[0];
    for (value, count) in counts {
        T::push(value.borrow(), &mut entries.children()[0]);
        entries.children()[1].push_int(*count);
        entries.close_nested();
    }
    out.close_nested();
    Ok(())
}
