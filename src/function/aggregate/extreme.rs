//! MIN, MAX and their kin: one value for a group that only grows, the values that may yet be best for a sliding
//! frame, and all values for any other group.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::collections::VecDeque;
use std::marker::PhantomData;

use super::prelude::*;
use super::tally::{Tally, count};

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
    match site.retraction {
        Retraction::Never => Best::<T>(wanted, PhantomData).boxed(),
        Retraction::OldestFirst => Contenders::<T>::boxed(move |new, old| new.cmp(old) == wanted),
        Retraction::Any => Retractable::<T>(wanted, PhantomData).boxed(),
    }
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

/// Most values never become the best, so they are put in order only when the best is retracted.
struct Retractable<T: ?Sized>(Ordering, PhantomData<fn(&T)>);

/// A log is played, which frees the memory of repeated and retracted values, once it is this long and four times as
/// long as the tally, or else a quarter of it is retractions.
const LONG_LOG: usize = 1 << 14;
const FEW_RETRACTIONS: usize = 8;

struct Standings<T: Item + ?Sized> {
    /// With its count. It is absent only if there is no value.
    best: Option<(T::Owned, i64)>,
    /// The others: a tally, and the changes since, in order.
    others: Tally<T>,
    log: Vec<(T::Owned, i64)>,
    retractions: usize,
}

impl<T: Item + ?Sized> Default for Standings<T> {
    fn default() -> Self {
        Standings { best: None, others: Tally::<T>::new(), log: Vec::new(), retractions: 0 }
    }
}

impl<T: Item + ?Sized> Standings<T> {
    fn play_log(&mut self) {
        let mut log = std::mem::take(&mut self.log);
        log.sort_by(|a, b| a.0.cmp(&b.0));
        log.into_iter().for_each(|(value, weight)| count::<T>(&mut self.others, Cow::Owned(value), weight));
        self.retractions = 0;
    }
}

impl<T: Item + ?Sized> Fold for Retractable<T> {
    type Item = T;
    type State = Standings<T>;

    #[inline]
    fn apply(&self, standings: &mut Standings<T>, value: Cow<T>, weight: i64) -> Result<()> {
        let order = standings.best.as_ref().map_or(self.0, |(best, _)| T::cmp(&value, best.borrow()));
        if order == self.0 {
            if weight > 0 {
                standings.log.extend(standings.best.replace((value.into_owned(), weight)));
            }
        } else if order.is_ne() {
            standings.log.push((value.into_owned(), weight));
            standings.retractions += usize::from(weight < 0);
            let length = standings.log.len();
            if standings.retractions > length / 4 + FEW_RETRACTIONS || length > LONG_LOG.max(4 * standings.others.len())
            {
                standings.play_log();
            }
        } else if let Some((_, count)) = &mut standings.best
            && *count + weight > 0
        {
            *count += weight;
        } else {
            standings.play_log();
            standings.best = if self.0.is_lt() { standings.others.pop_first() } else { standings.others.pop_last() };
        }
        Ok(())
    }

    fn merge(&self, standings: &mut Standings<T>, from: &Standings<T>) -> Result<()> {
        let mut all = Standings::<T> { others: from.others.clone(), log: from.log.clone(), ..Standings::default() };
        all.play_log();
        let mut all = from.best.clone().into_iter().chain(all.others);
        all.try_for_each(|(value, count)| self.apply(standings, Cow::Owned(value), count))
    }

    fn finish(&self, standings: &Standings<T>, out: &mut ColumnBuilder) -> Result<()> {
        push_owned::<T>(standings.best.as_ref().map(|(best, _)| best), out)
    }

    fn heap_bytes(&self, standings: &Standings<T>) -> usize {
        (2 * standings.others.len() + standings.log.capacity()) * size_of::<(T::Owned, i64)>()
    }
}

/// For a sliding frame: the values that no later one beats, oldest first. The first is the result.
pub struct Contenders<T: ?Sized, F = ()>(F, PhantomData<fn(&T)>);

/// Each contender has its number among the values that have entered.
pub struct Queue<T> {
    contenders: VecDeque<(u64, T)>,
    entered: u64,
    left: u64,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Queue { contenders: VecDeque::new(), entered: 0, left: 0 }
    }
}

impl<T: Item + ?Sized> Contenders<T> {
    /// `beats` takes a new value and an older one.
    pub fn boxed(beats: impl Fn(&T, &T) -> bool + Send + 'static) -> Box<dyn Accumulate> {
        Fold::boxed(Contenders::<T, _>(beats, PhantomData))
    }
}

impl<T: Item + ?Sized, F: Fn(&T, &T) -> bool + Send + 'static> Fold for Contenders<T, F> {
    type Item = T;
    type State = Queue<T::Owned>;

    #[inline]
    fn apply(&self, queue: &mut Self::State, value: Cow<T>, weight: i64) -> Result<()> {
        if weight < 0 {
            queue.contenders.pop_front_if(|(number, _)| *number == queue.left);
            queue.left += 1;
            return Ok(());
        }
        while queue.contenders.pop_back_if(|(_, old)| self.0(&value, (*old).borrow())).is_some() {}
        queue.contenders.push_back((queue.entered, value.into_owned()));
        queue.entered += 1;
        Ok(())
    }

    fn merge(&self, _: &mut Self::State, _: &Self::State) -> Result<()> {
        Err(Error::internal("sliding frames are never merged"))
    }

    fn finish(&self, queue: &Self::State, out: &mut ColumnBuilder) -> Result<()> {
        push_owned::<T>(queue.contenders.front().map(|(_, value)| value), out)
    }

    fn heap_bytes(&self, queue: &Self::State) -> usize {
        queue.contenders.capacity() * size_of::<(u64, T::Owned)>()
    }
}
