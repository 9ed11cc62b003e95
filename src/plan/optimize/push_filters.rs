//! Moves filters below projections, so that nothing is computed for a row that is thrown away. This also lets a
//! WHERE guard a computed column against the values on which it would fail, as it does in Flink.

use crate::expr::{Expr, Op};
use crate::plan::{Node, Plan};

/// A condition that has grown past this is left where it is.
const MAX_INLINED_SIZE: usize = 100_000;

pub fn run(mut plan: Plan) -> Plan {
    plan.inputs = plan.inputs.into_iter().map(run).collect();
    match plan.node {
        Node::Filter(condition) => Plan { fields: plan.fields, ..sink(condition, plan.inputs.remove(0)) },
        _ => plan,
    }
}

/// `input`, filtered as early as can be.
fn sink(condition: Expr, mut input: Plan) -> Plan {
    match &mut input.node {
        Node::Project(columns) if inlined_size(&condition, columns) <= MAX_INLINED_SIZE => {
            // A random or timed value must be the one that the projection passes on.
            if let Some(inlined) = condition.inline(columns).ok().filter(|inlined| !inlined.is_volatile()) {
                let below = input.inputs.remove(0);
                input.inputs.push(sink(inlined, below));
                return input;
            }
        }
        Node::Filter(first) => {
            if let Ok(both) = Expr::connect(Op::And, vec![first.clone(), condition.clone()]) {
                *first = both;
                return input;
            }
        }
        _ => {}
    }
    input.then(Node::Filter(condition))
}

fn inlined_size(condition: &Expr, columns: &[Expr]) -> usize {
    let mut size = condition.size;
    condition.for_each_column(&mut |column| size += columns[column].size);
    size
}
