//! A temporal join: each left row is joined with the version that its key had at the row's time.
//!
//! The state is the versions, and the left rows that the right side's watermark has not reached. As in Flink a late
//! left row is still joined, unless its watermark has passed a later version: then it finds nothing.

use arrow_buffer::BooleanBuffer;

use super::pairing::Pairing;
use super::versions::{Found, Versions};
use crate::data::ChangeBatch;
use crate::error::Result;
use crate::operator::time_sort::{TimeColumn, TimeSort};
use crate::operator::{END_OF_INPUT, Emit, LateRows, NO_WATERMARK, Operator};
use crate::plan::SortKey;
use crate::plan::as_of::Versioning;
use crate::plan::graph::{AsOfStage, Lateness};

/// All that comes after the wait.
struct Joiner {
    time: TimeColumn,
    versions: Versions,
    pairing: Pairing,
    late: LateRows,
}

pub struct TemporalJoin {
    waiting: TimeSort,
    joiner: Joiner,
    watermarked: [bool; 2],
    watermarks: [i64; 2],
    ordered: bool,
}

impl TemporalJoin {
    pub fn new(stage: &AsOfStage, versioning: Versioning) -> Result<Self> {
        let (kinds, time) = ([&stage.keys[..], &stage.kinds[0]].concat(), stage.keys.len() + versioning.times[0]);
        Ok(TemporalJoin {
            waiting: TimeSort::new(&[SortKey::ascending(time)], &kinds, Lateness::Deferred)?,
            joiner: Joiner {
                time: TimeColumn::new(time, &kinds),
                versions: Versions::new(&stage.keys, &stage.kinds[1], versioning)?,
                pairing: Pairing::new(stage),
                late: LateRows::default(),
            },
            watermarked: stage.watermarked,
            watermarks: [NO_WATERMARK; 2],
            ordered: stage.ordered,
        })
    }
}

impl Joiner {
    fn join(&mut self, batch: ChangeBatch, now: i64, emit: Emit) -> Result<()> {
        self.pairing.join(batch.clone(), now, emit, |keys, found| {
            let (mut rows, mut versions) = (Vec::with_capacity(batch.rows), Vec::with_capacity(batch.rows));
            for (row, (key, turn)) in
                self.versions.keys_of(keys, batch.rows)?.into_iter().zip(self.time.turns(&batch)).enumerate()
            {
                match key
                    .map_or(Found::Nothing, |key| self.versions.at(key, self.time.moment(turn.time), turn.release, now))
                {
                    Found::Row(version) => {
                        rows.push(row as u32);
                        versions.push(version);
                    }
                    Found::Replaced(release) => self.late.count(batch.arrival(row), release - 1),
                    Found::Nothing => {}
                }
            }
            found(rows, self.versions.columns(versions)?)
        })
    }
}

impl Operator for TemporalJoin {
    fn process(&mut self, mut batch: ChangeBatch, now: i64, emit: Emit) -> Result<()> {
        batch.arrivals.take_if(|_| !self.watermarked[0]);
        if self.ordered {
            return self.waiting.hold(&batch);
        }
        let is_due: BooleanBuffer =
            self.joiner.time.turns(&batch).map(|turn| turn.release <= self.watermarks[1]).collect();
        self.waiting.hold(&batch.clone().filter(&!&is_due)?)?;
        self.joiner.join(batch.filter(&is_due)?, now, emit)
    }

    fn process_right(&mut self, mut batch: ChangeBatch, now: i64, _: Emit) -> Result<()> {
        batch.arrivals.take_if(|_| !self.watermarked[1]);
        self.joiner.versions.add(batch, now, &mut self.joiner.late)
    }

    fn inputs_reached(&mut self, watermarks: [i64; 2], _: Emit) -> Result<()> {
        let of_time =
            |side: usize| Some(watermarks[side]).filter(|mark| self.watermarked[side] || *mark == END_OF_INPUT);
        self.watermarks = [0, 1].map(|side| of_time(side).unwrap_or(NO_WATERMARK));
        Ok(())
    }

    fn advance(&mut self, _: i64, now: i64, emit: Emit) -> Result<()> {
        let both = self.watermarks[0].min(self.watermarks[1]);
        let due = if self.ordered { both } else { self.watermarks[1] };
        self.waiting.advance(due, now, &mut |batch| self.joiner.join(batch, now, emit))?;
        if both != END_OF_INPUT {
            self.joiner.versions.free(both, now);
        }
        Ok(())
    }

    /// The watermark of some other column of the right side may not overtake the rows that wait.
    fn delay(&self) -> i64 {
        if self.watermarks[1] == NO_WATERMARK { i64::MAX / 2 } else { 0 }
    }

    fn take_late(&mut self) -> LateRows {
        std::mem::take(&mut self.joiner.late)
    }

    fn state_bytes(&self) -> usize {
        self.waiting.state_bytes() + self.joiner.versions.size()
    }
}
