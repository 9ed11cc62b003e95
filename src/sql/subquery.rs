//! Lowers the expressions that look at other rows: subqueries and OVER.

use sqlparser::ast::{self as parsed, BinaryOperator};

use super::ast::{Call, Expr, ExprKind, Query, QueryBody, RankFunction, SubqueryUse};
use super::expr::negate_if;
use super::query::{Lowering, refuse};
use crate::error::{Error, Result, Span};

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

    pub fn over(&self, call: Call, window: &parsed::WindowType, span: Span) -> Result<Expr> {
        let kind = self.rank(&call, window).map_err(|error| error.at(&span))?;
        Ok(Expr { kind, span })
    }

    fn rank(&self, call: &Call, window: &parsed::WindowType) -> Result<ExprKind> {
        let function = match call.name.text.as_str() {
            "ROW_NUMBER" => RankFunction::RowNumber,
            "RANK" => RankFunction::Rank,
            "DENSE_RANK" => RankFunction::DenseRank,
            name => {
                return Err(Error::unsupported(format!("{name} with OVER"))
                    .hint("OVER works with ROW_NUMBER, RANK and DENSE_RANK"));
            }
        };
        if !call.args.is_empty() || call.distinct || call.ignore_nulls || call.filter.is_some() {
            return Err(Error::invalid(format!("{} takes no arguments", call.name.text)));
        }
        let parsed::WindowSpec { window_name, partition_by, order_by, window_frame } = match window {
            parsed::WindowType::WindowSpec(spec) => spec.clone(),
            parsed::WindowType::NamedWindow(name) => {
                let windows = self.named_windows.borrow();
                match windows.iter().find(|window| window.0.value.eq_ignore_ascii_case(&name.value)) {
                    Some(parsed::NamedWindowDefinition(_, parsed::NamedWindowExpr::WindowSpec(spec))) => spec.clone(),
                    _ => return Err(Error::invalid(format!("the WINDOW clause does not spell out `{}`", name.value))),
                }
            }
        };
        refuse(&[(window_name.is_some(), "a window built on another")])?;
        if window_frame.is_some() {
            return Err(Error::invalid(format!("{} takes no ROWS or RANGE", call.name.text)));
        }
        Ok(ExprKind::Rank { function, partition_by: self.exprs(&partition_by)?, order_by: self.order_keys(&order_by)? })
    }
}
