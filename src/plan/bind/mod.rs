//! Resolves names and types, and builds the logical plan.

mod as_of;
mod changelog;
mod decorrelate;
mod expr;
mod frame;
mod from;
mod grouping;
mod insert;
mod join_order;
mod over;
mod pattern;
mod pending;
mod query;
mod scope;
mod select;
mod set_operation;
mod sql_function;
mod stored;
mod table;
mod versioned;
mod window;

use std::rc::Rc;

use self::pending::Pending;
use self::scope::Scope;
use super::{Plan, Ttl};
use crate::catalog::{Catalog, DescribeSource, Settings};
use crate::data::Zone;
use crate::error::{Error, Result, Span};
use crate::expr::{Expr, Op};
use crate::sql::MAX_NESTING;

/// Views and WITH queries are copied to where they are used, so a few lines can ask for a huge plan.
const MAX_PLAN_NODES: usize = 200_000;
const MAX_PLAN_DEPTH: usize = 2_000;

/// Named expressions.
type Columns = Vec<(String, Expr)>;

/// What a query can name besides its own FROM. A view sees none of it.
#[derive(Default)]
struct Surroundings {
    /// The WITH queries in scope, the innermost last.
    queries: Vec<(String, Plan)>,
    /// The columns of the queries around a subquery.
    outer: Option<Rc<Scope>>,
}

/// What every expression may depend on, wherever it stands.
#[derive(Clone, Copy)]
struct Context<'a> {
    catalog: &'a Catalog,
    zone: Zone,
    /// How many functions' bodies the expression is inside.
    call_depth: usize,
}

pub struct Binder<'a> {
    catalog: &'a Catalog,
    describe: DescribeSource,
    zone: Zone,
    batch: bool,
    ttl: Ttl,
    named: Surroundings,
    /// What each [`Op::Pending`](crate::expr::Op::Pending) stands for.
    pending: Vec<Pending>,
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
            ttl: Some(settings.state_ttl()).filter(|ttl| *ttl > 0),
            named: Surroundings::default(),
            pending: Vec::new(),
            depth: 0,
            nodes: 0,
        }
    }

    fn context(&self) -> Context<'a> {
        Context { catalog: self.catalog, zone: self.zone, call_depth: 0 }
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

    /// Binds a subquery that may use the columns of `outer`. Also gives the level that it knows them by.
    fn correlated<T>(&mut self, outer: Scope, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<(T, usize)> {
        let (level, mut lifted) = (self.depth, outer);
        for column in &mut lifted.columns {
            column.expr.change_leaves(&mut |op| {
                if let Op::Column(column) = *op {
                    *op = Op::Outer { level, column };
                }
            });
        }
        let before = self.named.outer.replace(Rc::new(lifted));
        let bound = bind(self);
        self.named.outer = before;
        Ok((bound?, level))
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
