//! A job's late rows with the files that they came from. It outlives the job, for SHOW LATE ROWS.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::data::time::Moment;
use crate::data::{Arrival, Zone};
use crate::operator::LateRows;

/// A table, and one of its files if it has any.
#[derive(Clone, PartialEq)]
pub struct Origin {
    pub table: String,
    pub file: Option<String>,
    /// In which the table's times are shown.
    pub zone: Zone,
}

pub struct LateRow {
    /// Absent for a row that an operator made.
    pub origin: Option<Origin>,
    pub line: Option<u32>,
    /// On the local clock.
    pub time: i64,
    pub watermark: i64,
}

#[derive(Default)]
struct Entries {
    origins: Vec<Origin>,
    late: LateRows,
}

#[derive(Clone, Default)]
pub struct LateLog(Arc<Mutex<Entries>>);

impl LateLog {
    fn lock(&self) -> MutexGuard<'_, Entries> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives the number by which arrivals know the origin.
    pub(super) fn register(&self, origin: Origin) -> u32 {
        let mut entries = self.lock();
        entries.origins.push(origin);
        entries.origins.len() as u32 - 1
    }

    pub(super) fn add(&self, late: LateRows) {
        self.lock().late.add(late);
    }

    pub(super) fn totals(&self) -> LateRows {
        self.lock().late.totals()
    }

    pub fn first_rows(&self) -> Vec<LateRow> {
        let entries = self.lock();
        let row = |Arrival { watermark, time, origin, line, .. }| {
            let origin = entries.origins.get(origin as usize).cloned();
            let zone = origin.as_ref().or(entries.origins.first()).map_or(Zone::UTC, |origin| origin.zone);
            let [time, watermark] =
                [time, watermark].map(|millis| zone.wall_clock(Moment::from_millis(millis)).millis());
            LateRow { origin, line: Some(line).filter(|line| *line > 0), time, watermark }
        };
        entries.late.first().into_iter().map(row).collect()
    }
}
