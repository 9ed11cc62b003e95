//! The stateless steps of a stage. Any worker can run them on any batch.

use arrow_array::{Array, ArrayRef};

use super::{Emit, LateRows, interval_steps, row_steps, window_steps};
use crate::catalog::Table;
use crate::data::{ChangeBatch, MAX_BATCH_ROWS, column};
use crate::error::{Error, Result};
use crate::expr::Expr;
use crate::plan::graph::Step;

pub struct StepContext {
    /// The processing time, in milliseconds since 1970.
    pub now: i64,
    pub late: LateRows,
    /// How many rows were dropped for a NULL in a NOT NULL column.
    pub rows_with_nulls: u64,
}

impl StepContext {
    pub fn new(now: i64) -> Self {
        StepContext { now, late: LateRows::default(), rows_with_nulls: 0 }
    }
}

/// Empty batches are emitted too, which lets the consumer stop a long run that yields nothing.
pub fn run_steps(steps: &[Step], batch: ChangeBatch, context: &mut StepContext, emit: Emit) -> Result<()> {
    let Some((step, rest)) = steps.split_first().filter(|_| !batch.is_empty()) else { return emit(batch) };
    let now = context.now;
    let output = match step {
        Step::Project(exprs) => ChangeBatch { columns: evaluate(exprs, &batch, now)?, ..batch },
        Step::Filter(condition) => {
            let keep = column::is_true(&condition.eval(&batch, now)?);
            batch.filter(&keep)?
        }
        Step::Enforce { table, drops } => enforce_not_null(table, *drops, batch, context)?,
        Step::Panes { windows, by_time } => window_steps::assign_panes(windows, *by_time, batch, context)?,
        Step::Deadlines { time, precision, reach } => {
            interval_steps::add_deadlines(batch, *time, *precision, *reach, context)
        }
        Step::Arrivals { watermarks, reach, delay } => {
            interval_steps::restore_arrivals(batch, *watermarks, *reach, *delay)
        }
        Step::RequireTime(time, span) if batch.columns[*time].null_count() > 0 => {
            let error = Error::invalid(format!("the time `{}` is NULL, so the row has no place in time", span.text()));
            return Err(error
                .at(span)
                .hint("leave such rows out with WHERE in a subquery, or give them a time with COALESCE"));
        }
        Step::RequireTime(..) => batch,
        Step::ToChangelog(codes) => row_steps::to_changelog(batch, codes)?,
        Step::FromChangelog(codes, span) => row_steps::from_changelog(batch, codes, span)?,
        Step::Unnest { outer } => {
            return row_steps::unnest(batch, *outer, &mut |part| run_steps(rest, part, context, emit));
        }
        // A late row's copies must come together to be counted as one.
        Step::Expand { copies, in_order: false } if batch.arrivals.is_none() => {
            return copies.iter().try_for_each(|copy| {
                run_steps(rest, ChangeBatch { columns: evaluate(copy, &batch, now)?, ..batch.clone() }, context, emit)
            });
        }
        Step::Expand { copies, .. } => {
            return expand(copies, &batch, now, &mut |part| run_steps(rest, part, context, emit));
        }
        Step::Window { windows, time } => {
            return window_steps::assign_windows(windows, *time, &batch, &mut |part| {
                run_steps(rest, part, context, emit)
            });
        }
    };
    run_steps(rest, output, context, emit)
}

pub(super) fn evaluate(exprs: &[Expr], batch: &ChangeBatch, now: i64) -> Result<Vec<ArrayRef>> {
    exprs.iter().map(|expr| expr.eval(batch, now)).collect()
}

/// A row's copies stay together.
fn expand(copies: &[Vec<Expr>], batch: &ChangeBatch, now: i64, emit: Emit) -> Result<()> {
    let stride = (MAX_BATCH_ROWS / copies.len()).max(1);
    for start in (0..batch.rows).step_by(stride) {
        let part = batch.slice(start, stride.min(batch.rows - start));
        let picks: Vec<(usize, usize)> =
            (0..part.rows).flat_map(|row| (0..copies.len()).map(move |copy| (copy, row))).collect();
        let values = copies.iter().map(|copy| evaluate(copy, &part, now)).collect::<Result<Vec<_>>>()?;
        let columns = (0..copies[0].len()).map(|index| {
            let sources: Vec<&dyn Array> = values.iter().map(|copy| copy[index].as_ref()).collect();
            Ok(arrow_select::interleave::interleave(&sources, &picks)?)
        });
        let frame =
            ChangeBatch { columns: Vec::new(), ..part }.take(picks.iter().map(|(_, row)| *row as u32).collect())?;
        emit(ChangeBatch { columns: columns.collect::<Result<_>>()?, ..frame })?;
    }
    Ok(())
}

fn enforce_not_null(table: &Table, drops: bool, batch: ChangeBatch, context: &mut StepContext) -> Result<ChangeBatch> {
    let columns = table.columns.iter().filter(|column| column.computed.is_none()).zip(&batch.columns);
    let broken: Vec<_> = columns.filter(|(column, values)| !column.ty.nullable && values.null_count() > 0).collect();
    if let Some((column, _)) = broken.first().filter(|_| !drops) {
        let message =
            format!("column `{}` of `{}` is NOT NULL, but a row has NULL there", column.name, table.name.text);
        return Err(Error::invalid(message).hint("leave such rows out with WHERE, or fill them in with COALESCE"));
    }
    let Some(whole) = broken.iter().map(|(_, values)| column::is_valid(values)).reduce(|a, b| &a & &b) else {
        return Ok(batch);
    };
    context.rows_with_nulls += (batch.rows - whole.count_set_bits()) as u64;
    batch.filter(&whole)
}
