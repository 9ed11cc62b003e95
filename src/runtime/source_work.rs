//! What happens to a chunk before its stateless steps: decoding, event time, and each row's watermark.

use std::sync::Arc;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_buffer::ScalarBuffer;

use super::dealer::{Dealt, Ticket};
use crate::connector::{Chunk, Settled};
use crate::data::time::ticks_to_millis;
use crate::data::{Arrival, ChangeBatch, column};
use crate::error::{Error, Result};
use crate::operator::NO_WATERMARK;
use crate::plan::EventTime;

/// Rows with their event time added as a last column.
#[derive(Default)]
struct Timed {
    batch: ChangeBatch,
    /// The watermark that each row would raise its split's to. Empty if the table has none.
    marks: ScalarBuffer<i64>,
    highest: i64,
}

pub struct SourceWork {
    pub ticket: Ticket,
    chunk: Box<dyn Chunk>,
    decoded: ChangeBatch,
    timed: Result<Timed>,
}

fn add_event_time(mut batch: ChangeBatch, event: Option<&EventTime>, now: i64) -> Result<Timed> {
    let Some(event) = event.filter(|_| !batch.is_empty()) else {
        return Ok(Timed { batch, marks: Vec::new().into(), highest: NO_WATERMARK });
    };
    let times = event.time.eval(&batch, now)?;
    if times.null_count() > 0 {
        let error = Error::invalid(format!("the event time `{}` is NULL", event.name));
        return Err(
            error.hint("give such rows a time with COALESCE in a computed column, and put the WATERMARK on that")
        );
    }
    batch.columns.push(times);
    let marks = event.watermark.eval(&batch, now)?;
    let known = column::ints(&marks)
        .iter()
        .enumerate()
        .map(|(row, mark)| if marks.is_null(row) { NO_WATERMARK } else { *mark });
    let marks: ScalarBuffer<i64> =
        if marks.null_count() > 0 { known.collect() } else { marks.as_primitive::<Int64Type>().values().clone() };
    Ok(Timed { highest: marks.iter().copied().max().unwrap_or(NO_WATERMARK), batch, marks })
}

impl SourceWork {
    pub fn decode(Dealt { mut chunk, ticket }: Dealt, event: Option<&EventTime>, now: i64) -> SourceWork {
        let decoded = chunk.decode();
        SourceWork { ticket, chunk, timed: add_event_time(decoded.clone(), event, now), decoded }
    }

    /// Runs in chunk order. Gives the number of rows too, and the first and the highest watermark among them.
    pub fn settle(&mut self, event: Option<&EventTime>, now: i64) -> Result<(Settled, usize, [i64; 2])> {
        let mut settled = self.chunk.settle()?;
        if let Some(batch) = settled.correction.take() {
            (self.timed, self.decoded) = (add_event_time(batch.clone(), event, now), batch);
        }
        match &self.timed {
            Ok(timed) => {
                Ok((settled, timed.batch.rows, [timed.marks.first().copied().unwrap_or(NO_WATERMARK), timed.highest]))
            }
            Err(error) => {
                Err(self.blame(error.clone(), &self.decoded, |rows| add_event_time(rows, event, now).map(drop)))
            }
        }
    }

    /// The file that the settled rows are in.
    pub fn file(&self) -> Option<String> {
        self.chunk.place_of_row(0).map(|place| place.file)
    }

    /// The settled rows, the first of which arrives as `first`. They carry their arrivals if any is behind the
    /// watermark, or `always`.
    pub fn rows(&self, event: Option<&EventTime>, first: Arrival, always: bool) -> ChangeBatch {
        let Ok(Timed { batch, marks, .. }) = &self.timed else { return ChangeBatch::default() };
        let Some((event, times)) = event.zip(batch.columns.last()).filter(|_| !batch.is_empty()) else {
            return batch.clone();
        };
        let running = marks
            .iter()
            .scan(first.watermark, |watermark, mark| Some(std::mem::replace(watermark, (*watermark).max(*mark))));
        let precision = event.time.ty.kind.timestamp_precision().unwrap_or(3);
        let arrivals = column::ints(times).iter().map(|time| ticks_to_millis(*time, precision)).zip(running);
        // A change may turn out to retract an older row than the one that it names.
        let may_be_late = |(time, watermark): &(i64, i64)| time <= watermark || batch.kinds.is_some();
        if !always && !arrivals.clone().any(|arrival| may_be_late(&arrival)) {
            return batch.clone();
        }
        let suspects: Vec<usize> =
            arrivals.clone().enumerate().filter(|(_, arrival)| may_be_late(arrival)).map(|(row, _)| row).collect();
        let arrival = |((time, watermark), number)| Arrival { watermark, time, number, ..first };
        let mut arrivals: Vec<Arrival> = arrivals.zip(first.number..).map(arrival).collect();
        for (row, line) in suspects.iter().zip(self.chunk.lines_of(&suspects)) {
            arrivals[*row].line = line.try_into().unwrap_or(0);
        }
        ChangeBatch { arrivals: Some(arrivals.into()), ..batch.clone() }
    }

    /// The watermark of their split after the rows.
    pub fn watermark_after(&self, before: i64) -> i64 {
        self.timed.iter().fold(before, |watermark, timed| watermark.max(timed.highest))
    }

    /// Each watermark that the rows raise their split's to.
    pub fn rising_marks(&self, mut watermark: i64) -> Arc<[i64]> {
        let marks = self.timed.iter().flat_map(|timed| timed.marks.iter().copied());
        let rises = |mark: &i64| {
            let before = watermark;
            watermark = before.max(*mark);
            *mark > before
        };
        marks.filter(rises).collect()
    }

    /// Adds to an error the place of the first row that makes `attempt` fail, found by halving. That costs
    /// nothing until there is an error.
    pub fn blame(&self, error: Error, rows: &ChangeBatch, attempt: impl Fn(ChangeBatch) -> Result<()>) -> Error {
        let (mut start, mut length) = (0, rows.len());
        while length > 1 {
            let half = length / 2;
            (start, length) =
                if attempt(rows.slice(start, half)).is_err() { (start, half) } else { (start + half, length - half) };
        }
        let found = self.chunk.place_of_row(start).zip(attempt(rows.slice(start, length)).err());
        found.map_or(error, |(place, error)| error.in_data(place))
    }
}
