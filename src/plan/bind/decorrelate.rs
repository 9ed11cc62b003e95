//! Turns a subquery that uses the columns of the query around it into one that can be joined.
//!
//! The distinct values of those columns, the domain, are joined in as low in the subquery as they are needed, and
//! are carried up from there as further columns: through GROUP BY as keys, and through ranks as a partition. The
//! outer query then joins on them.

use super::pending::not_distinct;
use super::{Binder, grouping};
use crate::data::Value;
use crate::error::{Error, Result, Span};
use crate::expr::{Expr, Op};
use crate::function::aggregate::{AggregateCall, Retraction};
use crate::plan::over::Over;
use crate::plan::{Aggregate, Field, Join, JoinKind, Node, Plan, Rank, SortKey};
use crate::sql::ast::RankFunction;

/// The outer columns of one level that a plan uses.
pub fn outer_columns(plan: &mut Plan, level: usize) -> Vec<usize> {
    let (mut found, mut unvisited) = (Vec::new(), vec![plan]);
    while let Some(Plan { node, inputs, .. }) = unvisited.pop() {
        for expr in node.exprs_mut() {
            expr.change_leaves(&mut |op| match *op {
                Op::Outer { level: own, column } if own == level && !found.contains(&column) => found.push(column),
                _ => {}
            });
        }
        unvisited.extend(inputs);
    }
    found
}

fn is_correlated(plan: &mut Plan, level: usize) -> bool {
    !outer_columns(plan, level).is_empty()
}

fn uses_outer(expr: &Expr, level: usize) -> bool {
    expr.any(&|op| matches!(op, Op::Outer { level: own, .. } if *own == level))
}

/// Moves conditions on outer columns above projections, and above the inner joins that have keys of their own.
/// Together they are more likely to give a key than each is alone, and the join is done once for all outer rows.
fn hoist(mut plan: Plan, level: usize) -> Result<Plan> {
    plan.inputs = plan.inputs.into_iter().map(|input| hoist(input, level)).collect::<Result<_>>()?;
    let can_go = |condition: &Expr| uses_outer(condition, level) && !condition.is_volatile();
    let is_key = |condition: &Expr| condition.is_call_of("=") && !uses_outer(condition, level);
    let mut hoisted = Vec::new();
    match &mut plan.node {
        // A computed column stays above its conditions, which may guard it against values that it fails on.
        Node::Project(columns) if columns.iter().all(|column| column.as_column().is_some()) => {
            let position = |wanted| columns.iter().position(|column| column.as_column() == Some(wanted));
            let is_lost = |op: &Op| matches!(op, Op::Column(column) if position(*column).is_none());
            hoisted = take_conditions(&mut plan.inputs[0], |condition| can_go(condition) && !condition.any(&is_lost))?;
            hoisted.iter_mut().for_each(|condition| condition.renumber(&|column| position(column).unwrap_or_default()));
        }
        Node::Join(join) if join.kind == JoinKind::Inner && join.conditions.iter().any(is_key) => {
            let width = plan.inputs[0].fields.len() as isize;
            for (input, first) in plan.inputs.iter_mut().zip([0, width]) {
                hoisted.extend(take_conditions(input, can_go)?.into_iter().map(|condition| condition.shifted(first)));
            }
            hoisted.extend(join.conditions.extract_if(.., |condition| can_go(condition)));
        }
        _ => {}
    }
    unmoved_filter(plan, hoisted)
}

/// Takes some of the conditions out of a filter at the top of the plan.
fn take_conditions(plan: &mut Plan, is_wanted: impl Fn(&Expr) -> bool) -> Result<Vec<Expr>> {
    let Node::Filter(condition) = &plan.node else { return Ok(Vec::new()) };
    let (taken, staying): (Vec<_>, _) = condition.clone().into_conjuncts().into_iter().partition(is_wanted);
    if !taken.is_empty() {
        *plan = unmoved_filter(plan.inputs.remove(0), staying)?;
    }
    Ok(taken)
}

/// Unlike [`Plan::filter`], leaves the conditions at the top.
fn unmoved_filter(plan: Plan, conditions: Vec<Expr>) -> Result<Plan> {
    Ok(if conditions.is_empty() { plan } else { plan.then(Node::Filter(Expr::connect(Op::And, conditions)?)) })
}

fn replace_outer(expr: &mut Expr, level: usize, position: impl Fn(usize) -> usize) {
    expr.change_leaves(&mut |op| match *op {
        Op::Outer { level: own, column } if own == level => *op = Op::Column(position(column)),
        _ => {}
    });
}

impl Binder<'_> {
    /// The subquery with any columns that it needs after its own, and the conditions that join `outer` to it.
    pub(super) fn decorrelate(
        &mut self,
        outer: &Plan,
        mut inner: Plan,
        level: usize,
        span: &Span,
    ) -> Result<(Plan, Vec<Expr>)> {
        let columns = outer_columns(&mut inner, level);
        if columns.is_empty() {
            return Ok((inner, Vec::new()));
        }
        let keys: Vec<Expr> = columns.iter().map(|column| outer.reference(*column)).collect();
        let domain = grouping::aggregate(outer.clone(), keys.clone(), Vec::new(), self.ttl, span);
        let first = outer.fields.len() + inner.fields.len();
        let inner = Domain { binder: self, plan: domain, columns, level, span }.push_into(hoist(inner, level)?)?;
        let conditions = keys
            .into_iter()
            .zip(first..)
            .map(|(key, column)| not_distinct(key.clone(), Expr::column(column, key.ty), span));
        Ok((inner, conditions.collect::<Result<_>>()?))
    }

    /// As [`Self::decorrelate`], but for a join that only looks for a match. The subquery's columns come as
    /// expressions over both sides, so a plain correlated WHERE can be the join's condition and needs no domain.
    pub(super) fn flatten(
        &mut self,
        outer: &Plan,
        inner: Plan,
        level: usize,
        span: &Span,
    ) -> Result<(Plan, Vec<Expr>, Vec<Expr>)> {
        let (mut below, mut columns, mut conditions) =
            (hoist(inner.clone(), level)?, inner.references().collect::<Vec<_>>(), Vec::new());
        while is_correlated(&mut below, level) {
            match &below.node {
                Node::Project(exprs) if !exprs.iter().any(Expr::is_volatile) => {
                    for expr in columns.iter_mut().chain(&mut conditions) {
                        *expr = Expr::inline(expr, exprs)?;
                    }
                }
                Node::Filter(condition) => conditions = [condition.clone().into_conjuncts(), conditions].concat(),
                _ => {
                    let columns =
                        inner.references().map(|column| column.shifted(outer.fields.len() as isize)).collect();
                    return self
                        .decorrelate(outer, inner, level, span)
                        .map(|(inner, conditions)| (inner, columns, conditions));
                }
            }
            below = below.inputs.remove(0);
        }
        let below = below.filter(conditions.extract_if(.., |condition| !uses_outer(condition, level)).collect())?;
        for expr in columns.iter_mut().chain(&mut conditions) {
            expr.renumber(&|column| column + outer.fields.len());
            replace_outer(expr, level, |column| column);
        }
        Ok((below, columns, conditions))
    }
}

struct Domain<'a, 'c> {
    binder: &'a mut Binder<'c>,
    plan: Plan,
    /// The outer column that each of its columns holds.
    columns: Vec<usize>,
    level: usize,
    span: &'a Span,
}

impl Domain<'_, '_> {
    fn copy(&mut self) -> Result<Plan> {
        self.binder.spend(self.plan.size_and_depth(), self.span)?;
        Ok(self.plan.clone())
    }

    /// Makes the node's outer references read the domain's columns, which start at `first`.
    fn localize(&self, node: &mut Node, first: usize) {
        node.exprs_mut().into_iter().for_each(|expr| self.localize_expr(expr, first));
    }

    fn localize_expr(&self, expr: &mut Expr, first: usize) {
        let position = |column| first + self.columns.iter().position(|known| *known == column).unwrap_or_default();
        replace_outer(expr, self.level, position);
    }

    fn references(&self, first: usize) -> Vec<Expr> {
        self.plan.references().map(|column| column.shifted(first as isize)).collect()
    }

    fn same(&self, a: usize, b: usize) -> Result<Vec<Expr>> {
        self.references(a).into_iter().zip(self.references(b)).map(|(a, b)| not_distinct(a, b, self.span)).collect()
    }

    /// Moves the domain's columns, which start at `first`, to the end.
    fn last(&self, plan: Plan, first: usize) -> Plan {
        let (domain, width) = (first..first + self.columns.len(), plan.fields.len());
        plan.pick((0..first).chain(domain.end..width).chain(domain))
    }

    /// The plan once for each row of the domain, with the domain's columns after its own.
    fn push_into(&mut self, mut plan: Plan) -> Result<Plan> {
        if !is_correlated(&mut plan, self.level) {
            return plan.join(self.copy()?, self.binder.join_node(JoinKind::Inner, Vec::new(), self.span));
        }
        let Plan { mut node, mut inputs, fields, .. } = plan;
        let mut fields: Vec<Field> = fields.iter().map(Field::without_time).collect();
        let width = inputs.first().map_or(0, |input| input.fields.len());
        if let Node::Join(join) = node {
            return self.push_into_join(join, inputs.remove(0), inputs.remove(0));
        }
        self.localize(&mut node, width);
        let mut inputs = inputs.into_iter().map(|input| self.push_into(input)).collect::<Result<Vec<_>>>()?;
        let (domain, own) = (self.references(width), fields.len());
        // Where the domain's columns come out.
        let mut first = own;
        match &mut node {
            Node::Filter(condition) => return inputs.remove(0).filter(vec![condition.clone()]),
            Node::Project(columns) => columns.extend(domain),
            Node::Expand(copies) => copies.iter_mut().for_each(|copy| copy.extend(domain.clone())),
            Node::Union => inputs = inputs.into_iter().map(|input| input.extend([]).0).collect(),
            Node::Unnest { .. } => first = width,
            Node::Rank(Rank { partition, .. }) | Node::Over(Over { partition, .. }) => {
                partition.extend(width..width + domain.len());
                first = width;
            }
            Node::Sort(sort) => return Ok(self.limited(inputs.remove(0), sort.keys.clone(), sort.offset, sort.count)),
            Node::Limit { offset, count } => return Ok(self.limited(inputs.remove(0), Vec::new(), *offset, *count)),
            Node::Aggregate(aggregate) if aggregate.window.is_none() => {
                return self.push_into_aggregate(aggregate.clone(), inputs.remove(0), domain);
            }
            _ => {
                return Err(Error::unsupported("outer columns under this subquery's windows, patterns or changelog")
                    .at(self.span));
            }
        }
        fields.splice(first..first, self.plan.fields.iter().cloned());
        let plan = Plan::new(node, inputs, fields);
        Ok(if first == own { plan } else { self.last(plan, first) })
    }

    /// LIMIT for each row of the domain is a rank.
    fn limited(&self, input: Plan, keys: Vec<SortKey>, offset: u64, count: Option<u64>) -> Plan {
        let partition = (input.fields.len() - self.columns.len()..input.fields.len()).collect();
        let range = offset.saturating_add(1)..=count.map_or(u64::MAX, |count| offset.saturating_add(count));
        let rank = Rank {
            function: RankFunction::RowNumber,
            partition,
            keys,
            range,
            numbered: false,
            ttl: self.binder.ttl,
            span: self.span.clone(),
        };
        if offset == 0 && count.is_none() { input } else { input.then(Node::Rank(rank)) }
    }

    fn push_into_aggregate(&mut self, aggregate: Aggregate, input: Plan, domain: Vec<Expr>) -> Result<Plan> {
        let Aggregate { keys, calls, certain, ttl, span, .. } = aggregate;
        let (first, count) = (keys.len(), domain.len());
        let of_no_rows = calls.iter().map(result_of_no_rows).collect::<Result<Vec<_>>>()?;
        let grouped = grouping::aggregate(input, [keys, domain].concat(), calls, ttl, &span);
        if certain.is_empty() {
            return Ok(self.last(grouped, first));
        }
        // A grouping set without keys has a row even where it has no input, such as a count of zero.
        let mut wanted = self.copy()?;
        if first > 0 {
            let fields = grouped.fields[..first].to_vec();
            let literal = |(value, field): (Value, &Field)| Expr::literal(value, field.ty.clone());
            let rows = certain.into_iter().map(|row| row.into_iter().zip(&fields).map(literal).collect()).collect();
            let sets = Plan::new(Node::Values(rows), Vec::new(), fields);
            wanted = sets.join(wanted, self.binder.join_node(JoinKind::Inner, Vec::new(), &span))?;
        }
        let width = first + count;
        let pairs: Vec<[Expr; 2]> = wanted.references().map(|key| [key.clone(), key.shifted(width as isize)]).collect();
        let same = pairs.iter().cloned().map(|[a, b]| not_distinct(a, b, &span)).collect::<Result<_>>()?;
        let kind = if first > 0 { JoinKind::Full } else { JoinKind::Left };
        let joined = wanted.join(grouped, self.binder.join_node(kind, same, &span))?;
        let results = joined.references().skip(2 * width).zip(of_no_rows).map(|(result, empty)| match empty {
            Value::Null => Ok(result),
            empty => {
                let ty = result.ty.with_nullable(false);
                Expr::new(Op::Coalesce, vec![result, Expr::literal(empty, ty.clone())], ty)
            }
        });
        let keys = pairs.into_iter().map(|[a, b]| if first > 0 { either(a, b) } else { Ok(a) });
        let columns = keys.chain(results).map(|column| Ok((String::new(), column?))).collect::<Result<_>>()?;
        Ok(self.last(joined.project(columns), first))
    }

    fn push_into_join(&mut self, join: Join, mut left: Plan, mut right: Plan) -> Result<Plan> {
        let (width, count, kind) = (left.fields.len(), self.columns.len(), join.kind);
        // Joining the domain to a left side that does not use it would repeat that side for each of its rows.
        if kind == JoinKind::Inner && !is_correlated(&mut left, self.level) {
            let (end, level) = (width + right.fields.len(), self.level);
            let (mut above, conditions): (Vec<_>, _) =
                join.conditions.into_iter().partition(|it| uses_outer(it, level));
            above.iter_mut().for_each(|condition| self.localize_expr(condition, end));
            let joined = if is_correlated(&mut right, level) {
                left.join(self.push_into(right)?, Join { conditions, ..join })?
            } else {
                self.push_into(left.join(right, Join { conditions, ..join })?)?
            };
            return joined.filter(above);
        }
        let second = width + count + right.fields.len();
        let (both, mut node) = (kind.keeps_unmatched()[1] || is_correlated(&mut right, self.level), Node::Join(join));
        node.exprs_mut()
            .into_iter()
            .for_each(|condition| condition.renumber(&|column| if column < width { column } else { column + count }));
        self.localize(&mut node, width);
        let Node::Join(mut join) = node else { return Err(Error::internal("a join stays a join")) };
        if both {
            right = self.push_into(right)?;
            join.conditions.extend(self.same(width, second)?);
        }
        let joined = self.push_into(left)?.join(right, join)?;
        if !(both && kind.pairs()) {
            return Ok(self.last(joined, width));
        }
        // Either side's copy of the domain may be padding.
        let copies = self.references(width).into_iter().zip(self.references(second));
        let (extended, added) = joined.extend(copies.map(|(a, b)| either(a, b)).collect::<Result<Vec<_>>>()?);
        Ok(extended.pick((0..width).chain(width + count..second).chain(added)))
    }
}

fn either(a: Expr, b: Expr) -> Result<Expr> {
    let ty = a.ty.clone();
    Expr::new(Op::Coalesce, vec![a, b], ty)
}

fn result_of_no_rows(call: &AggregateCall) -> Result<Value> {
    let mut accumulator = call.accumulator(Retraction::Never);
    accumulator.grow(1);
    Ok(Value::at(&accumulator.results(&[0])?, 0))
}
