//! A multiset as the array that UNNEST reads.

use arrow_array::cast::AsArray;

use super::lists::{Lists, MAX_ITEMS};
use super::prelude::*;
use crate::data::column;
use crate::error::Span;

/// Each element as often as its count says. A value of any other type is left as it is.
pub fn elements_of(multiset: Expr, span: &Span) -> Result<Expr> {
    let TypeKind::Multiset(element) = &multiset.ty.kind else { return Ok(multiset) };
    let ty = TypeKind::Array(element.clone()).nullable_if(multiset.ty.nullable);
    let repeat = kernel(|args| {
        let mut lists = Lists::of(args.operands)?;
        let entries = lists.items.as_struct().clone();
        let counts = column::ints(entries.column(1));
        lists.items = entries.column(0).clone();
        lists.gather(args, |row, chosen| {
            let repeated = lists.range(0, row).flat_map(|item| std::iter::repeat_n(item, counts[item].max(0) as usize));
            // One more than fits is enough to have it refused.
            chosen.extend(repeated.take(MAX_ITEMS + 1));
        })
    })?;
    Expr::call("ELEMENTS", vec![multiset], ty, repeat, span)
}
