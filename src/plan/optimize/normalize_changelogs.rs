//! Follows each scan of a changelog table that has a primary key with the operator that makes its changes whole.

use crate::plan::{Node, Plan};

pub fn run(mut plan: Plan, drop_duplicates: bool) -> Plan {
    // A temporal join keeps its table's rows itself, and takes a delete at the time that the event gives.
    let is_temporal = matches!(&plan.node, Node::AsOf(join) if join.versioning.is_some_and(|it| it.keeps_history));
    let input = |(port, input): (usize, Plan)| {
        if is_temporal && port == 1 && input.updating { input } else { run(input, drop_duplicates) }
    };
    plan.inputs = plan.inputs.into_iter().enumerate().map(input).collect();
    let Node::Scan(scan) = &plan.node else { return plan };
    let keys = scan.key();
    if keys.is_empty() || !plan.updating { plan } else { plan.then(Node::Normalize { keys, drop_duplicates }) }
}
