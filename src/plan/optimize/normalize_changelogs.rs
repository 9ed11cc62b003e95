//! Follows each scan of a changelog table that has a primary key with the operator that makes its changes whole.

use crate::plan::{Node, Plan};

pub fn run(mut plan: Plan, drop_duplicates: bool) -> Plan {
    plan.inputs = plan.inputs.into_iter().map(|input| run(input, drop_duplicates)).collect();
    let Node::Scan(scan) = &plan.node else { return plan };
    let keys = scan.key();
    if keys.is_empty() || !plan.updating { plan } else { plan.then(Node::Normalize { keys, drop_duplicates }) }
}
