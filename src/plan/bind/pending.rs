//! Subqueries and OVER in expressions. Each is first a placeholder, and becomes a column once the plan below it is
//! known: a subquery by a join, and an OVER by an operator.

use std::collections::{BTreeMap, BTreeSet};

use super::decorrelate::outer_columns;
use super::expr::ExprBinder;
use super::over::Arrangement;
use super::{Binder, grouping, join_order};
use crate::data::{Layout, TypeKind, Zone};
use crate::error::{Error, Result, Span, counted};
use crate::expr::{Expr, Op};
use crate::function::aggregate::AggregateCall;
use crate::function::scalar;
use crate::plan::over::OverCall;
use crate::plan::timed::windows_among;
use crate::plan::{Join, JoinKind, Node, Plan, Rank};
use crate::sql::ast::{self, SubqueryUse};

#[derive(Clone)]
pub enum Pending {
    Scalar(Subquery),
    /// With no probes, EXISTS. Otherwise, whether the operator holds between them and the columns of any row.
    Test {
        subquery: Subquery,
        probes: Vec<Expr>,
        operator: &'static str,
    },
    /// The rank has no columns yet.
    Rank(Arrangement, Rank),
    Over(Arrangement, OverCall, Span),
}

impl Pending {
    /// An OVER that is written twice, as in the list and in QUALIFY, is computed once.
    fn is_same_over(&self, other: &Pending) -> bool {
        match (self, other) {
            (Pending::Rank(of_a, a), Pending::Rank(of_b, b)) => a.function == b.function && of_a == of_b,
            (Pending::Over(of_a, a, _), Pending::Over(of_b, b, _)) => a == b && of_a == of_b,
            _ => false,
        }
    }
}

#[derive(Clone)]
pub struct Subquery {
    plan: Plan,
    /// What its references to the query around it are marked with.
    level: usize,
    span: Span,
}

/// Which pairs of rows to search for a comparison that a NULL leaves unknown. Rows of several columns are searched
/// in two parts, so that those without a NULL are never compared with one another.
#[derive(Clone, Copy)]
enum Nulls {
    Anywhere,
    InSubquery,
    OnOneSide,
}

/// `a IS NOT DISTINCT FROM b`, for two of one type.
pub fn not_distinct(a: Expr, b: Expr, span: &Span) -> Result<Expr> {
    scalar::call("NOT", vec![scalar::call("IS DISTINCT FROM", vec![a, b], Zone::UTC, span)?], Zone::UTC, span)
}

/// Whether an expression has a placeholder in it.
pub fn is_pending(expr: &Expr) -> bool {
    expr.any(&|op| matches!(op, Op::Pending(_)))
}

fn placeholders(expr: &Expr, found: &mut BTreeSet<usize>) {
    if let Op::Pending(id) = expr.op {
        found.insert(id);
    }
    expr.args.iter().for_each(|arg| placeholders(arg, found));
}

impl ExprBinder<'_, '_, '_> {
    pub(super) fn defer(&mut self, pending: Pending, ty: crate::data::SqlType) -> Result<Expr> {
        let binder = self.query.as_mut().ok_or_else(|| Error::internal("nowhere to put a subquery"))?;
        let id = binder.pending.iter().position(|known| known.is_same_over(&pending)).unwrap_or_else(|| {
            binder.pending.push(pending);
            binder.pending.len() - 1
        });
        Ok(Expr::leaf(Op::Pending(id), ty))
    }

    pub(super) fn subquery(&mut self, query: &ast::Query, usage: &SubqueryUse, span: &Span) -> Result<Expr> {
        let outer = self.grouping.as_ref().map_or_else(|| self.scope.clone(), |grouping| grouping.scope(self.scope));
        let binder = self
            .query
            .as_mut()
            .ok_or_else(|| Error::invalid(format!("a subquery cannot be used in {}", self.clause)))?;
        let (mut plan, level) = binder.correlated(outer, |binder| binder.query(query))?;
        if let Some(grouping) = &self.grouping {
            grouping.check_used(&outer_columns(&mut plan, level), self.scope)?;
        }
        let (types, subquery): (Vec<_>, _) =
            (plan.references().map(|column| column.ty).collect(), Subquery { plan, level, span: span.clone() });
        let wrong_width = |wanted| {
            Error::invalid(format!("the subquery has {}, and must have {wanted}", counted(types.len(), "column")))
        };
        match usage {
            SubqueryUse::Scalar if types.len() > 1 => Err(wrong_width(1)),
            SubqueryUse::Scalar => self.defer(Pending::Scalar(subquery), types[0].with_nullable(true)),
            SubqueryUse::Exists => {
                self.defer(Pending::Test { subquery, probes: Vec::new(), operator: "" }, TypeKind::Boolean.not_null())
            }
            SubqueryUse::Any { input, operator } => {
                let input = self.bind(input)?;
                let probes = match input.ty.kind.fields().len() {
                    width @ 2.. if *operator == "=" && types.len() > 1 => {
                        (0..width).map(|field| scalar::field_of(input.clone(), field, span)).collect()
                    }
                    _ => Ok(vec![input]),
                }?;
                if probes.len() != types.len() {
                    return Err(wrong_width(probes.len()));
                }
                let nullable = probes.iter().map(|probe| &probe.ty).chain(&types).any(|ty| ty.nullable);
                self.defer(Pending::Test { subquery, probes, operator }, TypeKind::Boolean.nullable_if(nullable))
            }
        }
    }
}

/// Whether a plan has at most one row for each row of the query around it.
fn has_one_row(plan: &Plan) -> bool {
    match &plan.node {
        Node::Project(_) | Node::Filter(_) => has_one_row(&plan.inputs[0]),
        Node::Aggregate(aggregate) => aggregate.keys.is_empty() && aggregate.window.is_none(),
        Node::Values(rows) => rows.len() <= 1,
        Node::Limit { count, .. } | Node::Sort(crate::plan::Sort { count, .. }) => {
            count.is_some_and(|count| count <= 1)
        }
        _ => false,
    }
}

impl Binder<'_> {
    /// Adds a column to the plan for each placeholder in the expressions, and makes them refer to it.
    pub(super) fn resolve(&mut self, mut plan: Plan, exprs: Vec<&mut Expr>) -> Result<Plan> {
        let mut ids = BTreeSet::new();
        exprs.iter().for_each(|expr| placeholders(expr, &mut ids));
        // Subqueries look up outer values in the plan as it is now, which keeps their cost from multiplying.
        let (base, mut columns) = ((!ids.is_empty()).then(|| plan.clone()), BTreeMap::new());
        // Calls that need a time attribute go first, since the others lose it. Ranks go last, where a filter reaches.
        let mut ids = Vec::from_iter(ids);
        ids.sort_by_key(|id| {
            if let Pending::Over(arrangement, ..) = &self.pending[*id] {
                u8::from(!arrangement.is_by_time(&plan))
            } else {
                2
            }
        });
        while let Some((first, base)) = ids.first().zip(base.as_ref()) {
            let mut together = vec![*first];
            plan = match self.pending[*first].clone() {
                Pending::Over(arrangement, _, span) => {
                    let call = |id: &usize| match &self.pending[*id] {
                        Pending::Over(other, call, _) if *other == arrangement => Some((*id, call.clone())),
                        _ => None,
                    };
                    let calls;
                    (together, calls) = ids.iter().filter_map(call).unzip();
                    self.attach_over(plan, arrangement, calls, span)?
                }
                pending => self.attach(plan, base, pending)?,
            };
            ids.retain(|id| !together.contains(id));
            columns.extend(together.into_iter().rev().zip((0..plan.fields.len()).rev()));
        }
        for expr in exprs {
            expr.change_leaves(&mut |op| {
                if let Op::Pending(id) = *op {
                    *op = Op::Column(columns[&id]);
                }
            });
        }
        Ok(plan)
    }

    /// An outer join with subqueries in its conditions. Each becomes a column of the side whose columns it uses.
    pub(super) fn join_with_subqueries(&mut self, left: Plan, right: Plan, mut join: Join) -> Result<Plan> {
        let (width, both) = (left.fields.len(), left.fields.len() + right.fields.len());
        let (mut ids, mut sides) = (BTreeSet::new(), [BTreeMap::new(), BTreeMap::new()]);
        join.conditions.iter().for_each(|condition| placeholders(condition, &mut ids));
        for id in ids {
            let used = self.columns_used(id);
            let is_right = used.iter().any(|column| *column >= width);
            if is_right && used.iter().any(|column| *column < width) {
                let error = Error::unsupported("a subquery on both sides' columns in the ON of an outer join");
                return Err(error.at(&join.span).hint("write LEFT JOIN LATERAL, with the condition in its WHERE"));
            }
            sides[usize::from(is_right)].insert(id, Expr::leaf(Op::Pending(id), TypeKind::Null.nullable()));
        }
        // The subqueries know the right side's columns by their positions in the join.
        let blanks = left.fields.iter().map(|field| (String::new(), Expr::null(field.ty.kind.clone())));
        let columns = blanks.chain(right.named_references()).collect();
        let right = self.resolve(right.project(columns), sides[1].values_mut().collect())?;
        let left = self.resolve(left, sides[0].values_mut().collect())?;
        let (added, end) = (left.fields.len() - width, right.fields.len());
        sides[1].values_mut().for_each(|value| value.renumber(&|column| column + added));
        for condition in &mut join.conditions {
            condition.change_leaves(&mut |op| match *op {
                Op::Column(column) if column >= width => *op = Op::Column(column + added),
                Op::Pending(id) => *op = sides[0].get(&id).unwrap_or_else(|| &sides[1][&id]).op.clone(),
                _ => {}
            });
        }
        Ok(left.join(right.pick(width..end), join)?.pick((0..width).chain(width + added..both + added)))
    }

    /// The columns of the query around it that a placeholder's value depends on.
    fn columns_used(&self, id: usize) -> Vec<usize> {
        let (mut used, exprs) = match self.pending[id].clone() {
            Pending::Scalar(mut subquery) => (outer_columns(&mut subquery.plan, subquery.level), Vec::new()),
            Pending::Test { mut subquery, probes, .. } => (outer_columns(&mut subquery.plan, subquery.level), probes),
            Pending::Rank(..) | Pending::Over(..) => (Vec::new(), Vec::new()),
        };
        let mut inner = BTreeSet::new();
        for expr in &exprs {
            expr.for_each_column(&mut |column| used.push(column));
            placeholders(expr, &mut inner);
        }
        used.extend(inner.into_iter().flat_map(|id| self.columns_used(id)));
        used
    }

    /// The rows for which a condition is true. A subquery that must hold becomes a semi join, which needs no column.
    pub(super) fn filtered(&mut self, plan: Plan, condition: Expr) -> Result<Plan> {
        let (with_subqueries, plain): (Vec<Expr>, Vec<Expr>) =
            join_order::conjuncts(condition).into_iter().partition(is_pending);
        let (width, mut plan) = (plan.fields.len(), join_order::reorder(plan.filter(plain)?)?);
        let base = (!with_subqueries.is_empty()).then(|| plan.clone());
        let mut others = Vec::new();
        for (condition, base) in with_subqueries.into_iter().zip(base.iter().cycle()) {
            // NOT IN over a NULL is unknown, so only a test that is never NULL can be turned round.
            let negated = condition.is_call_of("NOT") && !condition.ty.nullable;
            let test = if negated { &condition.args[0] } else { &condition };
            match if let Op::Pending(id) = test.op { Some(self.pending[id].clone()) } else { None } {
                Some(Pending::Test { subquery, mut probes, operator }) => {
                    plan = self.resolve(plan, probes.iter_mut().collect())?;
                    let kind = if negated { JoinKind::Anti } else { JoinKind::Semi };
                    plan = self.matched(plan, base, subquery, kind, |this, columns, span| {
                        this.comparisons(&probes, operator, columns, span)
                    })?;
                }
                _ => others.push(condition),
            }
        }
        let plan = self.resolve(plan, others.iter_mut().collect())?.filter(others)?;
        Ok(if plan.fields.len() > width { plan.pick(0..width) } else { plan })
    }

    fn comparisons(&self, probes: &[Expr], operator: &str, columns: &[Expr], span: &Span) -> Result<Vec<Expr>> {
        probes
            .iter()
            .zip(columns)
            .map(|(probe, column)| scalar::call(operator, vec![probe.clone(), column.clone()], self.zone, span))
            .collect()
    }

    /// The value is the last column of the result.
    fn attach(&mut self, plan: Plan, base: &Plan, pending: Pending) -> Result<Plan> {
        match pending {
            Pending::Rank(arrangement, rank) => self.attach_rank(plan, arrangement, rank),
            Pending::Over(arrangement, call, span) => self.attach_over(plan, arrangement, vec![call], span),
            Pending::Scalar(Subquery { plan: mut inner, level, span }) => {
                if !has_one_row(&inner) {
                    let only = AggregateCall::new("SINGLE_VALUE", vec![inner.reference(0)], true, self.zone, &span)?;
                    inner = grouping::aggregate(inner, Vec::new(), vec![only], self.ttl, &span);
                }
                let (width, (inner, conditions)) = (plan.fields.len(), self.decorrelate(base, inner, level, &span)?);
                let conditions = conditions.into_iter().map(|condition| moved(condition, base, &plan)).collect();
                Ok(plan.join(inner, self.join_node(JoinKind::Left, conditions, &span))?.pick(0..=width))
            }
            Pending::Test { subquery, mut probes, operator } => {
                let plan = self.resolve(plan, probes.iter_mut().collect())?;
                let may_be_null =
                    probes.iter().cloned().zip(subquery.plan.references()).any(|(a, b)| a.ty.nullable || b.ty.nullable);
                let compare =
                    |this: &Self, columns: &[Expr], span: &Span| this.comparisons(&probes, operator, columns, span);
                let mut plan = self.matched(plan, base, subquery.clone(), JoinKind::Mark, compare)?;
                if !may_be_null {
                    return Ok(plan);
                }
                // Without a match, the answer is unknown if a NULL stood in the way of one.
                let matches = plan.fields.len() - 1;
                let searches: &[_] =
                    if probes.len() > 1 { &[Nulls::InSubquery, Nulls::OnOneSide] } else { &[Nulls::Anywhere] };
                for nulls in searches {
                    self.spend(subquery.plan.size_and_depth(), &subquery.span)?;
                    plan = self.matched(plan, base, subquery.clone(), JoinKind::Mark, |this, columns, span| {
                        this.undecided(&probes, columns, *nulls, span)
                    })?;
                }
                let undecided = Expr::connect(Op::Or, plan.references().skip(matches + 1).collect())?;
                let (matches, unknown) = (plan.reference(matches), Expr::null(TypeKind::Boolean));
                let branches = vec![matches, Expr::boolean(true), undecided, unknown, Expr::boolean(false)];
                Ok(plan.extend([Expr::new(Op::Case, branches, TypeKind::Boolean.nullable())?]).0)
            }
        }
    }

    /// The conditions on which only NULLs keep the probes from matching a row of the subquery.
    fn undecided(&self, probes: &[Expr], columns: &[Expr], nulls: Nulls, span: &Span) -> Result<Vec<Expr>> {
        let call = |name, args| scalar::call(name, args, self.zone, span);
        let has_null = |exprs: &[Expr]| {
            Expr::connect(Op::Or, exprs.iter().map(|expr| call("IS NULL", vec![expr.clone()])).collect::<Result<_>>()?)
        };
        let narrowing = match nulls {
            Nulls::Anywhere => return Ok(vec![has_null(&[probes, columns].concat())?]),
            Nulls::InSubquery => has_null(columns)?,
            Nulls::OnOneSide => call("=", vec![has_null(probes)?, call("NOT", vec![has_null(columns)?])?])?,
        };
        let fields = probes.iter().zip(columns).map(|(probe, column)| {
            let pair = vec![probe.clone(), column.clone()];
            Expr::connect(Op::Or, vec![has_null(&pair)?, call("=", pair)?])
        });
        std::iter::once(Ok(narrowing)).chain(fields).collect()
    }

    /// Joins with a subquery only to learn which rows have a match. `conditions` is given the subquery's columns.
    fn matched(
        &mut self,
        plan: Plan,
        base: &Plan,
        Subquery { plan: inner, level, span }: Subquery,
        kind: JoinKind,
        conditions: impl Fn(&Self, &[Expr], &Span) -> Result<Vec<Expr>>,
    ) -> Result<Plan> {
        let width = plan.fields.len();
        let (inner, columns, correlation) = self.flatten(base, inner, level, &span)?;
        let columns: Vec<Expr> = columns.into_iter().map(|column| moved(column, base, &plan)).collect();
        let mut all: Vec<Expr> = correlation.into_iter().map(|condition| moved(condition, base, &plan)).collect();
        all.extend(conditions(self, &columns, &span)?);
        // The join needs each distinct set of values that the conditions take from the subquery only once.
        let mut keys = Vec::new();
        all.iter_mut().for_each(|condition| extract_right(condition, width, &mut keys));
        let reduced = self.reduce(inner, keys, &all, width, &span)?;
        plan.join(reduced, self.join_node(kind, all, &span))
    }

    /// The distinct values of `keys`. If the only condition is an inequality, one extreme value decides for all.
    fn reduce(&self, inner: Plan, keys: Vec<Expr>, conditions: &[Expr], width: usize, span: &Span) -> Result<Plan> {
        // A window join needs its columns as they are, and holds them only until the window closes.
        if windows_among(&inner.fields, keys.iter().filter_map(Expr::as_column)).is_some() {
            return Ok(inner.project(keys.into_iter().map(|key| (String::new(), key)).collect()));
        }
        if let ([key], [Expr { op: Op::Call(callee), args, .. }]) = (&keys[..], conditions)
            && let ("<" | "<=" | ">" | ">=", [a, b]) = (callee.name.as_str(), &args[..])
            && let Some(is_first) = [a, b].iter().position(|side| side.as_column() == Some(width)).map(|side| side == 0)
            && (if is_first { b } else { a }).reads_only(0..width)
            && key.ty.kind.layout() != Layout::Float
        {
            let name = if callee.name.starts_with('>') == is_first { "MAX" } else { "MIN" };
            let extreme = AggregateCall::new(name, vec![key.clone()], true, self.zone, span)?;
            return Ok(grouping::aggregate(inner, Vec::new(), vec![extreme], self.ttl, span));
        }
        Ok(grouping::aggregate(inner, keys, Vec::new(), self.ttl, span))
    }
}

/// A condition over `base` and a right side, for a left side that has since gained columns.
fn moved(mut condition: Expr, base: &Plan, left: &Plan) -> Expr {
    let (before, after) = (base.fields.len(), left.fields.len());
    condition.renumber(&|column| if column < before { column } else { column - before + after });
    condition
}

/// Replaces each largest part that reads only the right side by a column, and collects those parts.
fn extract_right(expr: &mut Expr, width: usize, parts: &mut Vec<Expr>) {
    if expr.reads_only(0..width) {
        return;
    }
    if !expr.reads_only(width..usize::MAX) || expr.any(&|op| matches!(op, Op::Outer { .. })) {
        return expr.args.iter_mut().for_each(|arg| extract_right(arg, width, parts));
    }
    let index = expr.clone().shifted(-(width as isize)).place_in(parts);
    *expr = Expr::column(width + index, expr.ty.clone());
}
