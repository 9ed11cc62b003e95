//! Rewrites of a whole plan. Constants are folded and filters placed earlier, as it is built.

mod normalize_changelogs;
mod prune_columns;
mod slice_windows;

use super::Plan;
use crate::catalog::Settings;

pub fn optimize(mut plan: Plan, settings: &Settings) -> Plan {
    slice_windows::run(&mut plan);
    prune_columns::run(normalize_changelogs::run(plan, settings.drops_duplicate_events()))
}
