//! Lets a window aggregate see each row once, and not once for each of its windows.
//!
//! That is possible when nothing between the window function and the aggregate looks at the window columns. The
//! window function then goes, and the row's time takes the place of `window_end`.

use crate::expr::Expr;
use crate::plan::{Aggregate, Node, Plan};
use crate::sql::ast::WindowKind;

pub fn run(plan: &mut Plan) {
    plan.inputs.iter_mut().for_each(run);
    let Node::Aggregate(aggregate) = &mut plan.node else { return };
    let Some(window) = &aggregate.window else { return };
    if window.windows.kind == WindowKind::Session {
        return super::aggregate_sessions::run(aggregate, &mut plan.inputs[0]);
    }
    let Some(windowed) = windowed_columns(&plan.inputs[0]) else { return };
    // Merging a window from its parts would not keep the order of arrival.
    let needs_order = window.windows.step < window.windows.size && aggregate.calls.iter().any(|call| call.is_ordered());
    if !needs_order && !calls_read(aggregate, &windowed) && !aggregate.keys.iter().any(|key| key.reads_any(&windowed)) {
        aggregate.window.iter_mut().for_each(|window| window.by_time = true);
        remove_window(&mut plan.inputs[0]);
    }
}

pub fn calls_read(aggregate: &mut Aggregate, columns: &[bool]) -> bool {
    aggregate.calls.iter_mut().flat_map(|call| call.inputs_mut()).any(|expr| expr.reads_any(columns))
}

/// Which columns depend on the window, if the plan is a window function under steps that treat all of a row's
/// windows alike.
pub fn windowed_columns(plan: &Plan) -> Option<Vec<bool>> {
    if let Node::Window { .. } = plan.node {
        return Some((0..plan.fields.len()).map(|column| column >= plan.inputs[0].fields.len()).collect());
    }
    let below = || windowed_columns(&plan.inputs[0]);
    match &plan.node {
        Node::Filter(condition) => below().filter(|below| !condition.reads_any(below)),
        Node::Project(columns) => below().map(|below| columns.iter().map(|column| column.reads_any(&below)).collect()),
        Node::Expand(copies) => {
            let below = below()?;
            Some(
                (0..plan.fields.len()).map(|column| copies.iter().any(|copy| copy[column].reads_any(&below))).collect(),
            )
        }
        _ => None,
    }
}

pub fn remove_window(plan: &mut Plan) {
    let Node::Window { time, .. } = plan.node else { return remove_window(&mut plan.inputs[0]) };
    let columns: Vec<Expr> = plan.inputs[0].references().collect();
    let time = columns[time].clone();
    plan.node = Node::Project(columns.into_iter().chain(std::iter::repeat_n(time, 3)).collect());
}
