//! Finds the equalities among a join's conditions that rows can be looked up by.

use crate::data::decimal::MAX_PRECISION;
use crate::data::{Layout, TypeKind, Zone};
use crate::error::{Result, Span};
use crate::expr::{Expr, Op};

pub struct Key {
    /// Over the left input, and over the right.
    pub sides: [Expr; 2],
    pub matches_null: bool,
}

/// The keys, and whatever must hold besides. The first `width` columns are the left input's.
pub fn split(conditions: Vec<Expr>, width: usize, span: &Span) -> Result<(Vec<Key>, Option<Expr>)> {
    let (mut keys, mut others) = (Vec::new(), Vec::new());
    for condition in conditions {
        match key_of(&condition, width, span) {
            Some(key) => keys.push(key),
            None => others.push(condition),
        }
    }
    Ok((keys, (!others.is_empty()).then(|| Expr::connect(Op::And, others)).transpose()?))
}

pub fn key_of(condition: &Expr, width: usize, span: &Span) -> Option<Key> {
    let ([a, b], matches_null) = condition.as_equality()?;
    let is_split = |(left, right): &(&Expr, &Expr)| left.reads_only(0..width) && right.reads_only(width..usize::MAX);
    let (left, right) = [(a, b), (b, a)].into_iter().find(is_split).filter(|_| !condition.is_volatile())?;
    let mut sides = [left.clone(), right.clone().shifted(-(width as isize))];
    // Equal values must have equal bytes, so decimals need one scale.
    if let (TypeKind::Decimal(p, s), TypeKind::Decimal(q, t)) = (&left.ty.kind, &right.ty.kind) {
        let (digits, scale) = ((p - s).max(q - t), *s.max(t));
        let common = (digits + scale <= MAX_PRECISION).then_some(TypeKind::Decimal(digits + scale, scale))?;
        let [left, right] = sides.map(|side| side.cast(&common, Zone::UTC, span).ok());
        sides = [left?, right?];
    }
    let is_nested = matches!(left.ty.kind.layout(), Layout::List | Layout::Struct);
    let is_alike = sides[0].ty.kind.arrow() == sides[1].ty.kind.arrow();
    (is_alike && (matches_null || !is_nested)).then_some(Key { sides, matches_null })
}
