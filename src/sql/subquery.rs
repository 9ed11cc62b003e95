//! Lowers subqueries in expressions.

use sqlparser::ast::{self as parsed, BinaryOperator};

use super::ast::{Expr, ExprKind, Query, QueryBody, SubqueryUse};
use super::expr::negate_if;
use super::query::Lowering;
use crate::error::{Error, Result};

/// Each comparison with the one that fails where it holds.
const OPPOSITES: [(BinaryOperator, &str, &str); 6] = [
    (BinaryOperator::Eq, "=", "<>"),
    (BinaryOperator::NotEq, "<>", "="),
    (BinaryOperator::Lt, "<", ">="),
    (BinaryOperator::LtEq, "<=", ">"),
    (BinaryOperator::Gt, ">", "<="),
    (BinaryOperator::GtEq, ">=", "<"),
];

impl Lowering<'_> {
    pub fn subquery(&self, expr: &parsed::Expr) -> Result<Expr> {
        let any = |input, operator| Ok::<_, Error>(SubqueryUse::Any { input: self.expr(input)?.into(), operator });
        let (query, usage, negated) = match expr {
            parsed::Expr::Subquery(query) => (self.query(query)?, SubqueryUse::Scalar, false),
            parsed::Expr::Exists { subquery, negated } => (self.query(subquery)?, SubqueryUse::Exists, *negated),
            parsed::Expr::In { expr, target: parsed::InTarget::Subquery(query), negated, global: false } => {
                (self.query(query)?, any(expr, "=")?, *negated)
            }
            parsed::Expr::AnyOp { left, compare_op, right, .. } | parsed::Expr::AllOp { left, compare_op, right } => {
                let Some((_, same, opposite)) = OPPOSITES.iter().find(|(op, ..)| op == compare_op) else {
                    return Err(Error::invalid("ANY and ALL follow a comparison").at(&self.span(expr)));
                };
                // It holds for all rows if it fails for none.
                let is_all = matches!(expr, parsed::Expr::AllOp { .. });
                (self.quantified(right)?, any(left, if is_all { opposite } else { same })?, is_all)
            }
            _ => return Err(Error::unsupported("this form of IN").at(&self.span(expr))),
        };
        let span = self.positions.parenthesized(query.body.span());
        let span = if let SubqueryUse::Any { input, .. } = &usage { input.span.to(&span) } else { span };
        Ok(negate_if(negated, Expr { kind: ExprKind::Subquery(query.into(), usage), span }))
    }

    /// What follows ANY or ALL: a subquery, or a list that stands for its VALUES.
    fn quantified(&self, operand: &parsed::Expr) -> Result<Query> {
        let items = match operand {
            parsed::Expr::Subquery(query) => return self.query(query),
            parsed::Expr::Nested(inner) => return self.quantified(inner),
            parsed::Expr::Tuple(items) => &items[..],
            only => std::slice::from_ref(only),
        };
        let rows = items.iter().map(|item| Ok((vec![self.expr(item)?], self.span(item)))).collect::<Result<_>>()?;
        Ok(Query { with: Vec::new(), body: QueryBody::Values(rows), order_by: Vec::new(), limit: None })
    }
}
