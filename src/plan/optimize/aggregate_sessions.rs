//! Lets a session hold its aggregates and not its rows, when it is grouped by just its partition.

use super::slice_windows::{calls_read, remove_window, windowed_columns};
use crate::expr::Expr;
use crate::plan::logical::WindowGrouping;
use crate::plan::{Aggregate, Node, Plan};

pub fn run(aggregate: &mut Aggregate, input: &mut Plan) {
    filter_first(input);
    let Some(windowed) = windowed_columns(input) else { return };
    let sources: Option<Vec<usize>> = aggregate.keys.iter().map(|key| source_of(input, key)).collect();
    let (Some(sources), Some(partition)) = (sources, partition_of(input)) else { return };
    let same_keys =
        sources.iter().all(|key| partition.contains(key)) && partition.iter().all(|key| sources.contains(key));
    // Merging two sessions would not keep the order of arrival.
    if same_keys && !aggregate.calls.iter().any(|call| call.is_ordered()) && !calls_read(aggregate, &windowed) {
        aggregate
            .window
            .iter_mut()
            .for_each(|window| *window = WindowGrouping { by_time: true, start: None, ..window.clone() });
        remove_window(input);
    }
}

/// As in Flink, the rows that the aggregate's WHERE leaves out take no part in its sessions either.
fn filter_first(plan: &mut Plan) {
    match (&plan.node, plan.inputs.first()) {
        (Node::Project(_) | Node::Expand(_), _) => filter_first(&mut plan.inputs[0]),
        (Node::Filter(condition), Some(Plan { node: Node::Window { .. }, inputs, .. }))
            if condition.reads_only(0..inputs[0].fields.len()) =>
        {
            let mut window = plan.inputs.remove(0);
            window.inputs = vec![window.inputs.remove(0).then(plan.node.clone())];
            *plan = Plan { fields: plan.fields.clone(), ..window };
        }
        _ => {}
    }
}

/// The partition of the window function, if only projections lead to it.
fn partition_of(plan: &Plan) -> Option<&[usize]> {
    match &plan.node {
        Node::Project(_) => partition_of(&plan.inputs[0]),
        Node::Window { partition, .. } => Some(partition),
        _ => None,
    }
}

/// The column under the projections that an expression is.
fn source_of(plan: &Plan, expr: &Expr) -> Option<usize> {
    let column = expr.as_column()?;
    if let Node::Project(columns) = &plan.node { source_of(&plan.inputs[0], &columns[column]) } else { Some(column) }
}
