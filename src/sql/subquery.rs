//! Lowers the expressions that look at other rows: subqueries and OVER.

use sqlparser::ast as parsed;

use super::ast::{Call, Expr};
use super::query::Lowering;
use crate::error::{Error, Result, Span};

impl Lowering<'_> {
    pub fn subquery(&self, expr: &parsed::Expr) -> Result<Expr> {
        Err(Error::unsupported("subqueries in expressions").at(&self.span(expr)))
    }

    pub fn over(&self, _: Call, _: &parsed::WindowType, span: Span) -> Result<Expr> {
        Err(Error::unsupported("OVER windows").at(&span))
    }
}
