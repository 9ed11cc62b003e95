//! The stateless half of windowing: which windows a row falls in, and whether it is too late for them.

use arrow_buffer::BooleanBuffer;

use super::{Emit, NO_WATERMARK, StepContext};
use crate::data::time::Moment;
use crate::data::{ChangeBatch, MAX_BATCH_ROWS, column};
use crate::error::Result;
use crate::plan::{Clock, Pane, Windows};

/// The window function itself: each row once for each of its windows, late or not.
pub fn assign_windows(windows: &Windows, time: usize, batch: &ChangeBatch, emit: Emit) -> Result<()> {
    let mut flush = |rows: &mut Vec<u32>, bounds: &mut [Vec<i64>; 3]| {
        let mut part = batch.take(rows.clone())?;
        part.columns.extend(std::mem::take(bounds).map(column::from_ints));
        rows.clear();
        emit(part)
    };
    let ((mut rows, mut bounds), mut panes) = (Default::default(), windows.panes());
    for (row, time) in column::ints(&batch.columns[time]).iter().enumerate() {
        let Some(pane) = panes(*time) else { continue };
        for end in (pane.first..=pane.last).step_by(windows.step as usize) {
            if Vec::len(&rows) == MAX_BATCH_ROWS {
                flush(&mut rows, &mut bounds)?;
            }
            rows.push(row as u32);
            bounds.iter_mut().zip(windows.bounds(end)).for_each(|(column, value)| column.push(value));
        }
    }
    flush(&mut rows, &mut bounds)
}

/// Replaces the last column, a time or a window's end, by the two ends of the row's pane. A late row keeps the
/// windows that are still open, and is dropped if none is.
pub fn assign_panes(
    windows: &Windows,
    by_time: bool,
    mut batch: ChangeBatch,
    context: &mut StepContext,
) -> Result<ChangeBatch> {
    let placing = batch.columns.remove(batch.columns.len() - 1);
    let arrivals = batch.arrivals.take().filter(|_| windows.clock == Clock::Event);
    let (mut firsts, mut lasts) = (Vec::with_capacity(batch.rows), Vec::with_capacity(batch.rows));
    let mut dropped = false;
    // The last watermark that was looked at, and the point up to which it closes windows.
    let mut closed = (NO_WATERMARK, i64::MIN);
    let mut panes = windows.panes();
    for (row, value) in column::ints(&placing).iter().enumerate() {
        let mut pane = match by_time {
            true => panes(*value),
            false => Some(windows.position(Moment::from_millis(*value))).map(|end| Pane { first: end, last: end }),
        };
        if let (Some(whole), Some(arrival)) = (pane, arrivals.as_ref().map(|arrivals| arrivals[row])) {
            if closed.0 != arrival.watermark {
                closed = (arrival.watermark, windows.closed_through(arrival.watermark, 0));
            }
            pane = windows.after(whole, closed.1);
            if pane != Some(whole) {
                context.late.count(arrival, windows.last_millisecond(whole.first) - 1);
            }
        }
        dropped |= pane.is_none();
        let Pane { first, last } = pane.unwrap_or(Pane { first: 1, last: 0 });
        firsts.push(first);
        lasts.push(last);
    }
    let keep = dropped.then(|| BooleanBuffer::collect_bool(batch.rows, |row| firsts[row] <= lasts[row]));
    batch.columns.extend([firsts, lasts].map(column::from_ints));
    match keep {
        Some(keep) => batch.filter(&keep),
        None => Ok(batch),
    }
}
