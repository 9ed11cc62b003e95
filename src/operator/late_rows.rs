//! Counts the rows that came too late, and notes where the first of them came from.

use crate::data::Arrival;

/// How many late rows are listed.
const MOST_LISTED: usize = 1000;

/// The rows that came too far behind the watermark for the operator that they reached.
#[derive(Clone, Debug, Default)]
pub struct LateRows {
    /// How many there were.
    pub rows: u64,
    /// How many milliseconds later the watermark would have had to run for none to be late.
    pub shortfall: i64,
    /// At least the first [`MOST_LISTED`], in no order.
    listed: Vec<Arrival>,
    /// No row from this number on is among the first.
    cutoff: Option<u64>,
    last: Option<u64>,
}

impl LateRows {
    /// Notes a row that would have counted had its watermark been no later than `needed`.
    pub(crate) fn count(&mut self, arrival: Arrival, needed: i64) {
        self.shortfall = self.shortfall.max(arrival.watermark.saturating_sub(needed));
        // The copies that windows and grouping sets make of a row come together, and count as one.
        if self.last.replace(arrival.number) != Some(arrival.number) {
            self.rows += 1;
            self.list(arrival);
        }
    }

    fn list(&mut self, arrival: Arrival) {
        self.listed.extend(self.cutoff.is_none_or(|cutoff| arrival.number < cutoff).then_some(arrival));
        if self.listed.len() == 2 * MOST_LISTED {
            self.listed = self.first();
            self.cutoff = self.listed.get(MOST_LISTED - 1).map(|last| last.number);
        }
    }

    pub(crate) fn add(&mut self, other: LateRows) {
        (self.rows, self.shortfall) = (self.rows + other.rows, self.shortfall.max(other.shortfall));
        other.listed.into_iter().for_each(|arrival| self.list(arrival));
    }

    /// The numbers without the list.
    pub(crate) fn totals(&self) -> LateRows {
        LateRows { rows: self.rows, shortfall: self.shortfall, ..LateRows::default() }
    }

    /// The first rows, in the order in which they were read.
    pub(crate) fn first(&self) -> Vec<Arrival> {
        let mut first = self.listed.clone();
        first.sort_unstable_by_key(|arrival| arrival.number);
        first.dedup_by_key(|arrival| arrival.number);
        first.truncate(MOST_LISTED);
        first
    }
}
