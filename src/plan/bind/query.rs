//! Binds what is around a SELECT: WITH, VALUES, ORDER BY and LIMIT.

use super::Binder;
use super::expr::ExprBinder;
use super::scope::Scope;
use super::select::sort_keys;
use crate::error::{Error, Result, Span, counted};
use crate::expr::{Expr, Op};
use crate::plan::{Field, Node, Plan, Sort, SortKey};
use crate::sql::ast::{self, Ident, QueryBody};

impl Binder<'_> {
    pub fn query(&mut self, query: &ast::Query) -> Result<Plan> {
        let outer = self.named.queries.len();
        let plan = self.nested(query.body.span(), |this| {
            for (alias, named) in &query.with {
                let plan = renamed(this.query(named)?, &alias.columns)?;
                this.named.queries.push((alias.name.text.clone(), plan));
            }
            let (plan, listed, keys) = this.body(&query.body, &query.order_by)?;
            Ok(sorted(plan, listed, keys, query))
        });
        self.named.queries.truncate(outer);
        plan
    }

    /// The plan may have more columns than the body lists, for keys of `order_by`. The count says how many it lists.
    pub(super) fn body(&mut self, body: &QueryBody, order_by: &[ast::OrderKey]) -> Result<(Plan, usize, Vec<SortKey>)> {
        self.spend((4, 0), body.span())?;
        let plan = match body {
            QueryBody::Select(select) => return self.select(select, order_by),
            QueryBody::Values(rows) => self.values(rows)?,
            QueryBody::Union { inputs, distinct } => self.union(inputs, *distinct)?,
            QueryBody::Comparison { inputs, except, distinct } => {
                self.nested(body.span(), |this| this.comparison(inputs, *except, *distinct))?
            }
            QueryBody::Nested(query) => self.query(query)?,
        };
        let (scope, listed) = (Scope::of(None, &plan), plan.named_references());
        let (columns, keys) = sort_keys(ExprBinder::new(&scope, self.context(), "ORDER BY"), &listed, order_by)?;
        Ok((if columns.len() > listed.len() { plan.project(columns) } else { plan }, listed.len(), keys))
    }

    fn values(&mut self, rows: &[(Vec<ast::Expr>, Span)]) -> Result<Plan> {
        let (scope, width) = (Scope { outer: self.named.outer.clone(), ..Scope::default() }, rows[0].0.len());
        let mut binder = self.exprs(&scope, "VALUES");
        if let Some((row, span)) = rows.iter().find(|(row, _)| row.len() != width || row.is_empty()) {
            return Err(width_mismatch("row", row.len(), width.max(1)).at(span));
        }
        let (mut bound, mut fields) = (vec![Vec::new(); rows.len()], Vec::new());
        for index in 0..width {
            let cells = binder.bind_all(rows.iter().map(|(row, _)| &row[index]))?;
            let (cells, ty) = binder.unify(cells, &rows[0].0[index].span)?;
            bound.iter_mut().zip(cells).for_each(|(row, cell)| row.push(cell));
            fields.push(Field::new(format!("EXPR${index}"), ty));
        }
        if !bound.iter().flatten().any(|cell| cell.any(&|op| matches!(op, Op::Pending(_) | Op::Outer { .. }))) {
            return Ok(Plan::new(Node::Values(bound), Vec::new(), fields));
        }
        // A row that depends on a subquery or an outer column is a SELECT of its own.
        self.spend((2 * rows.len(), 0), &rows[0].1)?;
        let selects = bound.into_iter().map(|mut row: Vec<Expr>| {
            let input = self.resolve(Plan::unit(), row.iter_mut().collect())?;
            Ok(input.project(fields.iter().map(|field| field.name.clone()).zip(row).collect()))
        });
        Ok(Plan::new(Node::Union, selects.collect::<Result<_>>()?, fields))
    }
}

pub fn width_mismatch(what: &str, found: usize, expected: usize) -> Error {
    Error::invalid(format!("this {what} has {}, but the first has {expected}", counted(found, "column")))
}

/// Checks a list of new names for so many columns. An empty list keeps the old ones.
pub fn check_names(names: &[Ident], columns: usize) -> Result<()> {
    if let Some(first) = names.first().filter(|_| names.len() != columns) {
        let (given, wanted) = (counted(names.len(), "name"), counted(columns, "column"));
        return Err(Error::invalid(format!("the list has {given}, but the query has {wanted}")).at(&first.span));
    }
    super::table::check_unique(names.iter())
}

pub fn renamed(mut plan: Plan, names: &[Ident]) -> Result<Plan> {
    check_names(names, plan.fields.len())?;
    plan.fields.iter_mut().zip(names).for_each(|(field, name)| field.name.clone_from(&name.text));
    Ok(plan)
}

/// Applies ORDER BY and LIMIT, and drops the columns after the first `listed`.
fn sorted(plan: Plan, listed: usize, keys: Vec<SortKey>, query: &ast::Query) -> Plan {
    let (offset, count) = query.limit.as_ref().map_or((0, None), |limit| (limit.offset, limit.count));
    let span = match (query.order_by.first(), &query.limit) {
        (None, None) => return plan,
        (None, Some(_)) if !plan.updating => return plan.then(Node::Limit { offset, count }),
        (None, Some(limit)) => &limit.span,
        (Some(first), _) => &first.expr.span,
    };
    let sort = Sort { keys, offset, count, span: span.clone() };
    let keeps_time = sort.follows_time(&plan);
    let fields =
        plan.fields.iter().map(|field| if keeps_time { field.clone() } else { field.without_time() }).collect();
    Plan::new(Node::Sort(sort), vec![plan], fields).pick(0..listed)
}
