//! Aggregates of the values in the order in which they arrived.

use std::borrow::Borrow;
use std::collections::{BTreeMap, VecDeque};
use std::marker::PhantomData;

use hashbrown::HashMap;

use super::extreme::push_owned;
use super::prelude::*;
use crate::expr::kernel::check_length;

pub static FUNCTIONS: &[AggregateFunction] = &[
    AggregateFunction {
        names: &["FIRST_VALUE", "ANY_VALUE", "LAST_VALUE"],
        params: &[required("value", Family::Any)],
        returns: Returns::First,
        summary: "The first or last value to arrive that is not NULL. ANY_VALUE takes the first.",
        example: ("LAST_VALUE(x)", "7"),
        ordered: true,
        prepare: |site| match (site.retracts, site.name == "LAST_VALUE") {
            (false, last) => by_item!(site.result, T => Edge::<T> { last, item: PhantomData }.boxed()),
            (true, false) => Sequence::First.boxed(),
            (true, true) => Sequence::Last.boxed(),
        },
    },
    AggregateFunction {
        names: &["LISTAGG"],
        params: &[required("text", Family::Text), optional("separator", Family::ConstantText)],
        returns: Returns::Type(TypeKind::STRING),
        summary: "The strings joined by a comma, or by the separator.",
        example: ("LISTAGG(CAST(x AS STRING), '-')", "1-2-2-7"),
        ordered: true,
        prepare: |site| {
            let separator = site.args.get(1).and_then(|arg| arg.constant()?.as_text()).unwrap_or(",").to_owned();
            if site.retracts { Sequence::Joined(separator).boxed() } else { Joined(separator).boxed() }
        },
    },
    AggregateFunction {
        names: &["ARRAY_AGG"],
        params: &[required("value", Family::Any)],
        returns: Returns::Derived(|args| Ok(TypeKind::Array(args[0].ty.clone().into()))),
        summary: "The values as an array. NULLs are kept unless IGNORE NULLS follows the argument.",
        example: ("ARRAY_AGG(x)", "[1, 2, 2, 7]"),
        ordered: true,
        prepare: |site| Sequence::Array { ignore_nulls: site.ignore_nulls }.boxed(),
    },
];

/// The first or last value of a group that only grows.
struct Edge<T: ?Sized> {
    last: bool,
    item: PhantomData<fn(&T)>,
}

impl<T: Item + ?Sized> Fold for Edge<T> {
    type Item = T;
    type State = Option<T::Owned>;

    fn apply(&self, state: &mut Self::State, value: Cow<T>, _: i64) -> Result<()> {
        match state {
            Some(kept) if self.last => T::clone_into(&value, kept),
            Some(_) => {}
            None => *state = Some(value.into_owned()),
        }
        Ok(())
    }

    fn merge(&self, state: &mut Self::State, from: &Self::State) -> Result<()> {
        from.as_ref().map_or(Ok(()), |value| self.apply(state, Cow::Borrowed(value.borrow()), 1))
    }

    fn finish(&self, state: &Self::State, out: &mut ColumnBuilder) -> Result<()> {
        push_owned::<T>(state.as_ref(), out)
    }
}

/// LISTAGG of a group that only grows.
struct Joined(String);

impl Fold for Joined {
    type Item = str;
    type State = Option<String>;

    fn apply(&self, state: &mut Self::State, text: Cow<str>, _: i64) -> Result<()> {
        match state {
            Some(joined) => joined.extend([self.0.as_str(), &text]),
            None => *state = Some(text.into_owned()),
        }
        check_length(self.heap_bytes(state))
    }

    fn merge(&self, state: &mut Self::State, from: &Self::State) -> Result<()> {
        from.as_deref().map_or(Ok(()), |text| self.apply(state, Cow::Borrowed(text), 1))
    }

    fn finish(&self, state: &Self::State, out: &mut ColumnBuilder) -> Result<()> {
        push_owned::<str>(state.as_ref(), out)
    }

    fn heap_bytes(&self, state: &Self::State) -> usize {
        state.as_ref().map_or(0, String::len)
    }
}

/// Every value in order. As in Flink, a retraction takes the earliest equal value.
#[derive(Default)]
pub struct History {
    by_arrival: BTreeMap<u64, Value>,
    arrivals: HashMap<Value, VecDeque<u64>>,
}

/// What to make of a [`History`].
enum Sequence {
    First,
    Last,
    Joined(String),
    Array { ignore_nulls: bool },
}

impl Fold for Sequence {
    type Item = Value;
    type State = History;

    fn apply(&self, history: &mut History, value: Cow<Value>, weight: i64) -> Result<()> {
        if weight > 0 {
            let arrival = history.by_arrival.last_key_value().map_or(0, |(last, _)| last + 1);
            history.arrivals.entry(Value::clone(&value)).or_default().push_back(arrival);
            history.by_arrival.insert(arrival, value.into_owned());
        } else if let Some(arrivals) = history.arrivals.get_mut(&*value) {
            arrivals.pop_front().and_then(|arrival| history.by_arrival.remove(&arrival));
            if arrivals.is_empty() {
                history.arrivals.remove(&*value);
            }
        }
        Ok(())
    }

    fn merge(&self, history: &mut History, from: &History) -> Result<()> {
        from.by_arrival.values().try_for_each(|value| self.apply(history, Cow::Borrowed(value), 1))
    }

    fn finish(&self, history: &History, out: &mut ColumnBuilder) -> Result<()> {
        let mut values = history.by_arrival.values();
        match self {
            _ if history.by_arrival.is_empty() => out.push_null(),
            Sequence::First => return push_owned::<Value>(values.next(), out),
            Sequence::Last => return push_owned::<Value>(values.next_back(), out),
            Sequence::Joined(separator) => {
                out.push_text(&values.filter_map(Value::as_text).collect::<Vec<_>>().join(separator))
            }
            Sequence::Array { .. } => {
                values.for_each(|value| out.children()[0].push(value));
                out.close_nested();
            }
        }
        Ok(())
    }

    fn skips_nulls(&self) -> bool {
        !matches!(self, Sequence::Array { ignore_nulls: false })
    }

    fn heap_bytes(&self, history: &History) -> usize {
        history.by_arrival.len() * 4 * size_of::<Value>()
    }
}
