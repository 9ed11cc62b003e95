//! Reads a table once, however often a job uses it. A pipe gives its rows only once, and a generator would give
//! other ones the second time.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Head, Stage, Step};
use crate::expr::Expr;
use crate::plan::Scan;

/// The first scan of each table reads the columns of all, and each stage then picks its own.
pub fn merge(stages: &mut [Stage]) {
    let mut readers: BTreeMap<_, Vec<(usize, Scan)>> = BTreeMap::new();
    for (index, stage) in stages.iter().enumerate() {
        if let Head::Scan(scan) = &stage.head {
            readers
                .entry((Arc::as_ptr(&scan.table), scan.event_time.is_some()))
                .or_default()
                .push((index, scan.clone()));
        }
    }
    for scans in readers.into_values().filter(|scans| scans.len() > 1) {
        let mut all: Vec<usize> = scans.iter().flat_map(|(_, scan)| &scan.columns).copied().collect();
        all.sort_unstable();
        all.dedup();
        // The event time follows the columns.
        let position = |scan: &Scan, own: usize| {
            scan.columns.get(own).map_or(all.len(), |column| all.partition_point(|other| other < column))
        };
        let (first, mut shared) = scans[0].clone();
        for (index, scan) in &scans {
            let width = scan.columns.len() + usize::from(scan.event_time.is_some());
            let picks = (0..width).map(|own| Expr::any_column(position(scan, own)));
            stages[*index].steps.insert(0, Step::Project(picks.collect()));
            stages[*index].head = Head::SharedScan(first);
        }
        for expr in shared.event_time.iter_mut().flat_map(|event| [&mut event.time, &mut event.watermark]) {
            expr.renumber(&|own| position(&scans[0].1, own));
        }
        stages[first].head = Head::Scan(Scan { columns: all, ..shared });
    }
}
