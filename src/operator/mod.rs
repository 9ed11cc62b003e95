//! The operators. Each is a state machine that is pushed to: it owns no thread and reads no clock.

mod as_of;
mod expiry;
mod first_row;
mod group_aggregate;
mod groups;
mod held_rows;
mod ids;
mod interval_steps;
mod join;
mod key_table;
mod late_rows;
mod limit;
mod materialize;
mod normalize;
mod over;
mod pattern;
mod per_window;
mod rank;
mod relay;
mod remember;
mod row_steps;
mod session;
mod sort;
mod steps;
mod time_sort;
mod window_aggregate;
mod window_steps;

use crate::data::ChangeBatch;
use crate::error::{Error, Result};
use crate::plan::graph::Head;

pub use ids::NONE;
pub use key_table::KeyTable;
pub use late_rows::LateRows;
pub use sort::SortKeys;
pub use steps::{StepContext, run_steps};

/// Takes an operator's output. It may wait for the consumer, so an operator emits as it goes.
pub type Emit<'a> = &'a mut dyn FnMut(ChangeBatch) -> Result<()>;

/// The watermark that means that the input has ended.
pub const END_OF_INPUT: i64 = i64::MAX;
/// The watermark before any is known.
pub const NO_WATERMARK: i64 = i64::MIN;

/// A stateful operator, or one subtask of it. Times are milliseconds since 1970.
pub trait Operator: Send {
    fn process(&mut self, batch: ChangeBatch, now: i64, emit: Emit) -> Result<()>;

    /// Takes rows of the second input, if there is one.
    fn process_right(&mut self, _batch: ChangeBatch, _now: i64, _emit: Emit) -> Result<()> {
        Err(Error::internal("this operator has one input"))
    }

    /// Emits the net changes that it has held back for a consumer that keeps only the current table. Called before
    /// [`Self::advance`]: always at the end of the input, and after every chunk unless no consumer minds the wait.
    fn flush(&mut self, _emit: Emit) -> Result<()> {
        Ok(())
    }

    /// Gives the watermark of each of two inputs, before each call of [`Self::advance`].
    fn inputs_reached(&mut self, _watermarks: [i64; 2], _emit: Emit) -> Result<()> {
        Ok(())
    }

    /// Called after each chunk of input. Nothing is called after a watermark of [`END_OF_INPUT`].
    fn advance(&mut self, _watermark: i64, _now: i64, _emit: Emit) -> Result<()> {
        Ok(())
    }

    /// How many milliseconds its output's watermark runs behind its input's.
    fn delay(&self) -> i64 {
        0
    }

    /// Whether it will emit nothing more, whatever arrives.
    fn is_done(&self) -> bool {
        false
    }

    /// The rows that it has dropped for being late since it was last asked.
    fn take_late(&mut self) -> LateRows {
        LateRows::default()
    }

    /// Roughly how much memory its state takes.
    fn state_bytes(&self) -> usize {
        0
    }

    /// The last millisecond of the earliest window that has rows and is still open.
    fn next_window_close(&self) -> Option<i64> {
        None
    }
}

/// The operator at the head of a stage. Sources and sinks have none.
pub fn create(head: &Head) -> Result<Option<Box<dyn Operator>>> {
    Ok(Some(match head {
        Head::Scan(_) | Head::SharedScan(_) | Head::Values(..) | Head::Sink => return Ok(None),
        Head::Aggregate { aggregate, sets, delivery, retracts } => match &aggregate.window {
            Some(window) => {
                Box::new(window_aggregate::WindowAggregate::new(aggregate, window.windows.clone(), *retracts)?)
            }
            None => Box::new(group_aggregate::GroupAggregate::new(aggregate, sets, *delivery, *retracts)?),
        },
        Head::Sort { keys, kinds, keep } => Box::new(sort::Sort::new(keys, kinds, *keep)?),
        Head::TimeSort { keys, kinds, lateness } => Box::new(time_sort::TimeSort::new(keys, kinds, *lateness)?),
        Head::PerWindow(windows, head) => Box::new(per_window::PerWindow::new(windows.clone(), head.clone())),
        Head::FirstRow { keys, ttl } => Box::new(first_row::FirstRow::new(keys, *ttl)?),
        Head::AsOf(stage) => as_of::create(stage)?,
        Head::Session(stage) => session::create(stage)?,
        Head::Over(stage) => over::create(stage)?,
        Head::Match(matcher) => pattern::create(matcher)?,
        Head::Join(join) => Box::new(join::Join::new(join)?),
        Head::Rank { rank, kinds, latest_wins, delivery, retracts } => {
            rank::create(rank, kinds, *latest_wins, *delivery, *retracts)?
        }
        Head::Normalize { keys, kinds, drop_duplicates } => {
            Box::new(normalize::Normalize::new(keys, kinds, *drop_duplicates)?)
        }
        Head::Materialize(kinds) => Box::new(materialize::Materialize::new(kinds)?),
        Head::Relay { .. } => Box::new(relay::Relay),
        Head::Limit { offset, count } => Box::new(limit::Limit::new(*offset, *count)),
        Head::Remember { input, exprs } => Box::new(remember::Remember::new(input, exprs)?),
    }))
}
