//! MATCH_RECOGNIZE.

use super::{Expr, Ident, OrderKey, Relation};
use crate::error::Span;

#[derive(Clone, Debug)]
pub struct MatchRecognize {
    pub input: Relation,
    pub partition_by: Vec<Expr>,
    pub order_by: Vec<OrderKey>,
    /// `RUNNING f(x)` and `FINAL f(x)` are calls of RUNNING and FINAL.
    pub measures: Vec<(Expr, Ident)>,
    pub all_rows: bool,
    pub skip: Skip<Ident>,
    pub pattern: Pattern,
    pub pattern_span: Span,
    pub within: Option<Expr>,
    pub definitions: Vec<(Ident, Expr)>,
    /// The word MATCH_RECOGNIZE.
    pub span: Span,
}

/// Where the search goes on after a match.
#[derive(Clone, Debug)]
pub enum Skip<Variable> {
    PastLastRow,
    ToNextRow,
    ToFirst(Variable),
    ToLast(Variable),
}

/// A sequence or a choice has at least two parts, and no sequence is directly inside another.
#[derive(Clone, Debug)]
pub enum Pattern {
    Variable(Ident),
    Sequence(Vec<Pattern>),
    Choice(Vec<Pattern>),
    Repeat(Box<Pattern>, Quantifier),
}

#[derive(Clone, Copy, Debug)]
pub struct Quantifier {
    pub least: u64,
    /// Never zero.
    pub most: Option<u64>,
    pub reluctant: bool,
}
