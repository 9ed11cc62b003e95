//! What a running job tells about itself.

use std::time::Duration;

use super::QuietSplit;
use crate::format::Damage;
use crate::operator::LateRows;

/// A job's progress at one moment.
#[derive(Clone, Debug, Default)]
pub struct Metrics {
    /// How long it has run.
    pub elapsed: Duration,
    /// Rows read from all sources.
    pub rows_in: u64,
    /// Changes given to the sink.
    pub changes_out: u64,
    /// Bytes of files read.
    pub bytes_read: u64,
    /// Bytes of files in all, if the job reads nothing else.
    pub bytes_total: Option<u64>,
    /// The lowest watermark among sources that have one and have not ended, in milliseconds since 1970.
    pub watermark: Option<i64>,
    /// The split that holds that watermark back, if it has nothing to read.
    pub quiet_split: Option<QuietSplit>,
    /// The last millisecond of the earliest window that is open and has rows.
    pub next_window_close: Option<i64>,
    /// Roughly how much memory the operators' state takes.
    pub state_bytes: usize,
    /// Rows that came too late.
    pub late: LateRows,
    /// Rows that were not inserted, because a NOT NULL column of theirs was NULL and the setting is to drop those.
    pub rows_with_nulls: u64,
    /// Bad data that was let pass.
    pub damage: Damage,
}
