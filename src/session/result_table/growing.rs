//! The rows of a result that only grows.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Instant;

use super::Slice;
use crate::data::ChangeBatch;

/// How much of a result that only grows is kept: its first rows, and its newest.
const FIRST_ROWS: usize = 1000;
const NEWEST_ROWS: usize = 100_000;
const NEWEST_BYTES: usize = 64 << 20;
/// Batches with fewer rows are copied, so that a few rows do not keep a whole chunk of input alive.
const FEW_ROWS: usize = 1024;

#[derive(Default)]
pub struct Growing {
    first: Vec<(ChangeBatch, Instant)>,
    first_rows: usize,
    /// Each with its size in bytes.
    newest: VecDeque<(ChangeBatch, Instant, usize)>,
    newest_rows: usize,
    newest_bytes: usize,
    dropped: u64,
}

impl Growing {
    pub fn len(&self) -> usize {
        self.first_rows + self.newest_rows
    }

    /// How many rows were let go, and how many kept rows come before them.
    pub fn dropped(&self) -> (u64, usize) {
        (self.dropped, self.first_rows)
    }

    pub fn push(&mut self, batch: &ChangeBatch, now: Instant) {
        let early = batch.rows.min(FIRST_ROWS - self.first_rows);
        if early > 0 {
            self.first.push((batch.slice(0, early).detach(), now));
            self.first_rows += early;
        }
        if early == batch.rows {
            return;
        }
        let rest = batch.slice(early, batch.rows - early);
        let rest = if rest.rows < FEW_ROWS { rest.detach() } else { rest };
        let bytes = rest.memory_size();
        (self.newest_rows, self.newest_bytes) = (self.newest_rows + rest.rows, self.newest_bytes + bytes);
        self.newest.push_back((rest, now, bytes));
        while self.newest.len() > 1 && (self.newest_rows > NEWEST_ROWS || self.newest_bytes > NEWEST_BYTES) {
            let Some((old, _, bytes)) = self.newest.pop_front() else { break };
            (self.newest_rows, self.newest_bytes) = (self.newest_rows - old.rows, self.newest_bytes - bytes);
            self.dropped += old.rows as u64;
        }
    }

    /// Searches from the end, which is where a view mostly is.
    pub fn slice(&self, range: Range<usize>) -> Vec<Slice> {
        let all = self
            .first
            .iter()
            .map(|(batch, time)| (batch, time))
            .chain(self.newest.iter().map(|(batch, time, _)| (batch, time)));
        let (mut end, mut parts) = (self.first_rows + self.newest_rows, Vec::new());
        for (batch, time) in all.rev() {
            let start = end - batch.rows;
            let wanted = range.start.max(start)..range.end.min(end);
            if !wanted.is_empty() {
                parts.push((batch.slice(wanted.start - start, wanted.len()), vec![*time; wanted.len()]));
            }
            end = start;
            if start <= range.start {
                break;
            }
        }
        parts.reverse();
        parts
    }
}
