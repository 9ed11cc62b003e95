//! Turns matches into rows of output, many at a time, and puts those in order.

use std::iter::repeat_n;
use std::ops::Range;

use arrow_array::{ArrayRef, UInt32Array};

use super::attempt::Attempt;
use super::partition::{Instant, Partition};
use super::totals::feed;
use crate::data::{ChangeBatch, MAX_BATCH_ROWS, TextBuilder, column};
use crate::error::Result;
use crate::expr::Expr;
use crate::function::aggregate::Retraction;
use crate::operator::Emit;
use crate::operator::held_rows::HeldRows;
use crate::operator::ids::NONE;
use crate::plan::pattern::{Match, Place, Term, Total, Variable};

/// How many matched rows are gathered at a time.
const MOST_MATCHED_ROWS: usize = 8 * MAX_BATCH_ROWS;
/// How many rows of output wait to be put in order. Overlapping matches can make far more of one batch.
const MOST_OUTPUT_ROWS: usize = 128 * MAX_BATCH_ROWS;

/// When a match became certain, and the number of its first row.
type Rank = (Instant, u64);

struct Found {
    /// Among the matched rows.
    rows: Range<usize>,
    rank: Rank,
    number: i64,
}

pub struct Measures {
    exprs: Vec<Expr>,
    terms: Vec<Term>,
    all_rows: bool,
    names: ArrayRef,
    found: Vec<Found>,
    /// The rows of each match in turn, each with its variable.
    matched: Vec<(u32, Variable)>,
    output: Vec<ChangeBatch>,
    /// For each row of the output.
    ranks: Vec<Rank>,
}

impl Measures {
    pub fn new(pattern: &Match) -> Measures {
        let mut names = TextBuilder::new(pattern.names.len());
        pattern.names.iter().for_each(|name| names.push(name));
        let (exprs, terms, names) = (pattern.measures.clone(), pattern.terms.clone(), names.finish(None));
        let (found, matched, output, ranks) = Default::default();
        Measures { exprs, terms, all_rows: pattern.all_rows, names, found, matched, output, ranks }
    }

    /// Adds a partition's latest match. Its rows must stay in the store until [`Self::finish`].
    pub fn add(&mut self, attempt: &Attempt, partition: &Partition) {
        let start = self.matched.len();
        for (variable, positions) in attempt.runs() {
            self.matched.extend(partition.rows(positions).rev().map(|row| (row.id, variable)));
        }
        self.matched[start..].reverse();
        let rank = (partition.settled, partition.row(attempt.start).map_or(0, |row| row.instant.sequence));
        self.found.push(Found { rows: start..self.matched.len(), rank, number: partition.matches });
    }

    /// Keeps what waits here within bounds.
    pub fn make_room(&mut self, store: &mut HeldRows, now: i64, emit: Emit) -> Result<()> {
        if self.matched.len() >= MOST_MATCHED_ROWS {
            self.compute(store, now)?;
        }
        if self.ranks.len() >= MOST_OUTPUT_ROWS { self.finish(store, now, emit) } else { Ok(()) }
    }

    /// Emits every match so far.
    pub fn finish(&mut self, store: &mut HeldRows, now: i64, emit: Emit) -> Result<()> {
        self.compute(store, now)?;
        if self.output.is_empty() {
            return Ok(());
        }
        let (output, ranks) =
            (ChangeBatch::concat(&std::mem::take(&mut self.output))?, std::mem::take(&mut self.ranks));
        let mut order: Vec<u32> = (0..output.rows as u32).collect();
        order.sort_by_key(|row| ranks[*row as usize]);
        order.chunks(MAX_BATCH_ROWS).try_for_each(|rows| emit(output.take(rows.to_vec())?))
    }

    fn compute(&mut self, store: &mut HeldRows, now: i64) -> Result<()> {
        if self.found.is_empty() {
            return Ok(());
        }
        let ranks = self.each_output(|found| found.rank);
        let terms = self.terms.iter().map(|term| self.term(term, store, now)).collect::<Result<_>>()?;
        let terms = ChangeBatch::inserts(terms, ranks.len());
        let columns = self.exprs.iter().map(|expr| expr.eval(&terms, now)).collect::<Result<_>>()?;
        self.output.push(ChangeBatch::inserts(columns, ranks.len()));
        self.ranks.extend(ranks);
        self.found.clear();
        self.matched.clear();
        Ok(())
    }

    fn outputs_of(&self, found: &Found) -> usize {
        if self.all_rows { found.rows.len() } else { 1 }
    }

    /// A value of its match for each row of output.
    fn each_output<T: Clone>(&self, mut value: impl FnMut(&Found) -> T) -> Vec<T> {
        self.found.iter().flat_map(|found| repeat_n(value(found), self.outputs_of(found))).collect()
    }

    fn term(&self, term: &Term, store: &mut HeldRows, now: i64) -> Result<ArrayRef> {
        match term {
            Term::Column(place, column) => {
                let rows = self.locate(*place).into_iter().map(|row| row.map_or(NONE, |(id, _)| id));
                store.gather_column(*column, &rows.collect::<Vec<_>>())
            }
            Term::Classifier(place) => {
                let variables = self.locate(*place).into_iter().map(|row| row.map(|(_, variable)| u32::from(variable)));
                column::take(&self.names, &variables.collect())
            }
            Term::Total(total) => self.total(total, store, now),
            Term::Number => Ok(column::from_ints(self.each_output(|found| found.number))),
            Term::Time => Ok(column::from_ints(self.each_output(|found| found.rank.0.time))),
        }
    }

    /// The row at a place, for each row of output.
    fn locate(&self, place: Place) -> Vec<Option<(u32, Variable)>> {
        let counts = |row: &(u32, Variable)| place.rows.has(row.1);
        let pick = |rows: &mut dyn DoubleEndedIterator<Item = &(u32, Variable)>| {
            if place.from_first { rows.nth(place.offset) } else { rows.nth_back(place.offset) }.copied()
        };
        if !place.rows.running {
            return self
                .each_output(|found| pick(&mut self.matched[found.rows.clone()].iter().filter(|row| counts(row))));
        }
        let (mut located, mut so_far) = (Vec::with_capacity(self.matched.len()), Vec::new());
        for found in &self.found {
            so_far.clear();
            for row in &self.matched[found.rows.clone()] {
                so_far.extend(counts(row).then_some(*row));
                located.push(pick(&mut so_far.iter()));
            }
        }
        located
    }

    fn total(&self, total: &Total, store: &mut HeldRows, now: i64) -> Result<ArrayRef> {
        // `latest` is, for each matched row, how many rows were fed up to the last of its match, or else zero.
        let (mut rows, mut groups, mut latest) = (Vec::new(), Vec::new(), Vec::new());
        for (found, group) in self.found.iter().zip(0..) {
            let mut fed = 0;
            for (id, variable) in &self.matched[found.rows.clone()] {
                if total.rows.has(*variable) {
                    rows.push(*id);
                    groups.push(group);
                    fed = rows.len() as u32;
                }
                latest.extend(total.rows.running.then_some(fed));
            }
        }
        let mut accumulator = total.call.accumulator(Retraction::Never);
        accumulator.grow(self.found.len());
        if total.rows.running {
            let of_no_rows = accumulator.results(&[0])?;
            let after_each = feed(total, store, (&rows, &groups), now, |changes| accumulator.apply_each(changes))?;
            return column::take(
                &arrow_select::concat::concat(&[&of_no_rows, &after_each])?,
                &UInt32Array::from(latest),
            );
        }
        feed(total, store, (&rows, &groups), now, |changes| accumulator.apply(changes))?;
        let outputs = self.found.iter().zip(0..).flat_map(|(found, group)| repeat_n(group, self.outputs_of(found)));
        accumulator.results(&outputs.collect::<Vec<_>>())
    }
}
