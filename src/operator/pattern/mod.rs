//! MATCH_RECOGNIZE.
//!
//! Each row of a partition starts an attempt at a match, and attempts are concluded in the order of their first
//! rows. So a partition holds its earliest open attempt and the rows from that one's start, and nothing else. It is
//! freed when it has no open attempt, which WITHIN brings about as time passes. Only PREV and MATCH_NUMBER keep
//! something of every partition for good.
//!
//! Matches are emitted in the order of the moments at which they became certain, however the input was cut.

mod attempt;
mod conditions;
mod foresight;
mod hindsight;
mod measures;
mod memory;
mod partition;
mod previous;
mod search;
mod totals;

use self::previous::Previous;
use self::search::Search;
use super::time_sort::{TimeColumn, TimeSort};
use super::{END_OF_INPUT, Emit, LateRows, NO_WATERMARK, Operator};
use crate::data::{ChangeBatch, MAX_BATCH_ROWS, column};
use crate::error::Result;
use crate::plan::Clock;
use crate::plan::graph::{Lateness, Matcher};

pub fn create(Matcher { pattern, kinds }: &Matcher) -> Result<Box<dyn Operator>> {
    let sorter = match pattern.clock {
        Clock::Event => Some(TimeSort::new(&pattern.order, kinds, Lateness::AtWatermark)?),
        Clock::EndOfInput => Some(TimeSort::new(&pattern.order, kinds, Lateness::Never)?),
        Clock::Processing => None,
    };
    let ordered = InOrder {
        time: sorter.is_some().then(|| TimeColumn::new(pattern.order[0].column, kinds)),
        previous: Previous::new(pattern, kinds)?,
        search: Search::new(pattern, kinds)?,
        horizon: NO_WATERMARK,
    };
    Ok(Box::new(Recognizer { clock: pattern.clock, sorter, ordered }))
}

struct Recognizer {
    clock: Clock,
    /// Processing time needs none.
    sorter: Option<TimeSort>,
    ordered: InOrder,
}

/// What takes the rows once they are in order.
struct InOrder {
    /// The column of the rows' time, unless that is when they arrive.
    time: Option<TimeColumn>,
    previous: Option<Previous>,
    search: Search,
    /// No row to come is earlier.
    horizon: i64,
}

impl InOrder {
    fn take(&mut self, batch: ChangeBatch, now: i64, emit: Emit) -> Result<()> {
        for start in (0..batch.rows).step_by(MAX_BATCH_ROWS) {
            let rows = MAX_BATCH_ROWS.min(batch.rows - start);
            let mut part = ChangeBatch::inserts(batch.columns.iter().map(|it| it.slice(start, rows)).collect(), rows);
            let times: Vec<i64> = match &self.time {
                Some(time) => column::ints(&part.columns[time.column]).iter().map(|it| time.millis(*it)).collect(),
                None => vec![now.max(self.horizon); rows],
            };
            if let Some(previous) = &mut self.previous {
                previous.fill_in(&mut part)?;
            }
            self.search.add(&part, &times, now)?;
            self.reach(times[rows - 1], now, emit)?;
        }
        Ok(())
    }

    fn reach(&mut self, time: i64, now: i64, emit: Emit) -> Result<()> {
        self.horizon = self.horizon.max(time);
        self.search.run(self.horizon, now, emit)
    }
}

impl Operator for Recognizer {
    fn process(&mut self, batch: ChangeBatch, now: i64, emit: Emit) -> Result<()> {
        match &mut self.sorter {
            Some(sorter) => sorter.process(batch, now, &mut |sorted| self.ordered.take(sorted, now, emit)),
            None => self.ordered.take(batch, now, emit),
        }
    }

    fn advance(&mut self, watermark: i64, now: i64, emit: Emit) -> Result<()> {
        if let Some(sorter) = &mut self.sorter {
            sorter.advance(watermark, now, &mut |sorted| self.ordered.take(sorted, now, emit))?;
        }
        match self.clock {
            _ if watermark == END_OF_INPUT => self.ordered.reach(watermark, now, emit),
            Clock::Event => self.ordered.reach(watermark, now, emit),
            Clock::Processing => self.ordered.reach(now, now, emit),
            Clock::EndOfInput => Ok(()),
        }
    }

    fn take_late(&mut self) -> LateRows {
        self.sorter.as_mut().map(TimeSort::take_late).unwrap_or_default()
    }

    fn state_bytes(&self) -> usize {
        self.sorter.as_ref().map_or(0, TimeSort::state_bytes)
            + self.ordered.previous.as_ref().map_or(0, Previous::size)
            + self.ordered.search.size()
    }
}
