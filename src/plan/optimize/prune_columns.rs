//! Drops the columns that nothing reads, all the way into the decoders.

use crate::expr::Expr;
use crate::plan::{Aggregate, Node, Plan, Scan};

pub fn run(mut plan: Plan) -> Plan {
    let all = vec![true; plan.fields.len()];
    prune(&mut plan, &all);
    plan
}

fn retain<T>(items: &mut Vec<T>, kept: &[bool]) {
    let mut kept = kept.iter();
    items.retain(|_| kept.next() == Some(&true));
}

/// The new position of each column that is kept.
fn positions(kept: &[bool]) -> Vec<usize> {
    kept.iter().scan(0, |next, kept| Some(std::mem::replace(next, *next + usize::from(*kept)))).collect()
}

/// Prunes `input` to the columns that are `needed` or that a node refers to, and renumbers those references.
/// Returns which columns `input` still has.
fn prune_input(
    input: &mut Plan,
    mut needed: Vec<bool>,
    mut exprs: Vec<&mut Expr>,
    columns: Vec<&mut usize>,
) -> Vec<bool> {
    exprs.iter().for_each(|expr| expr.for_each_column(&mut |column| needed[column] = true));
    columns.iter().for_each(|column| needed[**column] = true);
    let kept = prune(input, &needed);
    let positions = positions(&kept);
    exprs.iter_mut().for_each(|expr| expr.renumber(&|column| positions[column]));
    columns.into_iter().for_each(|column| *column = positions[*column]);
    kept
}

/// Returns which columns the plan still has: those that are `needed`, and perhaps others.
fn prune(plan: &mut Plan, needed: &[bool]) -> Vec<bool> {
    let Plan { node, inputs, fields, .. } = plan;
    let nothing = || vec![false; inputs[0].fields.len()];
    let kept = match node {
        Node::Scan(scan) => prune_scan(scan, needed),
        Node::Values(_) => vec![true; needed.len()],
        Node::Project(columns) => {
            retain(columns, needed);
            let nothing = nothing();
            prune_input(&mut inputs[0], nothing, columns.iter_mut().collect(), Vec::new());
            needed.to_vec()
        }
        Node::Expand(copies) => {
            copies.iter_mut().for_each(|copy| retain(copy, needed));
            let nothing = nothing();
            prune_input(&mut inputs[0], nothing, copies.iter_mut().flatten().collect(), Vec::new());
            needed.to_vec()
        }
        Node::Filter(condition) => prune_input(&mut inputs[0], needed.to_vec(), vec![condition], Vec::new()),
        Node::Window { time, .. } => {
            let passed = needed[..inputs[0].fields.len()].to_vec();
            [prune_input(&mut inputs[0], passed, Vec::new(), vec![time]), vec![true; 3]].concat()
        }
        Node::Aggregate(Aggregate { keys, calls, window, .. }) => {
            let mut kept = vec![true; needed.len()];
            let of_calls = keys.len()..keys.len() + calls.len();
            kept[of_calls.clone()].copy_from_slice(&needed[of_calls.clone()]);
            retain(calls, &needed[of_calls]);
            let exprs = keys.iter_mut().chain(calls.iter_mut().flat_map(|call| call.inputs_mut())).collect();
            let nothing = nothing();
            prune_input(&mut inputs[0], nothing, exprs, window.iter_mut().map(|window| &mut window.column).collect());
            kept
        }
        Node::Sort(keys) => prune_input(
            &mut inputs[0],
            needed.to_vec(),
            Vec::new(),
            keys.iter_mut().map(|key| &mut key.column).collect(),
        ),
        Node::Limit { .. } | Node::Enforce(_) => prune(&mut inputs[0], needed),
        Node::Union => {
            // Each input is a projection, which keeps exactly what is asked of it.
            inputs.iter_mut().for_each(|input| drop(prune(input, needed)));
            needed.to_vec()
        }
    };
    retain(fields, &kept);
    kept
}

fn prune_scan(scan: &mut Scan, needed: &[bool]) -> Vec<bool> {
    let mut kept = needed.to_vec();
    if let Some(event) = &mut scan.event_time {
        kept[scan.columns.len()] = true;
        [&event.time, &event.watermark].iter().for_each(|expr| expr.for_each_column(&mut |column| kept[column] = true));
        let positions = positions(&kept);
        [&mut event.time, &mut event.watermark].into_iter().for_each(|expr| expr.renumber(&|column| positions[column]));
    }
    retain(&mut scan.columns, &kept);
    kept
}
