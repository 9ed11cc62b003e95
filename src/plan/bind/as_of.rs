//! Binds a join FOR SYSTEM_TIME AS OF.

use super::Binder;
use super::expr::ExprBinder;
use super::pending::is_pending;
use super::scope::Scope;
use super::versioned::{Versions, versions_of};
use crate::data::TypeKind;
use crate::error::{Error, Result, Span};
use crate::expr::{Expr, Op};
use crate::plan::as_of::{AsOfJoin, Versioning};
use crate::plan::join_keys::{Key, key_of};
use crate::plan::{Clock, Field, Node, Plan};
use crate::sql::ast::{self, JoinType};

/// The keys that `wanted` accepts, and the other conditions. NULL never matches in a key.
fn split(
    conditions: Vec<Expr>,
    width: usize,
    span: &Span,
    mut wanted: impl FnMut(&Key) -> bool,
) -> ([Vec<Expr>; 2], Vec<Expr>) {
    let (mut keys, mut others) = ([Vec::new(), Vec::new()], Vec::new());
    for condition in conditions.into_iter().flat_map(Expr::into_conjuncts) {
        match key_of(&condition, width, span).filter(&mut wanted) {
            Some(Key { sides: [left, right], .. }) => {
                keys[0].push(left);
                keys[1].push(right.shifted(width as isize));
            }
            None => others.push(condition),
        }
    }
    (keys, others)
}

/// The column that an expression is, perhaps widened.
fn column_in(expr: &Expr) -> Option<usize> {
    match &expr.op {
        Op::Call(callee)
            if callee.name.starts_with("CAST") && expr.ty.kind.is_numeric() && expr.args[0].ty.kind.is_numeric() =>
        {
            expr.args[0].as_column().filter(|_| !expr.ty.kind.is_integer())
        }
        _ => expr.as_column(),
    }
}

/// A table with a primary key is looked up as it ends up: with the last row of each key.
fn with_last_rows(mut plan: Plan) -> Plan {
    match &plan.node {
        Node::Scan(scan) if !plan.updating && !scan.key().is_empty() => {
            let keys = scan.key();
            plan.then(Node::Normalize { keys, drop_duplicates: true })
        }
        Node::Project(_) | Node::Filter(_) => {
            plan.inputs = plan.inputs.into_iter().map(with_last_rows).collect();
            plan.rebuilt()
        }
        _ => plan,
    }
}

impl Binder<'_> {
    pub(super) fn as_of_join(
        &mut self,
        (left, scope): (Plan, Scope),
        join: &ast::Join,
        written: &ast::Expr,
    ) -> Result<(Plan, Scope)> {
        if !matches!(join.ty, JoinType::Inner | JoinType::Left) {
            return Err(Error::invalid("FOR SYSTEM_TIME AS OF works only with JOIN and LEFT JOIN").at(&join.span));
        }
        let (right, mut right_scope) = self.from(&join.right, &[])?;
        let mut binder = ExprBinder::new(&scope, self.context(), "FOR SYSTEM_TIME AS OF");
        let wrong_time = || {
            let error =
                Error::invalid("FOR SYSTEM_TIME AS OF takes the time of the left side's rows").at(&written.span);
            error.hint("name its event time for the version of that moment, or PROCTIME() for a lookup")
        };
        let is_right =
            matches!(&written.kind, ast::ExprKind::Name(parts) if matches!(right_scope.find(parts), Ok(Some(_))));
        let time = binder.bind(written).map_err(|error| if is_right { wrong_time() } else { error })?;
        let is_lookup = Field::of("", &time, &left.fields).clock == Clock::Processing;
        if !is_lookup && time.reads_only(0..0) {
            return Err(wrong_time());
        }
        let (left, time) = left.with_columns(if is_lookup { Vec::new() } else { vec![time] });
        let (outer, width) = (join.ty == JoinType::Left, left.fields.len());
        for column in &mut right_scope.columns {
            column.expr.ty.nullable |= outer;
            column.expr.renumber(&|index| index + width);
        }
        let (scope, conditions) = self.join_scope(scope, right_scope, join)?;
        if conditions.iter().any(is_pending) {
            let error =
                Error::unsupported("a subquery in the condition of a join FOR SYSTEM_TIME AS OF").at(&join.span);
            return Err(error.hint("move it to WHERE"));
        }
        let left = time.iter().fold(left, |left, time| left.with_known_time(*time, &written.span));
        let (right, node) = match time.first() {
            None => lookup(right, conditions, width, &join.span)?,
            Some(time) => {
                left.clock_of(*time, &written.span, "the join")?;
                let versions = versions_of(right).map_err(|error| error.at(&join.span))?;
                self.temporal(&left, *time, versions, conditions, &join.span)?
            }
        };
        // Rows wait for the watermark of their own time, which another may be behind.
        let keeps_time =
            |column: usize, field: &Field| field.clock != Clock::Event || time.iter().all(|time| *time == column);
        let of_left = left.fields.iter().enumerate().map(|(column, field)| {
            let kept = if keeps_time(column, field) { field.clone() } else { field.without_time() };
            Field { window: field.window.clone().filter(|_| is_lookup), ..kept }
        });
        let of_right = right
            .fields
            .iter()
            .map(|field| Field::new(&field.name, field.ty.with_nullable(field.ty.nullable || outer)));
        let fields = of_left.chain(of_right).collect();
        Ok((Plan::new(Node::AsOf(AsOfJoin { outer, ..node }), vec![left, right], fields), scope))
    }

    fn temporal(
        &self,
        left: &Plan,
        time: usize,
        versions: Versions,
        conditions: Vec<Expr>,
        span: &Span,
    ) -> Result<(Plan, AsOfJoin)> {
        let Versions { plan, key: mut unmatched, time: since, passes, keeps_history, only_newer } = versions;
        let (plan, width) = (plan.with_known_time(since, span), left.fields.len());
        let (own, other) = (&left.fields[time].ty.kind, &plan.fields[since].ty.kind);
        if matches!(own, TypeKind::TimestampLtz(_)) != matches!(other, TypeKind::TimestampLtz(_)) {
            let error = Error::invalid(format!("the rows' time is {own}, but the versions' time is {other}")).at(span);
            return Err(error.hint("make both TIMESTAMP, or both TIMESTAMP_LTZ"));
        }
        let (keys, mut conditions) = split(conditions, width, span, |key| {
            let column =
                column_in(&key.sides[1]).filter(|column| !key.matches_null || !plan.fields[*column].ty.nullable);
            let holds = |(_, holders): &(String, Vec<usize>)| column.is_some_and(|column| holders.contains(&column));
            unmatched.iter().position(holds).map(|index| unmatched.remove(index)).is_some()
        });
        if let Some((name, _)) = unmatched.first() {
            let error =
                Error::invalid(format!("the join does not say which `{name}` each row takes the version of")).at(span);
            return Err(error.hint("in ON, set every column of the key equal to a value of the left side"));
        }
        conditions.splice(0..0, passes.map(|passes| plan.reference(passes).shifted(width as isize)));
        let versioning = Versioning { times: [time, width + since], keeps_history, only_newer, ttl: self.ttl };
        Ok((plan, AsOfJoin { outer: false, keys, conditions, versioning: Some(versioning) }))
    }
}

fn lookup(table: Plan, conditions: Vec<Expr>, width: usize, span: &Span) -> Result<(Plan, AsOfJoin)> {
    if !table.bounded {
        let error = Error::invalid("a lookup join on processing time needs a table that ends, such as a file").at(span);
        return Err(error.hint("to join with the versions of a stream, write AS OF the left side's event time"));
    }
    let (keys, conditions) = split(conditions, width, span, |key| !key.matches_null);
    if keys[0].is_empty() {
        let error = Error::invalid("a lookup join needs a key to look rows up by").at(span);
        return Err(error.hint("in ON, set a column of this table equal to a value of the left side"));
    }
    Ok((with_last_rows(table), AsOfJoin { outer: false, keys, conditions, versioning: None }))
}
