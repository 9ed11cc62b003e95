//! Fits a query's columns to the table that it is inserted into.

use std::sync::Arc;

use super::Binder;
use super::scope::Scope;
use super::table::check_unique;
use crate::catalog::Table;
use crate::data::Layout;
use crate::error::{Error, Result, Span, counted, listed};
use crate::expr::{Expr, can_assign};
use crate::plan::{Node, Plan};
use crate::sql::ast::Ident;

impl Binder<'_> {
    /// `named` is the INSERT's column list, and `span` its table. Columns that the list leaves out get NULL.
    pub fn fit_to_table(&self, plan: Plan, table: &Arc<Table>, named: &[Ident], span: &Span) -> Result<Plan> {
        let columns = table.physical_columns();
        let scope = Scope::new(
            None,
            columns
                .iter()
                .zip(0..)
                .map(|(column, index)| (column.name.clone(), Expr::column(index, column.ty.clone()))),
        );
        check_unique(named.iter())?;
        let position = |name: &Ident| {
            scope
                .column(None, name)?
                .and_then(|column| column.expr.as_column())
                .ok_or_else(|| scope.missing(std::slice::from_ref(name)))
        };
        let targets: Vec<usize> = if named.is_empty() {
            (0..columns.len()).collect()
        } else {
            named.iter().map(position).collect::<Result<_>>()?
        };
        if targets.len() != plan.fields.len() {
            let (given, wanted) = (counted(plan.fields.len(), "column"), targets.len());
            let error =
                Error::invalid(format!("the query has {given}, but `{}` takes {wanted}", table.name.text)).at(span);
            return Err(error.hint(format!("they are {}", listed(targets.iter().map(|target| &columns[*target].name)))));
        }
        let mut values: Vec<Expr> = columns.iter().map(|column| Expr::null(column.ty.kind.clone())).collect();
        for ((name, value), target) in plan.named_references().into_iter().zip(targets) {
            let (from, to) = (&value.ty.kind, &columns[target].ty.kind);
            if !can_assign(from, to) {
                let message = format!("`{name}` is {from}, but column `{}` is {to}", columns[target].name);
                return Err(Error::invalid(message)
                    .at(span)
                    .hint(format!("columns are matched by position; CAST it to {to}")));
            }
            // As in Flink, a string is neither cut nor padded on its way into a table.
            let is_string = from.layout() == to.layout() && matches!(to.layout(), Layout::Text | Layout::Bytes);
            values[target] = if is_string { value } else { value.cast(to, self.zone, span)? };
        }
        Ok(plan
            .project(columns.into_iter().map(|column| column.name).zip(values).collect())
            .then(Node::Enforce(table.clone())))
    }
}
