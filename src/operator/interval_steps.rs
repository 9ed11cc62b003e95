//! The stateless half of an interval join.
//!
//! A row that is behind its own watermark does not match the rows whose deadline that watermark has passed, even
//! if the join still holds them. So the result does not depend on how the two inputs interleave.

use arrow_array::Array;

use super::{NO_WATERMARK, StepContext};
use crate::data::time::ticks_to_millis;
use crate::data::{Arrival, ChangeBatch, column};

/// Adds two columns: the latest time that each row can match, and the watermark that it is behind, if any.
pub fn add_deadlines(
    mut batch: ChangeBatch,
    time: usize,
    precision: u8,
    reach: i64,
    context: &mut StepContext,
) -> ChangeBatch {
    let times = column::ints(&batch.columns[time]).iter().map(|time| ticks_to_millis(*time, precision));
    let mut watermarks = vec![NO_WATERMARK; batch.rows];
    for ((time, arrival), watermark) in
        times.clone().zip(batch.arrivals.as_deref().unwrap_or_default()).zip(&mut watermarks)
    {
        if time < arrival.watermark {
            *watermark = arrival.watermark;
            context.late.count(*arrival, time);
        }
    }
    let deadlines = times.map(|time| time.saturating_add(reach)).collect();
    batch.columns.extend([deadlines, watermarks].map(column::from_ints));
    batch
}

/// Gives joined rows the watermark that either half was behind, less the join's delay, for the windows that follow.
pub fn restore_arrivals(batch: ChangeBatch, watermarks: [usize; 2], reach: [i64; 2], delay: i64) -> ChangeBatch {
    let sides = watermarks.map(|index| (batch.columns[index].nulls(), column::ints(&batch.columns[index])));
    let behind = |row: usize| {
        let known = sides.iter().filter(|(nulls, _)| nulls.is_none_or(|nulls| nulls.is_valid(row)));
        known.map(|(_, watermarks)| watermarks[row]).max().unwrap_or(NO_WATERMARK)
    };
    let times = [0, 1].map(|side| (column::ints(&batch.columns[watermarks[side] - 1]), reach[side]));
    let arrival = |row: usize| {
        let (deadlines, reach) = times[usize::from(sides[0].1[row] != behind(row))];
        Arrival::made(behind(row).saturating_sub(delay), deadlines[row].saturating_sub(reach), row)
    };
    let arrivals =
        (0..batch.rows).any(|row| behind(row) != NO_WATERMARK).then(|| (0..batch.rows).map(arrival).collect());
    ChangeBatch { arrivals, ..batch }
}
