//! The state of one partition.

use std::collections::VecDeque;

use super::attempt::Attempt;
use super::foresight::Forms;
use super::hindsight::Hindsight;
use crate::error::{Error, Result};

const MAX_WIDTH: usize = 1024;
/// Enough rows for any attempt to reach a checkpoint.
const LEAST_PATIENCE: usize = 40;
/// So many attempts in a row, each of which reads so many rows that the next reads too, are the start of a run whose
/// cost is the square of its length.
const MOST_REREADINGS: u32 = 256;
const MANY_ROWS: usize = 100_000;
/// Room for this many rows is not given back.
const SPARE_ROWS: usize = 16;

/// A place in the order of all partitions' rows.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Instant {
    /// In milliseconds.
    pub time: i64,
    /// A row's number, from 1.
    pub sequence: u64,
}

impl Instant {
    pub fn before_rows_at(time: i64) -> Instant {
        Instant { time, sequence: 0 }
    }
}

#[derive(Clone, Copy)]
pub struct Row {
    /// Its number among the held rows.
    pub id: u32,
    pub instant: Instant,
    pub holding: Forms,
}

/// How far to speculate in a partition, going by what its last round of attempts needed.
#[derive(Clone, Copy)]
pub struct Pace {
    /// How many attempts run side by side.
    pub width: usize,
    /// How many rows one may take before it is known to be needed.
    pub patience: usize,
}

impl Pace {
    /// After a round that moved the start by `rows`. `longest` is the most rows that a needed attempt took for
    /// each row that it moved the start by.
    pub fn adjust(&mut self, rows: usize, longest: usize) {
        self.width = (4 * rows).clamp(1, MAX_WIDTH);
        self.patience = LEAST_PATIENCE.max(2 * longest);
    }
}

pub struct Partition {
    rows: VecDeque<Row>,
    /// The position of the first row that is held, which is where the earliest open attempt starts.
    pub first: usize,
    /// That attempt, if it has begun.
    pub leader: Option<Box<Attempt>>,
    /// When the last of the attempts before it was decided.
    pub settled: Instant,
    pub hindsight: Hindsight,
    pub matches: i64,
    pub pace: Pace,
    rereadings: u32,
    pub is_due: bool,
    /// The number of its last row, while that is held or about to be.
    pub latest: Option<u32>,
}

impl Default for Partition {
    fn default() -> Self {
        Partition {
            rows: VecDeque::new(),
            first: 0,
            leader: None,
            settled: Instant::before_rows_at(i64::MIN),
            hindsight: Hindsight::default(),
            matches: 0,
            pace: Pace { width: 64, patience: LEAST_PATIENCE },
            rereadings: 0,
            is_due: false,
            latest: None,
        }
    }
}

impl Partition {
    #[inline]
    pub fn push(&mut self, row: Row) {
        self.rows.push_back(row);
    }

    #[inline]
    pub fn row(&self, position: usize) -> Option<&Row> {
        self.rows.get(position - self.first)
    }

    /// The rows at these positions, which must be held.
    pub fn rows(&self, positions: std::ops::Range<usize>) -> impl DoubleEndedIterator<Item = &Row> {
        self.rows.range(positions.start - self.first..positions.end - self.first)
    }

    pub fn last(&self) -> Option<&Row> {
        self.rows.back()
    }

    /// Counts an attempt that read this many rows from where the next one starts.
    #[inline]
    pub fn count_rereading(&mut self, rows: usize) -> Result<()> {
        self.rereadings = if rows > MANY_ROWS { self.rereadings + 1 } else { 0 };
        if self.rereadings <= MOST_REREADINGS {
            return Ok(());
        }
        let problem = format!("the pattern reads the same {MANY_ROWS} rows or more again from one row after another");
        Err(Error::invalid(problem).hint("use AFTER MATCH SKIP PAST LAST ROW, or shorten matches with WITHIN"))
    }

    /// Lets go of the rows before a position.
    #[inline]
    pub fn skip_to(&mut self, position: usize, released: &mut Vec<u32>) {
        for _ in self.first..position {
            released.extend(self.rows.pop_front().map(|row| row.id));
        }
        self.first = position;
        self.hindsight.forget_up_to(position);
    }

    /// Tidies up when it can go no further.
    pub fn rest(&mut self) {
        (self.is_due, self.latest) = (false, self.latest.filter(|_| !self.rows.is_empty()));
        if self.rows.capacity() > 4 * self.rows.len() + SPARE_ROWS {
            self.rows.shrink_to(2 * self.rows.len());
        }
    }

    /// Readies an empty partition for another key.
    pub fn reset(&mut self) {
        *self = Partition { rows: std::mem::take(&mut self.rows), ..Partition::default() };
    }
}
