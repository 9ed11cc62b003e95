//! Evaluates conditions on demand, on whole columns: for all the threads that ask at the same time.

use super::attempt::{Attempts, Thread};
use super::memory::{Layout, Recall};
use super::totals::Totals;
use crate::data::{ChangeBatch, column};
use crate::error::{Error, Result};
use crate::expr::Expr;
use crate::operator::held_rows::HeldRows;
use crate::plan::pattern::{Match, Term, Variable, Variables};

enum Input {
    /// A column, and its row for each question so far.
    Column {
        column: usize,
        recall: Recall,
        rows: Vec<u32>,
    },
    Total(usize),
}

struct Condition {
    expr: Expr,
    inputs: Vec<Input>,
    /// For each question so far: the attempt and the thread that ask.
    askers: Vec<(u32, u32)>,
    /// With aggregates, also the tested row and the thread's group.
    tested: Vec<u32>,
    groups: Vec<u32>,
}

pub struct Conditions {
    each: Vec<Condition>,
    pub totals: Totals,
}

impl Conditions {
    pub fn new(pattern: &Match, layout: &Layout) -> Result<Conditions> {
        let mut conditions = Conditions { each: Vec::new(), totals: Totals::new() };
        for (written, variable) in pattern.conditions.iter().zip(0..) {
            let inputs = written.terms.iter().map(|term| match term {
                Term::Column(place, column) => {
                    Ok(Input::Column { column: *column, recall: layout.recall(*place, variable), rows: Vec::new() })
                }
                Term::Total(total) => Ok(Input::Total(conditions.totals.add(total))),
                _ => Err(Error::internal("a condition reads only columns and aggregates")),
            });
            let (inputs, (askers, tested, groups)) = (inputs.collect::<Result<_>>()?, Default::default());
            conditions.each.push(Condition { expr: written.expr.clone(), inputs, askers, tested, groups });
        }
        Ok(conditions)
    }

    /// Notes that a thread, known by its attempt's position and its own, wants these conditions tested on a row.
    #[inline]
    pub fn ask(&mut self, mut wanted: Variables, asker: (u32, u32), thread: &Thread, tested: u32) {
        while wanted != 0 {
            let condition = &mut self.each[wanted.trailing_zeros() as usize];
            wanted &= wanted - 1;
            condition.askers.push(asker);
            for input in &mut condition.inputs {
                if let Input::Column { recall, rows, .. } = input {
                    rows.push(recall.row(&thread.memory, tested));
                }
            }
            if !self.totals.is_empty() {
                condition.tested.push(tested);
                condition.groups.push(thread.group);
            }
        }
    }

    /// Marks the conditions that hold in the threads that asked. The questions are gone even if it fails.
    pub fn answer(&mut self, attempts: &mut Attempts, store: &mut HeldRows, now: i64) -> Result<()> {
        let answered = (0..self.each.len()).try_for_each(|variable| self.evaluate(variable, attempts, store, now));
        for Condition { inputs, askers, tested, groups, .. } in &mut self.each {
            askers.clear();
            tested.clear();
            groups.clear();
            for input in inputs {
                if let Input::Column { rows, .. } = input {
                    rows.clear();
                }
            }
        }
        answered
    }

    fn evaluate(&mut self, variable: usize, attempts: &mut Attempts, store: &mut HeldRows, now: i64) -> Result<()> {
        let Condition { expr, inputs, askers, tested, groups } = &self.each[variable];
        if askers.is_empty() {
            return Ok(());
        }
        let columns = inputs.iter().map(|input| match input {
            Input::Column { column, rows, .. } => store.gather_column(*column, rows),
            Input::Total(index) => self.totals.values((*index, variable as Variable), (tested, groups), store, now),
        });
        let holds = expr.eval(&ChangeBatch::inserts(columns.collect::<Result<_>>()?, askers.len()), now)?;
        for (attempt, thread) in column::is_true(&holds).set_indices().map(|question| askers[question]) {
            attempts[attempt as usize].threads[thread as usize].truths |= 1 << variable;
        }
        Ok(())
    }
}
