//! CURRENT_WATERMARK: the watermark of a row's split just before the row. It is the one function whose meaning
//! depends on where in a plan it stands.

use std::sync::Arc;

use arrow_array::Int64Array;

use super::{Clock, Field, Node, Plan};
use crate::data::{Arrival, TypeKind};
use crate::error::{Error, Result, Span};
use crate::expr::kernel::volatile_kernel;
use crate::expr::{Expr, Op};

pub const NAME: &str = "CURRENT_WATERMARK";

fn not_an_event_time() -> Error {
    Error::invalid(format!("{NAME} takes a column that has a WATERMARK"))
        .hint("an expression, an aggregate or a join's condition has no watermark, and nor has batch mode")
}

pub fn call(args: Vec<Expr>, span: &Span) -> Result<Expr> {
    let kind = match &args[..] {
        [time] if matches!(time.ty.kind, TypeKind::Timestamp(_)) => TypeKind::Timestamp(3),
        [time] if matches!(time.ty.kind, TypeKind::TimestampLtz(_)) => TypeKind::TimestampLtz(3),
        _ => return Err(not_an_event_time()),
    };
    let kernel = volatile_kernel(|args| {
        let known = |row: usize| Some(args.arrivals?[row].watermark).filter(|mark| *mark != Arrival::ON_TIME.watermark);
        Ok(Arc::new((0..args.rows).map(known).collect::<Int64Array>()))
    })?;
    Expr::call(NAME, args, kind.nullable(), kernel, span)
}

pub fn is_call(op: &Op) -> bool {
    matches!(op, Op::Call(callee) if callee.name == NAME)
}

/// Refuses each call in a node whose rows have no watermark for its argument.
pub fn check(node: &mut Node, inputs: &[Plan]) -> Result<()> {
    fn check_expr(expr: &Expr, fields: &[Field]) -> Result<()> {
        let clock = || Some(fields.get(expr.args[0].as_column()?)?.clock);
        match &expr.op {
            Op::Call(callee) if is_call(&expr.op) && clock() != Some(Clock::Event) => {
                Err(not_an_event_time().at(&callee.span))
            }
            _ => expr.args.iter().try_for_each(|arg| check_expr(arg, fields)),
        }
    }
    let fields = match inputs {
        [only] if !matches!(node, Node::Match(_)) => &only.fields[..],
        _ => &[],
    };
    node.exprs_mut().into_iter().try_for_each(|expr| check_expr(expr, fields))
}
