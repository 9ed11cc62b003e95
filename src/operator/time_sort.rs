//! Puts a stream in the order of its event time. The state is the rows that the watermark has not reached.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use arrow_buffer::BooleanBuffer;

use super::sort::SortKeys;
use super::{Emit, LateRows, NO_WATERMARK, Operator};
use crate::data::time::ticks_to_millis;
use crate::data::{ChangeBatch, MAX_BATCH_ROWS, TypeKind, column};
use crate::error::Result;
use crate::plan::SortKey;
use crate::plan::graph::Lateness;

pub struct TimeSort {
    order: SortKeys,
    time_column: usize,
    precision: u8,
    lateness: Lateness,
    /// In order of arrival, each with its earliest time.
    waiting: Vec<(i64, ChangeBatch)>,
    /// The times that no watermark has reached, and the latest that one has. Watermarks move within a batch, and
    /// a row is judged as if earlier rows had been released at once.
    unreached: BinaryHeap<Reverse<i64>>,
    reached: i64,
    watermark: i64,
    late: LateRows,
}

impl TimeSort {
    pub fn new(keys: &[SortKey], kinds: &[TypeKind], lateness: Lateness) -> Result<Self> {
        Ok(TimeSort {
            order: SortKeys::new(keys, kinds)?,
            time_column: keys[0].column,
            precision: kinds[keys[0].column].timestamp_precision().unwrap_or(3),
            lateness,
            waiting: Vec::new(),
            unreached: BinaryHeap::new(),
            reached: NO_WATERMARK,
            watermark: NO_WATERMARK,
            late: LateRows::default(),
        })
    }

    /// In milliseconds.
    fn times(&self, batch: &ChangeBatch) -> Vec<i64> {
        column::ints(&batch.columns[self.time_column])
            .iter()
            .map(|time| ticks_to_millis(*time, self.precision))
            .collect()
    }

    fn hold(&mut self, batch: ChangeBatch) {
        let earliest = self.times(&batch).into_iter().min();
        self.waiting.extend(
            earliest.map(|earliest| (earliest, ChangeBatch { arrivals: batch.arrivals.clone(), ..batch.detach() })),
        );
    }

    fn reach(&mut self, watermark: i64) {
        if watermark <= self.watermark {
            return;
        }
        self.watermark = watermark;
        while let Some(Reverse(time)) = self.unreached.peek().copied().filter(|Reverse(time)| *time <= watermark) {
            self.unreached.pop();
            self.reached = self.reached.max(time);
        }
    }

    fn is_late(&mut self, time: i64, watermark: i64) -> bool {
        match self.lateness {
            Lateness::Never => return false,
            Lateness::AtWatermark => return time <= watermark,
            Lateness::BeforeWatermark => return time < watermark,
            Lateness::OutOfOrder => {}
        }
        self.reach(watermark);
        let is_late = time <= watermark.min(self.reached);
        self.unreached.extend((!is_late).then_some(Reverse(time)));
        is_late
    }
}

impl Operator for TimeSort {
    fn process(&mut self, batch: ChangeBatch, _: i64, _: Emit) -> Result<()> {
        let times = self.times(&batch);
        let on_time = BooleanBuffer::collect_bool(batch.rows, |row| {
            let watermark = batch.arrivals.as_ref().map_or(NO_WATERMARK, |arrivals| arrivals[row].watermark);
            let is_late = self.is_late(times[row], watermark);
            if is_late {
                let shortfall = watermark - times[row] + i64::from(self.lateness == Lateness::OutOfOrder);
                self.late.add(LateRows { rows: 1, shortfall });
            }
            !is_late
        });
        self.hold(batch.filter(&on_time)?);
        Ok(())
    }

    fn advance(&mut self, watermark: i64, _: i64, emit: Emit) -> Result<()> {
        if self.lateness == Lateness::Never && watermark != super::END_OF_INPUT {
            return Ok(());
        }
        self.reach(watermark);
        let mut due = Vec::new();
        for (earliest, batch) in std::mem::take(&mut self.waiting) {
            if earliest > watermark {
                self.waiting.push((earliest, batch));
                continue;
            }
            let is_due: BooleanBuffer = self.times(&batch).iter().map(|time| *time <= watermark).collect();
            self.hold(batch.clone().filter(&!&is_due)?);
            due.push(batch.filter(&is_due)?);
        }
        if due.is_empty() {
            return Ok(());
        }
        let due = ChangeBatch::concat(&due)?;
        let (order, _) = self.order.sort(&due)?;
        order.chunks(MAX_BATCH_ROWS).try_for_each(|rows| emit(due.take(rows.to_vec())?))
    }

    fn take_late(&mut self) -> LateRows {
        std::mem::take(&mut self.late)
    }

    fn state_bytes(&self) -> usize {
        self.waiting.iter().map(|(_, batch)| batch.memory_size()).sum()
    }
}
