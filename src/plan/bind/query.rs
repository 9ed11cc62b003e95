//! Binds what is around a SELECT: WITH, VALUES, UNION, ORDER BY, LIMIT, and the relations in FROM.

use super::expr::ExprBinder;
use super::scope::Scope;
use super::select::sort_keys;
use super::{Binder, grouping};
use crate::catalog::find_name;
use crate::data::SqlType;
use crate::error::{Error, Result, Span, counted};
use crate::plan::{Clock, Field, Node, Plan};
use crate::sql::ast::{self, Ident, ObjectName, QueryBody, RelationKind};

impl Binder<'_> {
    pub fn query(&mut self, query: &ast::Query) -> Result<Plan> {
        let outer = self.named.len();
        let plan = self.nested(query.body.span(), |this| {
            for (alias, named) in &query.with {
                let plan = renamed(this.query(named)?, &alias.columns)?;
                this.named.push((alias.name.text.clone(), plan));
            }
            let sorted = this.sorted(&query.body, &query.order_by)?;
            query.limit.iter().try_fold(sorted, limited)
        });
        self.named.truncate(outer);
        plan
    }

    fn sorted(&mut self, body: &QueryBody, order_by: &[ast::OrderKey]) -> Result<Plan> {
        self.spend((4, 0), body.span())?;
        let unsorted = match body {
            QueryBody::Select(select) => {
                let (plan, listed, keys) = self.select(select, order_by)?;
                return sort(plan, listed, keys, order_by);
            }
            QueryBody::Values(rows) => self.values(rows)?,
            QueryBody::Union { inputs, distinct: false } => self.union(inputs)?,
            QueryBody::Union { inputs, distinct: true } => grouping::distinct(self.union(inputs)?, body.span()),
            QueryBody::Nested(query) => self.query(query)?,
        };
        let (scope, listed) = (Scope::of(None, &unsorted), unsorted.named_references());
        let (columns, keys) = sort_keys(ExprBinder::new(&scope, self.zone, "ORDER BY"), &listed, order_by)?;
        sort(if keys.is_empty() { unsorted } else { unsorted.project(columns) }, listed.len(), keys, order_by)
    }

    fn values(&self, rows: &[(Vec<ast::Expr>, Span)]) -> Result<Plan> {
        let (scope, width) = (Scope::default(), rows[0].0.len());
        let mut binder = ExprBinder::new(&scope, self.zone, "VALUES");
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
        Ok(Plan::new(Node::Values(bound), Vec::new(), fields))
    }

    fn union(&mut self, bodies: &[QueryBody]) -> Result<Plan> {
        let inputs = bodies.iter().map(|body| self.sorted(body, &[])).collect::<Result<Vec<_>>>()?;
        let mut fields = inputs[0].fields.clone();
        for (input, body) in inputs.iter().zip(bodies) {
            if input.fields.len() != fields.len() {
                return Err(width_mismatch("query", input.fields.len(), fields.len()).at(body.span()));
            }
            for (field, other) in fields.iter_mut().zip(&input.fields) {
                // A watermark holds for the union only if it holds for every input.
                if field.clock != other.clock || field.ty.kind != other.ty.kind {
                    field.clock = Clock::EndOfInput;
                }
                field.window = field.window.take().filter(|window| Some(window) == other.window.as_ref());
                field.ty = SqlType::common_of([&field.ty, &other.ty]).map_err(|error| error.at(body.span()))?;
            }
        }
        let convert = |(input, body): (Plan, &QueryBody)| {
            let columns = input.references().zip(&fields);
            let columns = columns
                .map(|(column, field)| Ok((field.name.clone(), column.cast(&field.ty.kind, self.zone, body.span())?)));
            let columns = columns.collect::<Result<_>>()?;
            Ok(input.project(columns))
        };
        Ok(Plan::new(Node::Union, inputs.into_iter().zip(bodies).map(convert).collect::<Result<_>>()?, fields.clone()))
    }

    pub(super) fn relation(&mut self, relation: &ast::Relation) -> Result<(Plan, Scope)> {
        let (mut plan, mut name) = match &relation.kind {
            RelationKind::Named(name) => (self.named_relation(name)?, Some(&name.name)),
            RelationKind::Subquery(query) => (self.query(query)?, None),
            RelationKind::Window(call) => (self.window_function(call)?, None),
        };
        if let Some(alias) = &relation.alias {
            (plan, name) = (renamed(plan, &alias.columns)?, Some(&alias.name));
        }
        let scope = Scope::of(name.map(|name| name.text.as_str()), &plan);
        Ok((plan, scope))
    }

    /// A WITH query, a view or a table.
    pub fn named_relation(&mut self, name: &ObjectName) -> Result<Plan> {
        let names = || {
            self.named
                .iter()
                .enumerate()
                .filter(|_| name.qualifiers.is_empty())
                .map(|(index, (name, _))| (name.as_str(), index))
        };
        let innermost = names().rfind(|(known, _)| *known == name.name.text).map(|(_, index)| index);
        if let Some(index) = innermost.map_or_else(|| find_name(&name.name, names()), |index| Ok(Some(index)))? {
            self.spend(self.named[index].1.size_and_depth(), &name.name.span)?;
            return Ok(self.named[index].1.clone());
        }
        self.stored(name, &[])
    }
}

fn width_mismatch(what: &str, found: usize, expected: usize) -> Error {
    Error::invalid(format!("this {what} has {}, but the first has {expected}", counted(found, "column")))
}

pub fn renamed(mut plan: Plan, names: &[Ident]) -> Result<Plan> {
    if let Some(first) = names.first().filter(|_| names.len() != plan.fields.len()) {
        let (given, wanted) = (counted(names.len(), "name"), counted(plan.fields.len(), "column"));
        return Err(Error::invalid(format!("the list has {given}, but the query has {wanted}")).at(&first.span));
    }
    super::table::check_unique(names.iter())?;
    plan.fields.iter_mut().zip(names).for_each(|(field, name)| field.name.clone_from(&name.text));
    Ok(plan)
}

/// Sorts, and drops the columns after the first `listed`.
fn sort(plan: Plan, listed: usize, keys: Vec<crate::plan::SortKey>, order_by: &[ast::OrderKey]) -> Result<Plan> {
    let Some(first) = order_by.first() else { return Ok(plan) };
    if !plan.bounded {
        let error = Error::unsupported("ORDER BY on input that never ends").at(&first.expr.span);
        return Err(error.hint("remove it, or bound the input"));
    }
    let fields = plan.fields.iter().map(Field::without_time).collect();
    let sorted = Plan::new(Node::Sort(keys), vec![plan], fields);
    let columns = sorted.named_references().into_iter().take(listed).collect();
    Ok(sorted.project(columns))
}

fn limited(plan: Plan, limit: &ast::Limit) -> Result<Plan> {
    if plan.updating && !plan.bounded {
        let error = Error::unsupported("LIMIT on a result that updates for ever").at(&limit.span);
        return Err(error.hint("remove it, or bound the input"));
    }
    Ok(plan.then(Node::Limit { offset: limit.offset, count: limit.count }))
}
