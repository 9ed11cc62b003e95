//! Aggregate functions. Each is a [`Fold`](accumulator::Fold) over one group's values, run for many groups at once.

mod accumulator;
mod approximate;
mod bitmap;
mod distinct;
mod extreme;
mod input;
mod item;
mod json;
mod percentile;
mod sequence;
mod statistics;
mod sum;
mod tally;

use self::accumulator::Accumulate;
use self::input::Arguments;
use super::signature::{self, Param, Returns};
use crate::data::{Layout, SqlType, TypeKind, Zone};
use crate::error::{Error, Result, Span};
use crate::expr::Expr;

pub use accumulator::{Accumulator, Changes};

/// What every file of aggregates uses.
mod prelude {
    pub use std::borrow::Cow;

    pub use super::accumulator::{Accumulate, Fold};
    pub use super::input::{Arguments, as_given};
    pub use super::item::Item;
    pub(crate) use super::item::by_item;
    pub use super::{AggregateFunction, Retraction, Site};
    pub use crate::data::{ColumnBuilder, Layout, Real, TypeKind, Value};
    pub use crate::error::{Error, Result};
    pub use crate::expr::Expr;
    pub use crate::function::signature::{Family, Returns, optional, repeated, required};
}

static FAMILIES: &[&[AggregateFunction]] = &[
    sum::FUNCTIONS,
    extreme::FUNCTIONS,
    statistics::FUNCTIONS,
    percentile::FUNCTIONS,
    approximate::FUNCTIONS,
    sequence::FUNCTIONS,
    tally::FUNCTIONS,
    json::FUNCTIONS,
    bitmap::FUNCTIONS,
];

pub struct AggregateFunction {
    pub names: &'static [&'static str],
    pub params: &'static [Param],
    /// The type for a group that has a row. Without one, every result but a count may be NULL.
    pub returns: Returns,
    pub summary: &'static str,
    /// A call over a column `x` that holds 1, 2, 2 and 7, and the text of its result.
    pub example: (&'static str, &'static str),
    /// Whether the result depends on the order in which rows arrive.
    pub ordered: bool,
    /// Turns the fitted arguments into the one value that is folded, followed by any constants.
    pub input: fn(Arguments) -> Result<Vec<Expr>>,
    pub prepare: fn(&Site) -> Box<dyn Accumulate>,
}

/// What is known of a call before any row arrives.
pub struct Site<'a> {
    /// The name that the query used.
    pub name: &'a str,
    /// The value that is folded, then any constants.
    pub args: &'a [Expr],
    pub result: &'a TypeKind,
    pub ignore_nulls: bool,
    pub retraction: Retraction,
}

/// Which rows may be taken back. Some functions need more state for that.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Retraction {
    Never,
    /// As they leave a sliding frame.
    OldestFirst,
    Any,
}

impl Retraction {
    pub fn any_if(retracts: bool) -> Retraction {
        if retracts { Retraction::Any } else { Retraction::Never }
    }
}

impl Site<'_> {
    pub fn retracts(&self) -> bool {
        self.retraction != Retraction::Never
    }
}

/// A call of an aggregate, with its arguments fitted.
#[derive(Clone)]
pub struct AggregateCall {
    function: &'static AggregateFunction,
    pub name: String,
    pub args: Vec<Expr>,
    pub filter: Option<Expr>,
    pub distinct: bool,
    pub ignore_nulls: bool,
    pub ty: SqlType,
    span: Span,
}

impl PartialEq for AggregateCall {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, &self.args, &self.filter, self.distinct, self.ignore_nulls)
            == (&other.name, &other.args, &other.filter, other.distinct, other.ignore_nulls)
    }
}

pub fn all() -> impl Iterator<Item = &'static AggregateFunction> {
    FAMILIES.iter().copied().flatten()
}

pub fn exists(name: &str) -> bool {
    all().any(|function| function.names.contains(&name))
}

impl AggregateCall {
    /// Calls the aggregate `name`, which is in upper case. `may_be_empty` says whether it may see no row.
    pub fn new(name: &str, args: Vec<Expr>, may_be_empty: bool, zone: Zone, span: &Span) -> Result<Self> {
        let overloads: Vec<_> = all().filter(|function| function.names.contains(&name)).collect();
        let at_call = |error: Error| error.at(span);
        let (function, args) =
            signature::resolve(name, &overloads, |f| f.params, args, (zone, span)).map_err(at_call)?;
        let mut ty = function.returns.of(&args).map_err(at_call)?;
        ty.nullable |= may_be_empty && !matches!(function.returns, Returns::NotNull(_));
        let args = (function.input)(Arguments { name, args, zone, span }).map_err(at_call)?;
        let (name, span) = (name.to_owned(), span.clone());
        Ok(AggregateCall { function, name, args, filter: None, distinct: false, ignore_nulls: false, ty, span })
    }

    pub fn is_ordered(&self) -> bool {
        self.function.ordered
    }

    /// Whether merging the states of parts gives the very digits that taking the rows in order does.
    pub fn merges_exactly(&self) -> bool {
        let adds = matches!(&*self.name, "COUNT" | "SUM" | "$SUM0" | "AVG") && self.ty.kind.layout() != Layout::Float;
        adds || matches!(&*self.name, "MIN" | "MAX")
    }

    /// The expressions that read the input's columns.
    pub fn inputs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        self.args.iter_mut().take(1).chain(&mut self.filter)
    }

    pub fn accumulator(&self, retraction: Retraction) -> Accumulator {
        let site = Site {
            name: &self.name,
            args: &self.args,
            result: &self.ty.kind,
            ignore_nulls: self.ignore_nulls,
            // DISTINCT takes a value back with its last row, and not its first.
            retraction: if self.distinct { Retraction::any_if(retraction != Retraction::Never) } else { retraction },
        };
        let mut states = (self.function.prepare)(&site);
        if let Some(value) = self.args.first().filter(|_| self.distinct) {
            // The last digits of a result that is worked out in floating point depend on the order too.
            let keeps_order = self.is_ordered() || !self.ty.kind.is_integer();
            states = distinct::wrap(states, &value.ty.kind, keeps_order, site.retracts());
        }
        Accumulator::new(states, self.ty.kind.clone(), self.span.clone())
    }
}
