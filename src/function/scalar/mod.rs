//! Scalar functions and operators, one file to a family.

mod arithmetic;
mod array;
mod bitmap;
mod calendar;
mod characters;
mod collection;
mod comparison;
mod date_pattern;
mod elapsed;
mod encoding;
mod hash;
mod json;
mod lists;
mod map;
mod math;
mod multiset;
mod network;
mod pattern;
mod printf;
mod random;
mod regexp;
mod search;
mod structured;
mod text;
mod time;
mod time_arithmetic;
mod time_text;

use std::collections::HashMap;
use std::sync::LazyLock;

use super::signature::{self, Param, Returns};
use crate::data::{TypeKind, Zone};
use crate::error::{Result, Span};
use crate::expr::Expr;
use crate::expr::kernel::Kernel;

pub use collection::field_of;
pub use multiset::elements_of;
pub use pattern::like_regex;

/// What every file of functions uses.
mod prelude {
    pub use super::{ScalarFunction, Site};
    pub use crate::data::{Layout, TypeKind, Value};
    pub use crate::error::{Error, Result};
    pub use crate::expr::Expr;
    pub use crate::expr::kernel::{Args, Kernel, kernel};
    pub use crate::function::signature::{Family, Returns, any_number, optional, repeated, required};
}

/// The families under their headings in the manual. Of two entries with one name, the earlier is tried first.
pub static GROUPS: &[(&str, &[ScalarFunction])] = &[
    ("Comparison and logic", comparison::FUNCTIONS),
    ("Arithmetic", arithmetic::FUNCTIONS),
    ("Mathematics", math::FUNCTIONS),
    ("Random values", random::FUNCTIONS),
    ("Strings", text::FUNCTIONS),
    ("Strings", characters::FUNCTIONS),
    ("Strings", printf::FUNCTIONS),
    ("Searching and splitting", search::FUNCTIONS),
    ("Patterns", pattern::FUNCTIONS),
    ("Patterns", regexp::FUNCTIONS),
    ("Encodings", encoding::FUNCTIONS),
    ("Hashes", hash::FUNCTIONS),
    ("URLs and addresses", network::FUNCTIONS),
    ("Dates and times", time::FUNCTIONS),
    ("Dates and times as text", time_text::FUNCTIONS),
    ("Date and time arithmetic", time_arithmetic::FUNCTIONS),
    ("Arrays, maps and rows", collection::FUNCTIONS),
    ("Arrays, maps and rows", array::FUNCTIONS),
    ("Arrays, maps and rows", map::FUNCTIONS),
    ("JSON and VARIANT", json::FUNCTIONS),
    ("Bitmaps", bitmap::FUNCTIONS),
    ("Structured types", structured::FUNCTIONS),
    ("Intervals between times", elapsed::FUNCTIONS),
];

pub struct ScalarFunction {
    pub names: &'static [&'static str],
    pub params: &'static [Param],
    pub returns: Returns,
    pub summary: &'static str,
    /// A call and the text of its result, in UTC.
    pub example: (&'static str, &'static str),
    /// Runs once for each call in a query: the place to compile a pattern or pick a loop by type.
    pub prepare: fn(&Site) -> Result<Kernel>,
}

/// What is known of a call before any row arrives.
pub struct Site<'a> {
    /// The name that the query used.
    pub name: &'a str,
    /// Already converted for the parameters.
    pub args: &'a [Expr],
    pub result: &'a TypeKind,
    /// The session's local time zone.
    pub zone: Zone,
    pub span: &'a Span,
}

impl Site<'_> {
    pub fn kind(&self, index: usize) -> TypeKind {
        self.args[index].ty.kind.clone()
    }

    /// The argument's value, if it is a string that is the same for every row.
    pub fn constant_text(&self, index: usize) -> Option<&str> {
        self.args.get(index)?.constant()?.as_text()
    }
}

pub fn all() -> impl Iterator<Item = &'static ScalarFunction> {
    GROUPS.iter().flat_map(|(_, functions)| *functions)
}

static BY_NAME: LazyLock<HashMap<&str, Vec<&ScalarFunction>>> = LazyLock::new(|| {
    let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
    all().for_each(|function| function.names.iter().for_each(|name| by_name.entry(*name).or_default().push(function)));
    by_name
});

pub fn exists(name: &str) -> bool {
    BY_NAME.contains_key(name)
}

/// Calls the function or operator `name`, which is in upper case.
pub fn call(name: &str, args: Vec<Expr>, zone: Zone, span: &Span) -> Result<Expr> {
    let bind = || {
        let overloads = BY_NAME.get(name).ok_or_else(|| super::unknown(name))?;
        let (function, args) = signature::resolve(name, overloads, |f| f.params, args, (zone, span))?;
        let ty = function.returns.of(&args)?;
        let kernel = (function.prepare)(&Site { name, args: &args, result: &ty.kind, zone, span })?;
        Expr::call(name, args, ty, kernel, span)
    };
    bind().map_err(|error| error.at(span))
}
