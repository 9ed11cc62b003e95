//! Binds one SELECT: FROM, WHERE, GROUP BY, HAVING, the list, DISTINCT, and the keys of ORDER BY.

use hashbrown::HashSet;

use super::expr::{Aliases, ExprBinder, has_aggregate};
use super::grouping::{self, Grouping};
use super::pending::Pending;
use super::scope::{self, Scope, ScopeColumn};
use super::window::GroupWindow;
use super::{Binder, Columns};
use crate::catalog::find_name;
use crate::data::{Column, Value};
use crate::error::{Error, Result, Span, counted};
use crate::expr::Expr;
use crate::plan::{Plan, SortKey};
use crate::sql::MAX_COLUMNS;
use crate::sql::ast::{self, ExprKind, GroupBy, Ident, SelectItem};

/// One column of the SELECT list, with stars written out.
struct Item<'a> {
    name: String,
    source: ItemSource<'a>,
}

enum ItemSource<'a> {
    Written(&'a ast::Expr),
    /// A column that a star stands for, and the names of the fields that lead from it to the item.
    Star(&'a ScopeColumn, Vec<Ident>, &'a Span),
}

impl Item<'_> {
    fn bind(&self, binder: &mut ExprBinder) -> Result<Expr> {
        match &self.source {
            ItemSource::Written(expr) => binder.bind(expr),
            ItemSource::Star(column, fields, span) => binder.part_of(column, fields).map_err(|error| error.at(span)),
        }
    }

    /// Whether GROUP BY ALL groups by it.
    fn is_key(&self) -> bool {
        fn has_over(expr: &ast::Expr) -> bool {
            matches!(expr.kind, ExprKind::Over(..)) || expr.children().into_iter().any(has_over)
        }
        !matches!(self.source, ItemSource::Written(expr) if has_aggregate(expr) || has_over(expr))
    }

    fn has_aggregate(&self) -> bool {
        matches!(self.source, ItemSource::Written(expr) if has_aggregate(expr))
    }
}

impl Binder<'_> {
    /// The plan may have columns after those of the list, for keys of `order_by`. The count says how many are listed.
    pub(super) fn select(
        &mut self,
        select: &ast::Select,
        order_by: &[ast::OrderKey],
    ) -> Result<(Plan, usize, Vec<SortKey>)> {
        let ttls = self.hinted_ttls(select)?;
        let (mut plan, mut scope) = match &select.from {
            Some(from) => self.from(from, &ttls)?,
            None => (Plan::unit(), Scope::default()),
        };
        scope.outer = self.named.outer.clone();
        let filter = select.filter.as_ref().map(|filter| self.exprs(&scope, "WHERE").condition(filter)).transpose()?;
        plan = self.filtered(plan, filter.unwrap_or_else(|| Expr::boolean(true)))?;
        let items = items(select, &scope)?;
        let mut above = order_by.iter().map(|key| &key.expr).chain(&select.qualify);
        let mut grouping = None;
        if items.iter().any(Item::has_aggregate)
            || above.any(has_aggregate)
            || select.group_by.is_some()
            || select.having.is_some()
        {
            let (grouped, keys) = self.group_by(plan, select.group_by.as_ref(), &items, &scope)?;
            (plan, grouping) = (grouped, Some(keys));
        }

        let mut binder = ExprBinder { grouping: grouping.as_mut(), takes_over: true, ..self.exprs(&scope, "SELECT") };
        let listed =
            items.iter().map(|item| Ok((item.name.clone(), item.bind(&mut binder)?))).collect::<Result<Vec<_>>>()?;
        binder.aliases = Aliases::After(&listed);
        let qualify = select.qualify.as_ref().map(|qualify| binder.condition(qualify)).transpose()?;
        (binder.clause, binder.takes_over) = ("HAVING", false);
        let having = select.having.as_ref().map(|having| binder.condition(having)).transpose()?;
        let (mut columns, keys) = sort_keys(ExprBinder { takes_over: true, ..binder }, &listed, order_by)?;
        if select.distinct && columns.len() > listed.len() {
            let hidden = keys.iter().position(|key| key.column >= listed.len()).unwrap_or(0);
            let error = Error::invalid("with DISTINCT, ORDER BY can use only the selected columns");
            return Err(error.at(&order_by[hidden].expr.span));
        }

        let ttl = select.from.as_ref().map_or(self.ttl, |from| self.ttl_of(from, &ttls));
        // Equal ranks of different SELECTs share a placeholder, so each SELECT sets this just before it resolves them.
        for pending in &mut self.pending {
            if let Pending::Rank(_, rank) = pending {
                rank.ttl = ttl;
            }
        }
        if let Some(mut grouping) = grouping {
            plan = self.resolve(plan, grouping.inputs_mut())?;
            plan = grouping.into_plan(plan, ttl, &select.span);
        }
        if let Some(having) = having {
            plan = self.filtered(plan, having)?;
        }
        let mut qualify: Vec<Expr> = qualify.into_iter().collect();
        plan = self.resolve(plan, qualify.iter_mut().chain(columns.iter_mut().map(|(_, expr)| expr)).collect())?;
        plan = plan.filter(qualify)?.project(columns);
        Ok((if select.distinct { grouping::distinct(plan, ttl, &select.span) } else { plan }, listed.len(), keys))
    }

    fn group_by(
        &mut self,
        mut plan: Plan,
        group_by: Option<&GroupBy>,
        items: &[Item],
        scope: &Scope,
    ) -> Result<(Plan, Grouping)> {
        let (written, sets) = match group_by {
            None => return Ok((plan, Grouping::new(&[Vec::new()]))),
            Some(GroupBy::Sets { keys, sets }) => (keys, sets),
            Some(GroupBy::All) => {
                let keys =
                    items.iter().filter(|item| item.is_key()).map(|item| item.bind(&mut self.exprs(scope, "GROUP BY")));
                let keys = keys.collect::<Result<Vec<_>>>()?;
                return Ok((plan, Grouping::new(&[keys.iter().filter(|key| key.constant().is_none()).collect()])));
            }
        };
        let window_call = written.iter().enumerate().find_map(|(index, key)| Some((index, GroupWindow::call_in(key)?)));
        // A group window stands for three keys, once the others are known.
        let mut keys: Vec<Vec<Expr>> = Vec::new();
        for key in written {
            if window_call.is_some_and(|(index, _)| index == keys.len()) {
                keys.push(Vec::new());
                continue;
            }
            let item = match &key.kind {
                ExprKind::Name(parts) if parts.len() == 1 && scope.find(parts)?.is_none() => {
                    find_name(&parts[0], items.iter().map(|item| (item.name.as_str(), item)))?
                }
                _ => ordinal(key, items.len())?.map(|index| &items[index]),
            };
            let mut binder = self.exprs(scope, "GROUP BY");
            keys.push(vec![if let Some(item) = item { item.bind(&mut binder)? } else { binder.bind(key)? }]);
        }
        let mut group_window = None;
        if let Some((index, call)) = window_call {
            let common = (0..keys.len()).filter(|key| sets.iter().all(|set| set.contains(key)));
            let (windowed, window) =
                self.group_window(plan, scope, call, &common.flat_map(|key| &keys[key]).collect::<Vec<_>>())?;
            (plan, keys[index], group_window) = (windowed, window.columns.clone(), Some(window));
        }
        let sets: Vec<Vec<&Expr>> = sets.iter().map(|set| set.iter().flat_map(|key| &keys[*key]).collect()).collect();
        let mut grouping = Grouping::new(&sets);
        grouping.group_window = group_window;
        Ok((plan, grouping))
    }
}

/// The column of the list that a whole number stands for.
fn ordinal(expr: &ast::Expr, columns: usize) -> Result<Option<usize>> {
    match &expr.kind {
        ExprKind::Literal(Value::Int(number), ty) if ty.kind.is_integer() => match usize::try_from(*number) {
            Ok(number) if (1..=columns).contains(&number) => Ok(Some(number - 1)),
            _ => Err(Error::invalid(format!(
                "there is no column {number}: the query has {}",
                counted(columns, "column")
            ))
            .at(&expr.span)),
        },
        _ => Ok(None),
    }
}

/// The listed columns, with any more that ORDER BY needs, and its keys among them.
pub(super) fn sort_keys<'a>(
    mut binder: ExprBinder<'a, '_, '_>,
    listed: &'a [(String, Expr)],
    order_by: &[ast::OrderKey],
) -> Result<(Columns, Vec<SortKey>)> {
    (binder.aliases, binder.clause) = (Aliases::Before(listed), "ORDER BY");
    let (mut columns, mut keys) = (listed.to_vec(), Vec::new());
    for ast::OrderKey { expr, descending, nulls_first } in order_by {
        let column = match ordinal(expr, listed.len())? {
            Some(column) => column,
            None => {
                let bound = binder.bind(expr)?;
                columns.iter().position(|(_, known)| *known == bound).unwrap_or_else(|| {
                    columns.push((String::new(), bound));
                    columns.len() - 1
                })
            }
        };
        keys.push(SortKey { column, descending: *descending, nulls_first: *nulls_first });
    }
    Ok((columns, keys))
}

fn items<'a>(select: &'a ast::Select, scope: &'a Scope) -> Result<Vec<Item<'a>>> {
    let mut items = Vec::new();
    for item in &select.items {
        match item {
            SelectItem::Expr { expr, alias } => {
                let name = alias.as_ref().map(|alias| alias.text.clone()).or_else(|| default_name(expr, scope));
                items.push(Item {
                    name: name.unwrap_or_else(|| format!("EXPR${}", items.len())),
                    source: ItemSource::Written(expr),
                });
            }
            SelectItem::Star { qualifier, except, span } => {
                let mut expanded = star(scope, qualifier, span).map_err(|error| error.at(span))?;
                for name in except {
                    let names = || expanded.iter().map(|item| item.name.as_str());
                    let unwanted =
                        find_name(name, names().zip(0..))?.ok_or_else(|| scope.missing(std::slice::from_ref(name)))?;
                    expanded.remove(unwanted);
                }
                if expanded.is_empty() {
                    return Err(Error::invalid("* stands for no column here").at(span));
                }
                items.append(&mut expanded);
            }
        }
        if items.len() > MAX_COLUMNS {
            return Err(Error::invalid(format!("the query has more than {MAX_COLUMNS} columns")).at(&select.span));
        }
    }
    // As in Flink, a name that is taken gets the first number that frees it.
    let (mut taken, mut tried) = (HashSet::new(), hashbrown::HashMap::<String, usize>::new());
    for item in &mut items {
        let base = item.name.clone();
        while !taken.insert(item.name.clone()) {
            let number = tried.entry_ref(&base).or_default();
            item.name = format!("{base}{number}");
            *number += 1;
        }
    }
    Ok(items)
}

/// Every column, those of one table, or the fields of a ROW.
fn star<'a>(scope: &'a Scope, qualifier: &[Ident], span: &'a Span) -> Result<Vec<Item<'a>>> {
    let table = qualifier.last().map(|table| scope.table(table)).transpose()?.flatten();
    if qualifier.is_empty() || table.is_some() {
        let columns = scope.columns_of(table);
        return Ok(columns
            .map(|column| Item { name: column.name.clone(), source: ItemSource::Star(column, Vec::new(), span) })
            .collect());
    }
    let (column, path) = scope.find(qualifier)?.ok_or_else(|| scope.missing(&[qualifier, &qualifier[..1]].concat()))?;
    let row = path.iter().try_fold(column.expr.clone(), scope::field)?;
    let item = |field: &Column| {
        let path = path.iter().cloned().chain([Ident { text: field.name.clone(), span: span.clone() }]).collect();
        Item { name: field.name.clone(), source: ItemSource::Star(column, path, span) }
    };
    Ok(row.ty.kind.fields().iter().map(item).collect())
}

/// A column keeps its declared name, in whatever letter case the query wrote it.
fn default_name(expr: &ast::Expr, scope: &Scope) -> Option<String> {
    match &expr.kind {
        ExprKind::Name(parts) => match scope.find(parts) {
            Ok(Some((column, []))) => Some(column.name.clone()),
            _ => parts.last().map(|part| part.text.clone()),
        },
        ExprKind::Call(call) if expr.span.text().eq_ignore_ascii_case(&call.name.text) => Some(call.name.text.clone()),
        _ => None,
    }
}
