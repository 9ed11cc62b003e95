//! GROUP BY: the keys, the aggregates that the query calls, and the plan that computes them.

use std::sync::Arc;

use super::expr::ExprBinder;
use super::scope::{Scope, ScopeColumn};
use super::window::GroupWindow;
use crate::data::{TypeKind, Value};
use crate::error::{Error, Result, Span};
use crate::expr::Expr;
use crate::expr::kernel::kernel;
use crate::function::aggregate::{self, AggregateCall};
use crate::plan::logical::{Bound, WindowGrouping};
use crate::plan::timed::windows_among;
use crate::plan::{Aggregate, Field, Node, Plan, Ttl, Windows};
use crate::sql::ast::{self, ExprKind, WindowKind};

/// Where a subquery above GROUP BY finds the columns that it may not use, so that their names still mean them.
const FIRST_UNGROUPED: usize = usize::MAX / 2;

/// Expressions above GROUP BY see the keys, then the number of the grouping set, then the aggregates.
pub struct Grouping {
    /// Over the input, each once.
    keys: Vec<Expr>,
    /// For each grouping set, which keys it has.
    sets: Vec<Vec<bool>>,
    calls: Vec<AggregateCall>,
    /// The window of the older form, `GROUP BY TUMBLE(...)`.
    pub group_window: Option<GroupWindow>,
}

impl Grouping {
    /// Whether `name` is a function that has a value only for a group.
    pub fn computes(name: &str) -> bool {
        aggregate::exists(name)
            || matches!(name, "GROUPING" | "GROUPING_ID" | "GROUP_ID")
            || GroupWindow::bound_named(name).is_some()
    }

    /// Each set lists its keys.
    pub fn new(sets: &[Vec<&Expr>]) -> Grouping {
        let mut keys: Vec<Expr> = Vec::new();
        for key in sets.iter().flatten() {
            if !keys.contains(key) {
                keys.push(Expr::clone(key));
            }
        }
        let sets = sets.iter().map(|set| keys.iter().map(|key| set.contains(&key)).collect()).collect();
        Grouping { keys, sets, calls: Vec::new(), group_window: None }
    }

    fn in_every_set(&self, key: usize) -> bool {
        self.sets.iter().all(|set| set[key])
    }

    fn key(&self, plain: &Expr) -> Option<Expr> {
        let index = self.keys.iter().position(|key| key == plain)?;
        Some(Expr::column(index, plain.ty.with_nullable(plain.ty.nullable || !self.in_every_set(index))))
    }

    /// The key that a whole expression is, if it is one.
    pub fn key_for(&self, expr: &ast::Expr, mut plain: ExprBinder) -> Option<Expr> {
        let may_be_key = matches!(expr.kind, ExprKind::Name(_)) || self.keys.iter().any(|key| key.size > 1);
        self.key(&may_be_key.then(|| plain.bind(expr).ok())??)
    }

    pub fn grouped(&self, column: &ScopeColumn) -> Result<Expr> {
        // A column of an outer query is the same for every group.
        let constant = || column.expr.reads_only(0..0).then(|| column.expr.clone());
        self.key(&column.expr).or_else(constant).ok_or_else(|| not_grouped(column))
    }

    /// The columns that a subquery above GROUP BY can name.
    pub fn scope(&self, below: &Scope) -> Scope {
        let above = |(column, index): (&ScopeColumn, usize)| {
            let expr = self.key(&column.expr).unwrap_or_else(|| Expr::column(index, column.expr.ty.clone()));
            ScopeColumn { expr, ..column.clone() }
        };
        Scope { columns: below.columns.iter().zip(FIRST_UNGROUPED..).map(above).collect(), outer: below.outer.clone() }
    }

    /// Fails if a subquery has used a column of [`Self::scope`] that is not a key.
    pub fn check_used(&self, used: &[usize], below: &Scope) -> Result<()> {
        let ungrouped = used.iter().find_map(|column| column.checked_sub(FIRST_UNGROUPED));
        ungrouped.map_or(Ok(()), |index| Err(not_grouped(&below.columns[index])))
    }

    /// Every expression over the input.
    pub fn inputs_mut(&mut self) -> Vec<&mut Expr> {
        self.keys.iter_mut().chain(self.calls.iter_mut().flat_map(|call| call.inputs_mut())).collect()
    }

    pub fn call(&mut self, call: &ast::Call, mut binder: ExprBinder, span: &Span) -> Result<Expr> {
        let name = call.name.text.as_str();
        let args = binder.bind_all(&call.args)?;
        if !aggregate::exists(name) {
            if call.distinct || call.ignore_nulls || call.filter.is_some() {
                return Err(Error::invalid(format!("{name} takes no DISTINCT, FILTER or IGNORE NULLS")));
            }
            return match GroupWindow::bound_named(name) {
                Some(_) => {
                    let column = GroupWindow::column_for(self.group_window.as_ref(), name, &args)?;
                    self.key(&column).ok_or_else(|| Error::internal("a group window's columns are keys"))
                }
                None if name == "GROUP_ID" => self.repetition(&args, span),
                None => self.absent_keys(&args, span),
            };
        }
        let may_be_empty = call.filter.is_some() || self.sets.iter().any(|set| !set.contains(&true));
        let mut bound = AggregateCall::new(name, args, may_be_empty, binder.zone, span)?;
        bound.filter = call.filter.as_ref().map(|filter| binder.condition(filter)).transpose()?;
        (bound.distinct, bound.ignore_nulls) = (call.distinct, call.ignore_nulls);
        let index = self.calls.iter().position(|known| *known == bound).unwrap_or_else(|| {
            self.calls.push(bound);
            self.calls.len() - 1
        });
        Ok(Expr::column(self.keys.len() + 1 + index, self.calls[index].ty.clone()))
    }

    /// GROUPING: a bit for each argument, set where the row's grouping set lacks that key.
    fn absent_keys(&self, args: &[Expr], span: &Span) -> Result<Expr> {
        let keys: Option<Vec<usize>> = args.iter().map(|arg| self.key(arg)?.as_column()).collect();
        let keys = keys.filter(|keys| (1..64).contains(&keys.len()));
        let keys = keys.ok_or_else(|| Error::invalid("GROUPING takes from 1 to 63 keys of GROUP BY"))?;
        let masks = self.sets.iter().map(|set| keys.iter().fold(0, |mask, key| mask << 1 | i64::from(!set[*key])));
        self.by_set(format!("GROUPING {keys:?}"), masks.collect(), span)
    }

    /// GROUP_ID: how many grouping sets before the row's own have the same keys.
    fn repetition(&self, args: &[Expr], span: &Span) -> Result<Expr> {
        if !args.is_empty() {
            return Err(Error::invalid("GROUP_ID takes no arguments").hint("GROUPING_ID takes keys"));
        }
        let earlier = |(index, set)| self.sets[..index].iter().filter(|other| *other == set).count() as i64;
        self.by_set("GROUP_ID".into(), self.sets.iter().enumerate().map(earlier).collect(), span)
    }

    /// The one of `numbers` that belongs to the row's grouping set.
    fn by_set(&self, name: String, numbers: Vec<i64>, span: &Span) -> Result<Expr> {
        let lookup = kernel(move |args| {
            let set = args.ints(0);
            args.map(|row| Ok(numbers[set(row) as usize]))
        })?;
        let ty = TypeKind::BigInt.not_null();
        Expr::call(name, vec![Expr::column(self.keys.len(), ty.clone())], ty, lookup, span)
    }

    /// The windows, if the start and the end of one window function's windows are keys of every set.
    fn windows(&self, input: &Plan) -> Option<(Arc<Windows>, usize)> {
        let columns = self.keys.iter().enumerate().filter(|(key, _)| self.in_every_set(*key));
        windows_among(&input.fields, columns.filter_map(|(_, key)| key.as_column()))
    }

    /// The plan whose columns are those that the bound expressions refer to.
    pub fn into_plan(self, mut input: Plan, ttl: Ttl, span: &Span) -> Plan {
        let windows = self.windows(&input);
        let bound_of = |key: &Expr| windows.is_some().then_some(input.fields[key.as_column()?].window.as_ref()?.0);
        let bounds: Vec<Option<Bound>> = self.keys.iter().map(bound_of).collect();
        // The window's own columns are not stored with each group.
        let stored: Vec<usize> =
            (0..self.keys.len()).filter(|key| bounds[*key].is_none() || !self.in_every_set(*key)).collect();
        let set_number = |set: usize| Expr::literal(Value::Int(set as i64), TypeKind::BigInt.not_null());
        let mut keys: Vec<Expr> = stored.iter().map(|key| self.keys[*key].clone()).collect();
        let has_sets = self.sets.len() > 1;
        if has_sets {
            let copy = |(number, set): (usize, &Vec<bool>)| {
                let key = |key: &usize| {
                    if set[*key] { self.keys[*key].clone() } else { Expr::null(self.keys[*key].ty.kind.clone()) }
                };
                input.references().chain(stored.iter().map(key)).chain([set_number(number)]).collect()
            };
            let copies: Vec<Vec<Expr>> = self.sets.iter().enumerate().map(copy).collect();
            let types = stored.iter().filter_map(|key| Some(self.key(&self.keys[*key])?.ty)).chain([set_number(0).ty]);
            let width = input.fields.len();
            let fields = input.fields.iter().cloned().chain(types.map(|ty| Field::new("", ty))).collect();
            input = Plan::new(Node::Expand(copies), vec![input], fields);
            keys = input.references().skip(width).collect();
        }
        let empty_sets = self.sets.iter().enumerate().filter(|(_, set)| !set.contains(&true));
        let nulls = || stored.iter().map(|_| Value::Null);
        let certain =
            empty_sets.map(|(set, _)| nulls().chain(has_sets.then_some(Value::Int(set as i64))).collect()).collect();

        let types = keys.iter().map(|key| &key.ty).chain(self.calls.iter().map(|call| &call.ty));
        let mut fields: Vec<Field> = types.map(|ty| Field::new("", ty.clone())).collect();
        let (first_call, first_bound) = (keys.len(), fields.len());
        fields.extend(windows.iter().flat_map(|(windows, _)| windows.fields()));
        let start = bounds
            .iter()
            .zip(&self.keys)
            .find(|(bound, _)| **bound == Some(Bound::Start))
            .and_then(|(_, key)| key.as_column());
        let window = windows.map(|(windows, column)| WindowGrouping {
            start: start.filter(|_| windows.kind == WindowKind::Session),
            windows,
            column,
            by_time: false,
        });
        let aggregate = Aggregate { keys, calls: self.calls, window, certain, ttl, span: span.clone() };
        let plan = Plan::new(Node::Aggregate(aggregate), vec![input], fields);

        let outputs: Vec<Expr> = plan.references().collect();
        let keys = bounds.iter().enumerate().map(|(key, bound)| match stored.binary_search(&key) {
            Ok(position) => outputs[position].clone(),
            Err(_) => outputs[first_bound + bound.map_or(0, |bound| bound as usize)].clone(),
        });
        let set = if has_sets { outputs[first_call - 1].clone() } else { set_number(0) };
        let columns = keys.chain([set]).chain(outputs[first_call..first_bound].iter().cloned());
        let columns = columns.map(|expr| (String::new(), expr)).collect();
        plan.project(columns)
    }
}

fn not_grouped(column: &ScopeColumn) -> Error {
    Error::invalid(format!("column `{}` is neither in GROUP BY nor inside an aggregate", column.name))
        .hint(format!("add it to GROUP BY, or use an aggregate such as MAX({})", column.name))
}

/// The keys, and then the results of the calls.
pub fn aggregate(input: Plan, keys: Vec<Expr>, calls: Vec<AggregateCall>, ttl: Ttl, span: &Span) -> Plan {
    let types = keys.iter().map(|key| &key.ty).chain(calls.iter().map(|call| &call.ty));
    let fields = types.map(|ty| Field::new("", ty.clone())).collect();
    let aggregate = Aggregate { keys, calls, window: None, certain: Vec::new(), ttl, span: span.clone() };
    Plan::new(Node::Aggregate(aggregate), vec![input], fields)
}

/// Removes duplicate rows.
pub fn distinct(input: Plan, ttl: Ttl, span: &Span) -> Plan {
    let (names, keys): (Vec<String>, Vec<Expr>) = input.named_references().into_iter().unzip();
    let grouped = Grouping::new(&[keys.iter().collect()]).into_plan(input, ttl, span);
    let columns = names.into_iter().zip(grouped.references()).collect();
    grouped.project(columns)
}
