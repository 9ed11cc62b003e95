//! Drops the columns that nothing reads, all the way into the decoders.

use crate::expr::Expr;
use crate::plan::{Node, Plan, Scan};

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

/// Prunes the inputs to the columns that are `passed` on or that the node refers to, and renumbers those
/// references. Returns which columns the inputs, side by side, still have.
fn prune_inputs(node: &mut Node, inputs: &mut [Plan], passed: &[bool]) -> Vec<bool> {
    let mut needed = passed.to_vec();
    needed.resize(inputs.iter().map(|input| input.fields.len()).sum(), false);
    node.exprs_mut().iter().for_each(|expr| expr.for_each_column(&mut |column| needed[column] = true));
    node.positions_mut().iter().for_each(|column| needed[**column] = true);
    let mut kept = Vec::new();
    for input in inputs {
        let own = kept.len()..kept.len() + input.fields.len();
        kept.extend(prune(input, &needed[own]));
    }
    let positions = positions(&kept);
    node.exprs_mut().into_iter().for_each(|expr| expr.renumber(&|column| positions[column]));
    node.positions_mut().into_iter().for_each(|column| *column = positions[*column]);
    kept
}

/// Returns which columns the plan still has: those that are `needed`, and perhaps others.
fn prune(plan: &mut Plan, needed: &[bool]) -> Vec<bool> {
    let Plan { node, inputs, fields, .. } = plan;
    let (mut kept, width) = (vec![true; needed.len()], inputs.first().map_or(0, |input| input.fields.len()));
    // Where the input's columns stand in the output, if they are passed on.
    let mut passed = 0..0;
    match node {
        Node::Scan(scan) => kept = prune_scan(scan, needed),
        Node::Values(_) | Node::Match(_) => {}
        Node::Project(columns) => {
            retain(columns, needed);
            kept = needed.to_vec();
        }
        Node::Expand(copies) => {
            copies.iter_mut().for_each(|copy| retain(copy, needed));
            kept = needed.to_vec();
        }
        Node::Aggregate(aggregate) => {
            let of_calls = aggregate.keys.len()..aggregate.keys.len() + aggregate.calls.len();
            retain(&mut aggregate.calls, &needed[of_calls.clone()]);
            kept[of_calls.clone()].copy_from_slice(&needed[of_calls]);
        }
        Node::Union => {
            // Each input is a projection, which keeps exactly what is asked of it.
            inputs.iter_mut().for_each(|input| drop(prune(input, needed)));
            retain(fields, needed);
            return needed.to_vec();
        }
        Node::Join(join) if join.kind.pairs() => passed = 0..needed.len(),
        Node::AsOf(_) => passed = 0..needed.len(),
        Node::ToChangelog(_) => passed = 1..needed.len(),
        Node::FromChangelog(..) => {
            kept = prune(&mut inputs[0], &[needed, &[true]].concat());
            kept.pop();
            retain(fields, &kept);
            return kept;
        }
        // As in Flink, an OVER that nothing reads goes, and so drops no late row.
        Node::Over(_) if !needed[width..].contains(&true) => {
            let unread = (width..needed.len()).map(Expr::any_column);
            *node = Node::Project(inputs[0].references().chain(unread).collect());
            return prune(plan, needed);
        }
        Node::Over(over) => {
            passed = 0..width;
            kept[width..].copy_from_slice(&needed[width..]);
            retain(&mut over.calls, &kept[width..]);
        }
        Node::Rank(rank) => {
            passed = 0..width;
            if rank.numbered {
                (rank.numbered, kept[width]) = (needed[width], needed[width]);
            }
        }
        _ => passed = 0..width,
    }
    let below = prune_inputs(node, inputs, &needed[passed.clone()]);
    kept[passed.clone()].copy_from_slice(&below[..passed.len()]);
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
