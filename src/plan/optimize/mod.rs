//! Rewrites of a whole plan. Constants are folded and filters placed earlier, as it is built.

mod aggregate_sessions;
mod count_ranks;
mod normalize_changelogs;
mod prune_columns;
mod slice_windows;

use super::Plan;
use crate::catalog::Settings;
use crate::error::Result;

pub fn optimize(plan: Plan, settings: &Settings) -> Result<Plan> {
    let mut plan = count_ranks::run(plan)?;
    slice_windows::run(&mut plan);
    Ok(prune_columns::run(normalize_changelogs::run(plan, settings.drops_duplicate_events())))
}
