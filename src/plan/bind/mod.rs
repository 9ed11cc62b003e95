//! Resolves names and types, and builds the logical plan.

mod expr;
mod grouping;
mod insert;
mod query;
mod scope;
mod select;
mod stored;
mod table;
mod window;

use super::Plan;
use crate::catalog::{Catalog, DescribeSource, Settings};
use crate::data::Zone;
use crate::error::{Error, Result, Span};
use crate::sql::MAX_NESTING;

/// Views and WITH queries are copied to where they are used, so a few lines can ask for a huge plan.
const MAX_PLAN_NODES: usize = 200_000;
const MAX_PLAN_DEPTH: usize = 2_000;

/// Named expressions.
type Columns = Vec<(String, crate::expr::Expr)>;

pub struct Binder<'a> {
    catalog: &'a Catalog,
    describe: DescribeSource,
    zone: Zone,
    batch: bool,
    /// The WITH queries in scope, the innermost last.
    named: Vec<(String, Plan)>,
    depth: usize,
    nodes: usize,
}

impl<'a> Binder<'a> {
    pub fn new(catalog: &'a Catalog, settings: &Settings, describe: DescribeSource) -> Self {
        Binder {
            catalog,
            describe,
            zone: settings.zone(),
            batch: settings.is_batch(),
            named: Vec::new(),
            depth: 0,
            nodes: 0,
        }
    }

    fn nested<T>(&mut self, span: &Span, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth > MAX_NESTING {
            let error =
                Error::invalid(format!("views and subqueries nest more than {MAX_NESTING} levels deep")).at(span);
            return Err(error.hint("check whether a view refers to itself"));
        }
        self.depth += 1;
        let bound = bind(self);
        self.depth -= 1;
        bound
    }

    /// Counts nodes that are about to be added to the plan.
    fn spend(&mut self, (nodes, depth): (usize, usize), span: &Span) -> Result<()> {
        self.nodes += nodes;
        if self.nodes > MAX_PLAN_NODES || depth > MAX_PLAN_DEPTH {
            let error =
                Error::invalid("the query is too large once its views and WITH queries are written out").at(span);
            return Err(error.hint("store a part of it with CREATE TABLE AS"));
        }
        Ok(())
    }
}
