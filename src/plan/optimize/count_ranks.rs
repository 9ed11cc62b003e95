//! Turns each rank by time that has no last place into an OVER, which keeps a count and not the rows.

use crate::data::{TypeKind, Value, Zone};
use crate::error::Result;
use crate::expr::Expr;
use crate::function::scalar;
use crate::plan::{Node, Plan};

pub fn run(mut plan: Plan) -> Result<Plan> {
    plan.inputs = plan.inputs.into_iter().map(run).collect::<Result<_>>()?;
    let Node::Rank(rank) = &plan.node else { return Ok(plan) };
    let Some(over) = rank.as_over(&plan.inputs[0]) else { return Ok(plan) };
    let (first, span) = (i64::try_from(*rank.range.start()).unwrap_or(i64::MAX), rank.span.clone());
    plan.node = Node::Over(over);
    if first <= 1 {
        return Ok(plan);
    }
    let sides =
        vec![plan.reference(plan.fields.len() - 1), Expr::literal(Value::Int(first), TypeKind::BigInt.not_null())];
    Ok(plan.then(Node::Filter(scalar::call(">=", sides, Zone::UTC, &span)?)))
}
