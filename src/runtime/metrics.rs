//! What a running job tells about itself.

use std::time::Duration;

use super::QuietSplit;
use crate::format::Damage;
use crate::operator::{END_OF_INPUT, LateRows, NO_WATERMARK};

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
    /// The subtasks of each vertex of the job graph. A source has one for each worker.
    pub vertices: Vec<Vec<SubtaskMetrics>>,
}

/// What one subtask has done. A time is added when the task or the wait is over.
#[derive(Clone, Copy, Debug, Default)]
pub struct SubtaskMetrics {
    /// Changes that it has taken, or for a source read.
    pub rows_in: u64,
    /// Changes that it has sent on.
    pub rows_out: u64,
    /// How long a worker has run it.
    pub busy: Duration,
    /// How long later vertices have held it up.
    pub backpressured: Duration,
    /// Roughly how much memory its state takes.
    pub state_bytes: usize,
    /// The most that its state has taken.
    pub peak_state_bytes: usize,
    /// The last watermark of its output before the end of the input, in milliseconds since 1970.
    pub watermark: Option<i64>,
}

impl SubtaskMetrics {
    pub(super) fn reach(&mut self, watermark: i64) {
        self.watermark = self.watermark.max((![NO_WATERMARK, END_OF_INPUT].contains(&watermark)).then_some(watermark));
    }
}
