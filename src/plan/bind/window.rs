//! Binds window table functions, and the older group windows that mean the same.

use std::sync::Arc;

use super::Binder;
use super::expr::ExprBinder;
use super::scope::Scope;
use crate::data::TypeKind;
use crate::data::time::MILLIS_PER_DAY;
use crate::error::{Error, Result, Span};
use crate::expr::Expr;
use crate::plan::logical::Bound;
use crate::plan::{Field, Node, Plan, Windows};
use crate::sql::ast::{self, ExprKind, WindowKind};

const MAX_WINDOWS_PER_ROW: i64 = 100_000;
const MAX_YEARS: i64 = 10_000;

/// The lengths of a window function, as they were written.
struct Lengths<'a> {
    step: &'a ast::Expr,
    size: &'a ast::Expr,
    offset: Option<&'a ast::Expr>,
}

/// `GROUP BY TUMBLE(ts, size)`, `HOP(ts, slide, size)` or `SESSION(ts, gap)`.
pub struct GroupWindow {
    function: String,
    args: Vec<Expr>,
    /// The three window columns.
    pub columns: Vec<Expr>,
}

impl GroupWindow {
    /// What a function such as TUMBLE_START gives.
    pub fn bound_named(name: &str) -> Option<Bound> {
        match name.strip_prefix("TUMBLE_").or(name.strip_prefix("HOP_")).or(name.strip_prefix("SESSION_"))? {
            "START" => Some(Bound::Start),
            "END" => Some(Bound::End),
            "ROWTIME" | "PROCTIME" => Some(Bound::Time),
            _ => None,
        }
    }

    pub fn column_for(window: Option<&Self>, name: &str, args: &[Expr]) -> Result<Expr> {
        let function = name.split('_').next().unwrap_or(name);
        let window = window.filter(|window| window.function == function && window.args == args);
        let column = window.zip(Self::bound_named(name)).map(|(window, bound)| window.columns[bound as usize].clone());
        column.ok_or_else(|| Error::invalid(format!("{name} needs GROUP BY {function}(...) with the same arguments")))
    }

    /// The call, if a key of GROUP BY is a group window.
    pub fn call_in(key: &ast::Expr) -> Option<&ast::Call> {
        match &key.kind {
            ExprKind::Call(call) if matches!(call.name.text.as_str(), "TUMBLE" | "HOP" | "SESSION") => Some(call),
            _ => None,
        }
    }
}

impl Binder<'_> {
    pub(super) fn window_function(&mut self, call: &ast::WindowCall) -> Result<Plan> {
        let (input, scope) = self.from(&call.input, &[])?;
        let column = |name: &ast::Ident| {
            Ok(scope.column(None, name)?.ok_or_else(|| scope.missing(std::slice::from_ref(name)))?.expr.clone())
        };
        let placing = [&call.time].into_iter().chain(&call.partition_by).map(column).collect::<Result<_>>()?;
        if let Some(taken) =
            input.fields.iter().find(|field| matches!(&*field.name, "window_start" | "window_end" | "window_time"))
        {
            let error = Error::invalid(format!("the input already has a column `{}`", taken.name)).at(&call.time.span);
            return Err(error.hint("give it another name in a view or a subquery"));
        }
        let lengths = Lengths { step: &call.step, size: &call.size, offset: call.offset.as_ref() };
        self.windows(input, call.kind, placing, &call.time.span, &lengths)
    }

    /// `others` are the other keys of GROUP BY.
    pub(super) fn group_window(
        &mut self,
        input: Plan,
        scope: &Scope,
        call: &ast::Call,
        others: &[&Expr],
    ) -> Result<(Plan, GroupWindow)> {
        let (kind, time, step, size) = match (call.name.text.as_str(), &call.args[..]) {
            ("TUMBLE", [time, size]) => (WindowKind::Tumble, time, size, size),
            ("SESSION", [time, gap]) => (WindowKind::Session, time, gap, gap),
            ("HOP", [time, slide, size]) => (WindowKind::Hop, time, slide, size),
            _ => {
                let error = Error::invalid(format!("{} has the wrong number of arguments", call.name.text));
                return Err(error
                    .at(&call.name.span)
                    .hint("write TUMBLE(time, size), HOP(time, slide, size) or SESSION(time, gap)"));
            }
        };
        let args = ExprBinder::new(scope, self.context(), "GROUP BY").bind_all(&call.args)?;
        let (mut input, mut placing) = (input, vec![args[0].clone()]);
        if kind == WindowKind::Session {
            placing.extend(others.iter().copied().cloned());
            input = self.resolve(input, placing.iter_mut().collect())?;
        }
        let plan = self.windows(input, kind, placing, &time.span, &Lengths { step, size, offset: None })?;
        let columns = plan.references().skip(plan.fields.len() - 3).collect();
        Ok((plan, GroupWindow { function: call.name.text.clone(), args, columns }))
    }

    /// `placing` is the time, and then a session's partition.
    fn windows(
        &self,
        input: Plan,
        kind: WindowKind,
        placing: Vec<Expr>,
        span: &Span,
        lengths: &Lengths,
    ) -> Result<Plan> {
        let (input, mut partition) = input.with_columns(placing);
        let column = partition.remove(0);
        let (clock, time) = (input.clock_of(column, span, "its windows")?, input.fields[column].ty.kind.clone());
        let input = input.with_known_time(column, span);
        let (size, in_months) = self.length(lengths.size, None, true)?;
        let (step, _) = self.length(lengths.step, Some(in_months), true)?;
        let offset = lengths.offset.map_or(Ok((0, false)), |offset| self.length(offset, Some(in_months), false))?.0;
        if kind == WindowKind::Cumulate && size % step != 0 {
            return Err(Error::invalid("CUMULATE's size must be a multiple of its step")
                .at(&lengths.size.span)
                .hint("the step comes first, then the size"));
        }
        if kind == WindowKind::Session && in_months {
            return Err(Error::invalid("a session's gap cannot be in months or years")
                .at(&lengths.size.span)
                .hint("write it in days"));
        }
        if (size - 1) / step >= MAX_WINDOWS_PER_ROW {
            let error = Error::invalid(format!("each row would fall in more than {MAX_WINDOWS_PER_ROW} windows"));
            return Err(error.at(&lengths.step.span).hint("use a longer step or a shorter size"));
        }
        let zone = self.zone.of(&time);
        let windows = Arc::new(Windows { kind, step, size, offset, in_months, clock, time, zone });
        // A session holds its rows back until their own time has long passed.
        let inherited = input.fields.iter().map(|field| match kind {
            WindowKind::Session => field.without_time(),
            _ => Field { window: None, ..field.clone() },
        });
        let fields = inherited.chain(windows.fields()).collect();
        Ok(Plan::new(Node::Window { windows, time: column, partition }, vec![input], fields))
    }

    /// An interval's months or milliseconds, and which of the two.
    fn length(&self, written: &ast::Expr, size_in_months: Option<bool>, positive: bool) -> Result<(i64, bool)> {
        let bound = ExprBinder::new(&Scope::default(), self.context(), "a window's length").bind(written)?;
        let in_months = bound.ty.kind == TypeKind::IntervalMonths;
        let longest = MAX_YEARS * if in_months { 12 } else { 365 * MILLIS_PER_DAY };
        let problem = match bound.constant().and_then(|value| value.as_int()).filter(|_| bound.ty.kind.is_interval()) {
            None => "expected an interval, such as INTERVAL '10' MINUTE",
            Some(..=0) if positive => "a window's length must be more than zero",
            Some(length) if !(-longest..=longest).contains(&length) => "a window's length must be at most 10,000 years",
            _ if size_in_months.is_some_and(|size| size != in_months) => {
                "a window's lengths must all be in months or years, or all in smaller units"
            }
            Some(length) => return Ok((length, in_months)),
        };
        Err(Error::invalid(problem).at(&written.span))
    }
}
