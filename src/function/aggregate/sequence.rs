//! Aggregates of the values in the order in which they arrived.

use std::borrow::Borrow;
use std::collections::{BTreeMap, VecDeque};
use std::marker::PhantomData;

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::extreme::{Contenders, push_owned};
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
        input: as_given,
        prepare: |site| match (site.retraction, site.name == "LAST_VALUE") {
            (Retraction::Never, last) => by_item!(site.result, T => Edge::<T> { last, item: PhantomData }.boxed()),
            (Retraction::OldestFirst, last) => by_item!(site.result, T => Contenders::<T>::boxed(move |_, _| last)),
            (Retraction::Any, false) => Sequence::First.boxed(),
            (Retraction::Any, true) => Sequence::Last.boxed(),
        },
    },
    AggregateFunction {
        names: &["LISTAGG"],
        params: &[required("text", Family::Text), optional("separator", Family::ConstantText)],
        returns: Returns::Type(TypeKind::STRING),
        summary: "The strings joined by a comma, or by the separator.",
        example: ("LISTAGG(CAST(x AS STRING), '-')", "1-2-2-7"),
        ordered: true,
        input: as_given,
        prepare: |site| {
            let separator = site.args.get(1).and_then(|arg| arg.constant()?.as_text()).unwrap_or(",").to_owned();
            Joined { separator, push: |joined, out| out.push_text(joined), empty: Value::Null }.prepare(site)
        },
    },
    AggregateFunction {
        names: &["ARRAY_AGG"],
        params: &[required("value", Family::Any)],
        returns: Returns::Derived(|args| Ok(TypeKind::Array(args[0].ty.clone().into()))),
        summary: "The values as an array. NULLs are kept unless IGNORE NULLS follows the argument.",
        example: ("ARRAY_AGG(x)", "[1, 2, 2, 7]"),
        ordered: true,
        input: as_given,
        prepare: |site| Sequence::Array { ignore_nulls: site.ignore_nulls }.boxed(),
    },
    AggregateFunction {
        names: &["SINGLE_VALUE"],
        params: &[required("value", Family::Any)],
        returns: Returns::First,
        summary: "The value of the only row, even if it is NULL. A second row is an error.",
        example: ("SINGLE_VALUE(x) FILTER (WHERE x > 2)", "7"),
        ordered: false,
        input: as_given,
        prepare: |site| Single { retracts: site.retracts() }.boxed(),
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

struct Single {
    retracts: bool,
}

impl Fold for Single {
    type Item = Value;
    /// A group may pass through several rows on its way back to one.
    type State = SmallVec<Value, 1>;

    fn apply(&self, values: &mut Self::State, value: Cow<Value>, weight: i64) -> Result<()> {
        if weight < 0 {
            values.iter().position(|known| *known == *value).map(|index| values.swap_remove(index));
        } else if self.retracts || values.len() < 2 {
            values.push(value.into_owned());
        }
        Ok(())
    }

    fn merge(&self, values: &mut Self::State, from: &Self::State) -> Result<()> {
        from.iter().try_for_each(|value| self.apply(values, Cow::Borrowed(value), 1))
    }

    fn finish(&self, values: &Self::State, out: &mut ColumnBuilder) -> Result<()> {
        if values.len() > 1 {
            return Err(Error::invalid("a single value is needed here, but there is more than one row")
                .hint("narrow the rows down to one, or choose among them with an aggregate such as MAX"));
        }
        push_owned::<Value>(values.first(), out)
    }

    fn skips_nulls(&self) -> bool {
        false
    }
}

/// Strings with a separator between them. As a fold, it is for a group that only grows.
pub struct Joined {
    pub separator: String,
    /// Makes the result of the joined strings.
    pub push: fn(&str, &mut ColumnBuilder),
    /// The result of no strings.
    pub empty: Value,
}

impl Joined {
    pub fn prepare(self, site: &Site) -> Box<dyn Accumulate> {
        if site.retracts() { Sequence::Joined(self).boxed() } else { self.boxed() }
    }
}

impl Fold for Joined {
    type Item = str;
    type State = Option<String>;

    fn apply(&self, state: &mut Self::State, text: Cow<str>, _: i64) -> Result<()> {
        match state {
            Some(joined) => joined.extend([self.separator.as_str(), &text]),
            None => *state = Some(text.into_owned()),
        }
        check_length(self.heap_bytes(state))
    }

    fn merge(&self, state: &mut Self::State, from: &Self::State) -> Result<()> {
        from.as_deref().map_or(Ok(()), |text| self.apply(state, Cow::Borrowed(text), 1))
    }

    fn finish(&self, state: &Self::State, out: &mut ColumnBuilder) -> Result<()> {
        match state {
            Some(joined) => (self.push)(joined, out),
            None => out.push(&self.empty),
        }
        Ok(())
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
    Joined(Joined),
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
            Sequence::Joined(joined) => {
                let mut text = None;
                values.filter_map(Value::as_text).try_for_each(|part| joined.apply(&mut text, part.into(), 1))?;
                return joined.finish(&text, out);
            }
            _ if history.by_arrival.is_empty() => out.push_null(),
            Sequence::First => return push_owned::<Value>(values.next(), out),
            Sequence::Last => return push_owned::<Value>(values.next_back(), out),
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
