//! Rewrites that keep a plan's answer. Constants are already folded, as expressions are built.

mod prune_columns;
mod push_filters;
mod slice_windows;

use super::Plan;

pub fn optimize(mut plan: Plan) -> Plan {
    slice_windows::run(&mut plan);
    prune_columns::run(push_filters::run(plan))
}
