//! Binds FROM: tables, subqueries, joins and UNNEST.

use super::expr::ExprBinder;
use super::pending::is_pending;
use super::query::check_names;
use super::scope::{Scope, ScopeColumn};
use super::{Binder, join_order};
use crate::catalog::{duration, find_name};
use crate::data::{Layout, TypeKind};
use crate::error::{Error, Result, Span};
use crate::expr::{Expr, Op};
use crate::function::scalar;
use crate::plan::{Field, Join, JoinKind, Node, Plan, Ttl};
use crate::sql::ast::{self, Ident, JoinCondition, JoinType, ObjectName, RelationKind};

/// The relations that a STATE_TTL hint names, each with its time to live.
type HintedTtls = [(String, Ttl)];

/// The name by which a query knows a relation.
fn name_of(relation: &ast::Relation) -> Option<&Ident> {
    let own = if let RelationKind::Named(name, _) = &relation.kind { Some(&name.name) } else { None };
    relation.alias.as_ref().map(|alias| &alias.name).or(own)
}

fn names_in<'a>(relation: &'a ast::Relation, names: &mut Vec<&'a str>) {
    match &relation.kind {
        RelationKind::Join(join) => [&join.left, &join.right].into_iter().for_each(|side| names_in(side, names)),
        _ => names.extend(name_of(relation).map(|name| name.text.as_str())),
    }
}

/// The scope of a relation's columns, under its alias.
fn aliased(relation: &ast::Relation, mut columns: Vec<(String, Expr)>) -> Result<Scope> {
    let names = relation.alias.as_ref().map_or(&[][..], |alias| &alias.columns);
    check_names(names, columns.len())?;
    // As in Flink, an alias also names UNNEST's only column of values.
    if let (RelationKind::Unnest { ordinality, .. }, Some(alias)) = (&relation.kind, &relation.alias)
        && columns.len() == 1 + usize::from(*ordinality)
    {
        columns[0].0.clone_from(&alias.name.text);
    }
    columns.iter_mut().zip(names).for_each(|((name, _), new)| name.clone_from(&new.text));
    Ok(Scope::new(name_of(relation).map(|name| name.text.as_str()), columns))
}

/// Adds the element and its position.
pub fn unnest(input: Plan, list: Expr, outer: bool) -> Plan {
    let element = if list.ty.kind.is_integer() { TypeKind::BigInt.not_null() } else { list.ty.kind.element() };
    let added = [element, TypeKind::Int.not_null()].map(|ty| Field::new("", ty.with_nullable(ty.nullable || outer)));
    let fields = input.fields.iter().cloned().chain(added).collect();
    Plan::new(Node::Unnest { list, outer }, vec![input], fields)
}

impl Binder<'_> {
    pub(super) fn hinted_ttls(&self, select: &ast::Select) -> Result<Vec<(String, Ttl)>> {
        let mut names = Vec::new();
        select.from.iter().for_each(|from| names_in(from, &mut names));
        let ttls = select.state_ttl.iter().map(|(name, time)| {
            let unknown =
                || Error::invalid(format!("STATE_TTL names `{}`, which is not in FROM", name.text)).at(&name.span);
            let found = find_name(name, names.iter().map(|name| (*name, *name)))?;
            let found = found
                .ok_or_else(|| unknown().suggest(&name.text, &names).hint("a table that has an alias goes by it"))?;
            let time = duration(&time.text)
                .ok_or_else(|| Error::invalid("STATE_TTL takes durations, such as '1 h'").at(&time.span))?;
            Ok((found.to_owned(), Some(time.as_millis() as i64).filter(|ttl| *ttl > 0)))
        });
        ttls.collect()
    }

    pub(super) fn ttl_of(&self, relation: &ast::Relation, hinted: &HintedTtls) -> Ttl {
        let hint = name_of(relation).and_then(|name| hinted.iter().rfind(|(hinted, _)| *hinted == name.text));
        hint.map_or(self.ttl, |(_, ttl)| *ttl)
    }

    pub(super) fn join_node(&self, kind: JoinKind, conditions: Vec<Expr>, span: &Span) -> Join {
        Join { kind, conditions, ttl: [self.ttl; 2], span: span.clone() }
    }

    pub(super) fn from(&mut self, relation: &ast::Relation, ttls: &HintedTtls) -> Result<(Plan, Scope)> {
        let mut plan = match &relation.kind {
            RelationKind::Named(name, options) => self.named_relation(name, options)?,
            RelationKind::Subquery(query) => self.query(query)?,
            RelationKind::Window(call) => self.window_function(call)?,
            RelationKind::Changelog(call) => self.changelog_function(call)?,
            RelationKind::Match(call) => self.match_recognize(call)?,
            RelationKind::Unnest { collection, ordinality } => {
                let (plan, columns) = self.unnested(Plan::unit(), &Scope::default(), collection, *ordinality, false)?;
                plan.project(columns)
            }
            RelationKind::Join(join) => return self.join(join, ttls),
        };
        let scope = aliased(relation, plan.named_references())?;
        plan.fields.iter_mut().zip(&scope.columns).for_each(|(field, column)| field.name.clone_from(&column.name));
        Ok((plan, scope))
    }

    /// A WITH query, a view or a table.
    fn named_relation(&mut self, name: &ObjectName, options: &[(Ident, Ident)]) -> Result<Plan> {
        let queries = &self.named.queries;
        let names = || {
            queries
                .iter()
                .zip(0..)
                .filter(|_| name.qualifiers.is_empty())
                .map(|((name, _), index)| (name.as_str(), index))
        };
        let innermost = names().filter(|(known, _)| *known == name.name.text).last().map(|(_, index)| index);
        let Some(index) = innermost.map_or_else(|| find_name(&name.name, names()), |index: usize| Ok(Some(index)))?
        else {
            return self.stored(name, options);
        };
        if let Some((key, _)) = options.first() {
            return Err(Error::invalid("only a table takes an OPTIONS hint").at(&key.span));
        }
        self.spend(queries[index].1.size_and_depth(), &name.name.span)?;
        Ok(self.named.queries[index].1.clone())
    }

    /// The plan, and the columns that UNNEST adds: a ROW's fields, a map's key and value, or else the element.
    fn unnested(
        &mut self,
        input: Plan,
        scope: &Scope,
        collection: &ast::Expr,
        ordinality: bool,
        outer: bool,
    ) -> Result<(Plan, Vec<(String, Expr)>)> {
        let scope = Scope { outer: self.named.outer.clone(), ..scope.clone() };
        let (mut list, span) = (self.exprs(&scope, "UNNEST").bind(collection)?, &collection.span);
        let input = self.resolve(input, vec![&mut list])?;
        if list.ty.kind.layout() != Layout::List {
            return Err(
                Error::invalid(format!("UNNEST takes an array, a map or a multiset, not {}", list.ty.kind)).at(span)
            );
        }
        let (is_map, width) = (matches!(list.ty.kind, TypeKind::Map(..)), input.fields.len());
        let plan = unnest(input, scalar::elements_of(list, span)?, outer);
        let element = plan.reference(width);
        let field = |(index, field): (usize, &crate::data::Column)| {
            Ok((
                if is_map { field.name.to_uppercase() } else { field.name.clone() },
                scalar::field_of(element.clone(), index, span)?,
            ))
        };
        let mut columns = element.ty.kind.fields().iter().enumerate().map(field).collect::<Result<Vec<_>>>()?;
        if columns.is_empty() {
            columns.push(("EXPR$0".into(), element));
        }
        columns.extend(ordinality.then(|| ("ORDINALITY".into(), plan.reference(width + 1))));
        Ok((plan, columns))
    }

    fn join(&mut self, join: &ast::Join, ttls: &HintedTtls) -> Result<(Plan, Scope)> {
        let ast::Join { ty, right: relation, span, .. } = join;
        let (left, left_scope) = self.from(&join.left, ttls)?;
        self.spend((4, 0), span)?;
        if let Some(time) = &join.as_of {
            return self.as_of_join((left, left_scope), join, time);
        }
        let lateral = join.lateral || matches!(relation.kind, RelationKind::Unnest { .. });
        if lateral && matches!(ty, JoinType::Right | JoinType::Full) {
            return Err(Error::invalid("the right side of a RIGHT or FULL JOIN cannot depend on the left").at(span));
        }
        if let RelationKind::Unnest { collection, ordinality } = &relation.kind {
            let outer = *ty == JoinType::Left;
            let (plan, added) = self.unnested(left.clone(), &left_scope, collection, *ordinality, outer)?;
            let (scope, conditions) = self.join_scope(left_scope.clone(), aliased(relation, added)?, join)?;
            // To pad a row whose elements all fail a condition takes a join.
            if !outer || conditions.iter().all(|condition| *condition == Expr::boolean(true)) {
                return Ok((self.filtered(plan, Expr::connect(Op::And, conditions)?)?, scope));
            }
        }

        let (mut right, mut right_scope, mut conditions);
        if lateral {
            let outer = Scope { outer: self.named.outer.clone(), ..left_scope.clone() };
            let level;
            ((right, right_scope), level) = self.correlated(outer, |this| this.from(relation, &[]))?;
            (right, conditions) = self.decorrelate(&left, right, level, span)?;
        } else {
            ((right, right_scope), conditions) = (self.from(relation, ttls)?, Vec::new());
        }
        let kind = match ty {
            JoinType::Inner => JoinKind::Inner,
            JoinType::Left => JoinKind::Left,
            JoinType::Right => JoinKind::Right,
            JoinType::Full => JoinKind::Full,
        };
        // A side that may be padded is padded after its columns are computed.
        let (mut left, mut left_scope, [pads_right, pads_left]) = (left, left_scope, kind.keeps_unmatched());
        if pads_left {
            left = padded(left, &mut left_scope);
        }
        if pads_right {
            right = padded(right, &mut right_scope);
        }
        let width = left.fields.len();
        right_scope.columns.iter_mut().for_each(|column| column.expr.renumber(&|index| index + width));
        let (scope, own) = self.join_scope(left_scope, right_scope, join)?;
        let (with_subqueries, plain): (Vec<Expr>, Vec<Expr>) =
            own.into_iter().flat_map(join_order::conjuncts).partition(is_pending);
        conditions.extend(plain);
        let mut node = Join {
            ttl: [&join.left, relation].map(|side| self.ttl_of(side, ttls)),
            ..self.join_node(kind, conditions, span)
        };
        let plan = if with_subqueries.is_empty() {
            left.join(right, node)?
        } else if kind == JoinKind::Inner {
            self.filtered(left.join(right, node)?, Expr::connect(Op::And, with_subqueries)?)?
        } else {
            node.conditions.extend(with_subqueries);
            self.join_with_subqueries(left, right, node)?
        };
        Ok((plan, scope))
    }

    /// The columns of a join, and its conditions.
    pub(super) fn join_scope(&mut self, left: Scope, right: Scope, join: &ast::Join) -> Result<(Scope, Vec<Expr>)> {
        let mut tables = right.columns.iter().filter_map(|column| column.table.as_ref());
        if let Some(name) = tables.find(|name| left.columns.iter().any(|column| column.table.as_ref() == Some(name))) {
            return Err(Error::invalid(format!("FROM has two tables called `{name}`"))
                .at(&join.span)
                .hint("give one of them an alias"));
        }
        let shared: Vec<Ident> = match &join.condition {
            JoinCondition::Using(names) => names.clone(),
            JoinCondition::Natural => {
                let common = left
                    .columns_of(None)
                    .filter(|column| right.columns_of(None).any(|other| other.name == column.name));
                common.map(|column| Ident { text: column.name.clone(), span: join.span.clone() }).collect()
            }
            JoinCondition::On(_) | JoinCondition::None => Vec::new(),
        };
        let (mut sides, mut merged, mut conditions) = ([left, right], Vec::new(), Vec::new());
        for name in &shared {
            let [a, b] = sides.each_mut().map(|side| {
                let found = side.column(None, name)?.ok_or_else(|| side.missing(std::slice::from_ref(name)))?.clone();
                side.columns
                    .iter_mut()
                    .filter(|column| column.name == found.name)
                    .for_each(|column| column.merged = true);
                Ok::<_, Error>(found)
            });
            let (a, b, binder) = (a?, b?, ExprBinder::new(&sides[0], self.context(), "USING"));
            conditions.push(binder.equal(&a.expr, &b.expr, &name.span)?);
            let (both, ty) = binder.unify(vec![a.expr, b.expr], &name.span)?;
            merged.push(ScopeColumn { table: None, expr: Expr::new(Op::Coalesce, both, ty)?, ..a });
        }
        let columns = merged.into_iter().chain(sides.into_iter().flat_map(|side| side.columns)).collect();
        let scope = Scope { columns, outer: self.named.outer.clone() };
        if let JoinCondition::On(condition) = &join.condition {
            conditions.push(self.exprs(&scope, "ON").condition(condition)?);
        }
        Ok((scope, conditions))
    }
}

/// Makes each column of the scope a nullable column of the plan.
fn padded(plan: Plan, scope: &mut Scope) -> Plan {
    let (plan, columns) = plan.with_columns(scope.columns.iter().map(|column| column.expr.clone()).collect());
    for (ScopeColumn { expr, .. }, column) in scope.columns.iter_mut().zip(columns) {
        *expr = Expr::column(column, expr.ty.with_nullable(true));
    }
    plan
}
