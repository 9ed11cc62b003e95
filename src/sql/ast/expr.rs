//! Expressions.

use super::{Ident, OverClause, Query};
use crate::data::{SqlType, Value};
use crate::error::Span;

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    /// A column, perhaps after its table and before fields of its own.
    Name(Vec<Ident>),
    Literal(Value, SqlType),
    Call(Call),
    And(Vec<Expr>),
    Or(Vec<Expr>),
    /// With an operand, each branch lists values to compare it with; without, it has one condition.
    Case {
        operand: Option<Box<Expr>>,
        branches: Vec<(Vec<Expr>, Expr)>,
        otherwise: Option<Box<Expr>>,
    },
    Cast {
        input: Box<Expr>,
        to: SqlType,
        or_null: bool,
    },
    Between {
        input: Box<Expr>,
        low: Box<Expr>,
        high: Box<Expr>,
    },
    In {
        input: Box<Expr>,
        list: Vec<Expr>,
    },
    Field {
        input: Box<Expr>,
        name: Ident,
    },
    Subquery(Box<Query>, SubqueryUse),
    Over(Call, Box<OverClause>),
}

#[derive(Clone, Debug)]
pub enum SubqueryUse {
    Scalar,
    Exists,
    /// Whether the comparison holds for any row. IN and ALL are written with this.
    Any {
        input: Box<Expr>,
        operator: &'static str,
    },
}

/// A function, an aggregate or an operator. Special syntax such as `EXTRACT(DAY FROM t)` is a call too.
#[derive(Clone, Debug)]
pub struct Call {
    /// In upper case.
    pub name: Ident,
    /// Empty for `COUNT(*)`.
    pub args: Vec<Expr>,
    pub distinct: bool,
    pub ignore_nulls: bool,
    pub filter: Option<Box<Expr>>,
}

impl Expr {
    /// The expressions directly below this one, without those of a subquery.
    pub fn children(&self) -> Vec<&Expr> {
        match &self.kind {
            ExprKind::Name(_) | ExprKind::Literal(..) => Vec::new(),
            ExprKind::Call(call) => call.args.iter().chain(call.filter.as_deref()).collect(),
            ExprKind::And(terms) | ExprKind::Or(terms) => terms.iter().collect(),
            ExprKind::Case { operand, branches, otherwise } => {
                let branches = branches.iter().flat_map(|(tests, result)| tests.iter().chain([result]));
                operand.as_deref().into_iter().chain(branches).chain(otherwise.as_deref()).collect()
            }
            ExprKind::Cast { input, .. } | ExprKind::Field { input, .. } => vec![input],
            ExprKind::Between { input, low, high } => vec![input, low, high],
            ExprKind::Subquery(_, SubqueryUse::Any { input, .. }) => vec![input],
            ExprKind::Subquery(..) => Vec::new(),
            ExprKind::Over(call, window) => {
                let keys = window.partition_by.iter().chain(window.order_by.iter().map(|key| &key.expr));
                call.args.iter().chain(call.filter.as_deref()).chain(keys).collect()
            }
            ExprKind::In { input, list } => [&**input].into_iter().chain(list).collect(),
        }
    }
}
