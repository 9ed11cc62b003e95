//! Puts a stream in the order of its event time. The state is the rows that the watermark has not reached.
//! No time may be NULL.
//!
//! A row that is behind its watermark, and is kept, comes out where Flink would process it: when that watermark
//! next moves. So the order depends only on the rows, and not on how they were cut into batches.

use std::collections::BTreeMap;

use arrow_buffer::BooleanBuffer;

use super::held_rows::HeldRows;
use super::sort::SortKeys;
use super::{END_OF_INPUT, Emit, LateRows, NO_WATERMARK, Operator};
use crate::data::time::{MILLIS_PER_DAY, Moment, ticks_to_millis};
use crate::data::{ChangeBatch, MAX_BATCH_ROWS, TypeKind, column};
use crate::error::Result;
use crate::plan::SortKey;
use crate::plan::graph::Lateness;

/// When a row comes out. Rows that have the same turn always come in one batch.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Turn {
    /// The watermark that releases it.
    pub release: i64,
    /// Its time, as its column holds it.
    pub time: i64,
}

impl Turn {
    pub const BEFORE_ALL: Turn = Turn { release: NO_WATERMARK, time: i64::MIN };

    /// Whether the rows of an earlier turn have already had this time, or a later one.
    #[inline]
    pub fn is_out_of_order(self, last: Turn) -> bool {
        self.time <= last.time && self != last
    }
}

/// Reads a column of event times.
#[derive(Clone, Copy)]
pub struct TimeColumn {
    pub column: usize,
    /// Absent for a DATE.
    precision: Option<u8>,
}

impl TimeColumn {
    pub fn new(column: usize, kinds: &[TypeKind]) -> Self {
        TimeColumn { column, precision: kinds[column].timestamp_precision() }
    }

    #[inline]
    pub fn millis(self, time: i64) -> i64 {
        self.precision.map_or(time.saturating_mul(MILLIS_PER_DAY), |precision| ticks_to_millis(time, precision))
    }

    #[inline]
    pub fn moment(self, time: i64) -> Moment {
        self.precision.map_or_else(|| Moment::from_days(time), |precision| Moment::from_ticks(time, precision))
    }

    pub fn turns(self, batch: &ChangeBatch) -> impl Iterator<Item = Turn> {
        let turn = move |(row, time): (usize, &i64)| Turn {
            release: self.millis(*time).max(batch.arrival(row).watermark.saturating_add(1)),
            time: *time,
        };
        column::ints(&batch.columns[self.column]).iter().enumerate().map(turn)
    }
}

/// The rows of one batch that still wait, in order.
type Run = std::vec::IntoIter<(Turn, u32)>;

/// A stable sort. Rows that are dense in time are counted into place, which leaves little or nothing to compare.
fn sort_by_turn(rows: &mut [(Turn, u32)]) {
    if rows.is_sorted_by_key(|(turn, _)| *turn) {
        return;
    }
    let releases = || rows.iter().map(|(turn, _)| turn.release);
    let (first, last) = (releases().min().unwrap_or(0), releases().max().unwrap_or(0));
    if last.abs_diff(first) < 8 * rows.len() as u64 {
        let mut starts = vec![0_u32; (last - first) as usize + 1];
        releases().for_each(|release| starts[(release - first) as usize] += 1);
        starts.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        let unsorted = rows.to_vec();
        for row in unsorted {
            let place = &mut starts[(row.0.release - first) as usize];
            rows[*place as usize] = row;
            *place += 1;
        }
        return rows
            .chunk_by_mut(|a, b| a.0.release == b.0.release)
            .for_each(|tied| tied.sort_by_key(|(turn, _)| turn.time));
    }
    rows.sort_by_key(|(turn, _)| *turn);
}

pub struct TimeSort {
    time: TimeColumn,
    /// The keys after the time.
    ties: Option<SortKeys>,
    lateness: Lateness,
    rows: HeldRows,
    /// By the release of their first row, and their order of arrival.
    runs: BTreeMap<(i64, u64), Run>,
    runs_made: u64,
    last: Turn,
    late: LateRows,
}

impl TimeSort {
    pub fn new(keys: &[SortKey], kinds: &[TypeKind], lateness: Lateness) -> Result<Self> {
        Ok(TimeSort {
            time: TimeColumn::new(keys[0].column, kinds),
            ties: (keys.len() > 1).then(|| SortKeys::new(&keys[1..], kinds)).transpose()?,
            lateness,
            rows: HeldRows::new(kinds),
            runs: BTreeMap::new(),
            runs_made: 0,
            last: Turn::BEFORE_ALL,
            late: LateRows::default(),
        })
    }

    /// Drops the rows that are known to be late as they arrive.
    pub fn on_time(&mut self, batch: ChangeBatch) -> Result<ChangeBatch> {
        let (arrivals, margin) = match (&batch.arrivals, self.lateness) {
            (_, Lateness::Never) => return Ok(ChangeBatch { arrivals: None, ..batch }),
            (Some(arrivals), Lateness::AtWatermark) => (arrivals, 1),
            (Some(arrivals), Lateness::BeforeWatermark) => (arrivals, 0),
            _ => return Ok(batch),
        };
        let times = column::ints(&batch.columns[self.time.column]);
        let on_time = BooleanBuffer::collect_bool(batch.rows, |row| {
            let needed = self.time.millis(times[row]) - margin;
            if arrivals[row].watermark > needed {
                self.late.count(arrivals[row], needed);
            }
            arrivals[row].watermark <= needed
        });
        batch.filter(&on_time)
    }

    /// Keeps rows that have been through [`Self::on_time`].
    pub fn hold(&mut self, batch: &ChangeBatch) -> Result<()> {
        let mut run: Vec<(Turn, u32)> = self.time.turns(batch).zip(self.rows.add(batch)?).collect();
        sort_by_turn(&mut run);
        self.runs_made += 1;
        self.queue(run.into_iter(), self.runs_made);
        Ok(())
    }

    fn queue(&mut self, run: Run, number: u64) {
        if let Some((first, _)) = run.as_slice().first() {
            self.runs.insert((first.release, number), run);
        }
    }

    /// Takes the rows that the watermark releases, in order.
    fn take_due(&mut self, watermark: i64) -> Vec<(Turn, u32)> {
        let (mut runs, mut due) = (Vec::new(), Vec::new());
        while let Some(entry) = self.runs.first_entry().filter(|entry| entry.key().0 <= watermark) {
            runs.push(entry.remove_entry());
        }
        runs.sort_unstable_by_key(|((_, number), _)| *number);
        for ((_, number), mut run) in runs {
            let count = run.as_slice().partition_point(|(turn, _)| turn.release <= watermark);
            due.extend(run.by_ref().take(count));
            // A few rows far ahead must not keep the room of a whole batch.
            self.queue(if count > run.len() { run.as_slice().to_vec().into_iter() } else { run }, number);
        }
        sort_by_turn(&mut due);
        due
    }

    fn finish(&mut self, due: &[(Turn, u32)]) -> Result<ChangeBatch> {
        let batch = self.rows.remove(&due.iter().map(|(_, id)| *id).collect::<Vec<_>>())?;
        if self.ties.is_none() && self.lateness != Lateness::OutOfOrder {
            return Ok(batch);
        }
        let mut order: Vec<u32> = (0..batch.rows as u32).collect();
        let turn = |row: &u32| due[*row as usize].0;
        if self.lateness == Lateness::OutOfOrder {
            order.retain(|row| {
                let is_late = turn(row).is_out_of_order(self.last);
                match is_late {
                    true => self.late.count(batch.arrival(*row as usize), self.time.millis(turn(row).time) - 1),
                    false => self.last = turn(row),
                }
                !is_late
            });
        }
        if let Some(ties) = &self.ties {
            let keys = ties.pack(&batch)?;
            order
                .chunk_by_mut(|a, b| turn(a) == turn(b))
                .for_each(|tied| tied.sort_by_key(|row| keys.row(*row as usize)));
        }
        batch.take(order)
    }
}

impl Operator for TimeSort {
    fn process(&mut self, batch: ChangeBatch, _: i64, _: Emit) -> Result<()> {
        let batch = self.on_time(batch)?;
        self.hold(&batch)
    }

    fn advance(&mut self, watermark: i64, _: i64, emit: Emit) -> Result<()> {
        if self.lateness == Lateness::Never && watermark != END_OF_INPUT {
            return Ok(());
        }
        let due = self.take_due(watermark);
        let mut rest = &due[..];
        while let Some((last, _)) = rest.get(MAX_BATCH_ROWS - 1).or(rest.last()) {
            let batch;
            (batch, rest) = rest.split_at(rest.partition_point(|(turn, _)| turn <= last));
            emit(self.finish(batch)?)?;
        }
        Ok(())
    }

    fn take_late(&mut self) -> LateRows {
        std::mem::take(&mut self.late)
    }

    fn state_bytes(&self) -> usize {
        self.rows.size()
    }
}
