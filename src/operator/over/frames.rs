//! Slides the frames of an OVER along each partition's rows, which are given in order.
//!
//! A row enters a frame once and leaves it once, so the cost for each row does not depend on the frame's length.
//! Those moves are logged, and the accumulators take the log a batch at a time. The state is the accumulators, and
//! the arguments of the rows that are still to enter or leave a frame.

use std::collections::VecDeque;

use arrow_array::ArrayRef;
use arrow_buffer::BooleanBuffer;

use super::position::{self, Position};
use crate::data::{ChangeBatch, RowKind, TypeKind, column};
use crate::error::Result;
use crate::expr::Expr;
use crate::function::aggregate::{AggregateCall, Retraction};
use crate::operator::groups::Groups;
use crate::operator::held_rows::HeldRows;
use crate::operator::ids::NONE;
use crate::plan::over::{Edge, Frame, OverCall};
use crate::sql::ast::RankFunction;

/// Rows are known by how many came before them in their partition.
#[derive(Default)]
struct Partition {
    /// From row `first` on: each one's position, and the number of its arguments.
    rows: VecDeque<(Position, u32)>,
    first: i64,
    /// The first row that has no results yet.
    next: i64,
    /// Of the row before that: its position, its rank and its dense rank.
    previous: (Position, i64, i64),
}

impl Partition {
    #[inline]
    fn end(&self) -> i64 {
        self.first + self.rows.len() as i64
    }

    #[inline]
    fn row(&self, row: i64) -> (Position, u32) {
        self.rows[(row - self.first) as usize]
    }

    /// The first row past an edge of the next row's frame, or for a start the first row not before it. It is no
    /// earlier than `from`.
    #[inline]
    fn seek(&self, edge: Edge, is_end: bool, from: i64) -> i64 {
        match edge {
            Edge::Unbounded => {
                if is_end {
                    self.end()
                } else {
                    from
                }
            }
            Edge::Rows(by) => (self.next + by + i64::from(is_end)).clamp(from, self.end()),
            _ => {
                let limit = position::moved(self.row(self.next).0, edge);
                let is_past = |row: &i64| if is_end { self.row(*row).0 > limit } else { self.row(*row).0 >= limit };
                (from..self.end()).find(is_past).unwrap_or(self.end())
            }
        }
    }
}

/// The rows that have entered and left the frames of any partition.
#[derive(Default)]
struct Moves {
    partitions: Vec<u32>,
    /// [`NONE`] moves no row, and stands where a result is needed all the same.
    rows: Vec<u32>,
    kinds: Vec<RowKind>,
    /// Whether a row's frame is whole after this move.
    shown: Vec<bool>,
}

impl Moves {
    #[inline]
    fn push(&mut self, partition: u32, row: u32, kind: RowKind) {
        self.partitions.push(partition);
        self.rows.push(row);
        self.kinds.push(kind);
        self.shown.push(false);
    }
}

/// The aggregates that have the same frame.
struct Slider {
    frame: Frame,
    groups: Groups,
    /// For each partition, the rows that are in the frame.
    spans: Vec<(i64, i64)>,
    moves: Moves,
}

impl Slider {
    #[inline]
    fn move_to(&mut self, key: u32, partition: &Partition, (start, end): (i64, i64)) {
        let (old_start, old_end) = std::mem::replace(&mut self.spans[key as usize], (start, end));
        (old_start..start.min(old_end)).for_each(|row| self.moves.push(key, partition.row(row).1, RowKind::Delete));
        (old_end.max(start)..end).for_each(|row| self.moves.push(key, partition.row(row).1, RowKind::Insert));
    }

    /// Moves to the frame of the partition's next row. Gives the first row that is still needed.
    #[inline]
    fn slide(&mut self, key: u32, partition: &Partition) -> i64 {
        let ((start, end), logged) = (self.spans[key as usize], self.moves.rows.len());
        let start = partition.seek(self.frame.start, false, start);
        let end = partition.seek(self.frame.end, true, end.max(start));
        self.move_to(key, partition, (start, end));
        if self.moves.rows.len() == logged {
            self.moves.push(key, NONE, RowKind::Insert);
        }
        self.moves.shown.last_mut().into_iter().for_each(|shown| *shown = true);
        if self.frame.start == Edge::Unbounded { end } else { start }
    }

    fn take_results(&mut self, arguments: &mut HeldRows) -> Result<Vec<ArrayRef>> {
        let Moves { partitions, rows, kinds, shown } = std::mem::take(&mut self.moves);
        let batch = ChangeBatch::changes(arguments.gather(&rows)?.columns, kinds);
        let (counted, shown) = (BooleanBuffer::collect_bool(rows.len(), |row| rows[row] != NONE), shown.into());
        self.groups.feed(&batch, &partitions, Some(&counted), |accumulator, changes| {
            accumulator.apply_at(changes, Some(&shown))
        })
    }
}

/// A call, with what is known of its next results.
enum Output {
    /// A slider, and a position among its aggregates.
    Aggregate(usize, usize),
    Shift(Expr, i64, Vec<u32>),
    Place(RankFunction, Vec<i64>),
}

pub struct Frames {
    partitions: Vec<Partition>,
    sliders: Vec<Slider>,
    outputs: Vec<Output>,
    arguments: HeldRows,
    /// Rows that no later frame needs, but that the logs may still name.
    passed: Vec<u32>,
}

impl Frames {
    /// `arguments` are the types of the columns that the calls read.
    pub fn new(calls: &[OverCall], arguments: &[TypeKind]) -> Self {
        let mut framed: Vec<(Frame, Vec<AggregateCall>)> = Vec::new();
        let output = |call: &OverCall| match call.clone() {
            OverCall::Aggregate(call, frame) => {
                let slider = framed.iter().position(|(known, _)| *known == frame).unwrap_or(framed.len());
                framed.extend((slider == framed.len()).then(|| (frame, Vec::new())));
                framed[slider].1.push(call);
                Output::Aggregate(slider, framed[slider].1.len() - 1)
            }
            OverCall::Shift(value, by) => Output::Shift(value, by, Vec::new()),
            OverCall::Place(function) => Output::Place(function, Vec::new()),
        };
        let outputs = calls.iter().map(output).collect();
        let slider = |(frame, calls): (Frame, Vec<AggregateCall>)| {
            let retraction = if frame.start == Edge::Unbounded { Retraction::Never } else { Retraction::OldestFirst };
            Slider { frame, groups: Groups::new(&calls, retraction), spans: Vec::new(), moves: Moves::default() }
        };
        let sliders = framed.into_iter().map(slider).collect();
        Frames { partitions: Vec::new(), sliders, outputs, arguments: HeldRows::new(arguments), passed: Vec::new() }
    }

    /// Keeps rows' arguments, and gives their numbers for [`Self::push`]. Their keys are below `keys`.
    pub fn hold(&mut self, arguments: &[ArrayRef], rows: usize, keys: usize) -> Result<Vec<u32>> {
        self.partitions.resize_with(keys.max(self.partitions.len()), Partition::default);
        for slider in &mut self.sliders {
            slider.spans.resize(self.partitions.len(), (0, 0));
            slider.groups.grow(keys);
        }
        self.arguments.add(&ChangeBatch::inserts(arguments.to_vec(), rows))
    }

    #[inline]
    pub fn push(&mut self, key: u32, position: Position, arguments: u32) {
        self.partitions[key as usize].rows.push_back((position, arguments));
    }

    /// For a row that was held and will not be pushed.
    pub fn discard(&mut self, arguments: u32) {
        self.passed.push(arguments);
    }

    /// The position of a partition's first row without results, and how many rows follow that.
    pub fn next_row(&self, key: u32) -> Option<(Position, i64)> {
        let partition = &self.partitions[key as usize];
        (partition.next < partition.end())
            .then(|| (partition.row(partition.next).0, partition.end() - partition.next - 1))
    }

    /// Works out the results of a partition's next row, all of whose frames have been pushed.
    #[inline]
    pub fn step(&mut self, key: u32) {
        let partition = &mut self.partitions[key as usize];
        let (row, (position, _)) = (partition.next, partition.row(partition.next));
        if row == 0 || position != partition.previous.0 {
            partition.previous = (position, row + 1, partition.previous.2 + 1);
        }
        let mut needed = row + 1;
        for slider in &mut self.sliders {
            needed = needed.min(slider.slide(key, partition));
        }
        for output in &mut self.outputs {
            match output {
                Output::Aggregate(..) => {}
                Output::Shift(_, by, rows) => {
                    let exists = (0..partition.end()).contains(&(row + *by));
                    rows.push(if exists { partition.row(row + *by).1 } else { NONE });
                    needed = needed.min(row + 1 + *by);
                }
                Output::Place(function, places) => places.push(match function {
                    RankFunction::RowNumber => row + 1,
                    RankFunction::Rank => partition.previous.1,
                    RankFunction::DenseRank => partition.previous.2,
                }),
            }
        }
        partition.next += 1;
        while partition.first < needed {
            self.passed.extend(partition.rows.pop_front().map(|(_, arguments)| arguments));
            partition.first += 1;
        }
    }

    /// Empties a partition in the middle of a batch. No frame may be unbounded.
    pub fn restart(&mut self, key: u32) {
        let partition = std::mem::take(&mut self.partitions[key as usize]);
        for slider in &mut self.sliders {
            slider.move_to(key, &partition, (partition.end(), partition.end()));
            slider.spans[key as usize] = (0, 0);
        }
        self.passed.extend(partition.rows.iter().map(|(_, arguments)| arguments));
    }

    /// A column for each call, with a row for each step since the last time.
    pub fn take_results(&mut self) -> Result<Vec<ArrayRef>> {
        let aggregates = self.sliders.iter_mut().map(|slider| slider.take_results(&mut self.arguments));
        let aggregates = aggregates.collect::<Result<Vec<_>>>()?;
        let results = self.outputs.iter_mut().map(|output| match output {
            Output::Aggregate(slider, call) => Ok(aggregates[*slider][*call].clone()),
            Output::Shift(value, _, rows) => value.eval(&self.arguments.gather(&std::mem::take(rows))?, 0),
            Output::Place(_, places) => Ok(column::from_ints(std::mem::take(places))),
        });
        let results = results.collect();
        self.passed.drain(..).for_each(|row| self.arguments.release(row));
        results
    }

    /// Frees partitions, once their results have been taken.
    pub fn forget(&mut self, keys: &[u32]) {
        for key in keys {
            let partition = &mut self.partitions[*key as usize];
            partition.rows.drain(..).for_each(|(_, arguments)| self.arguments.release(arguments));
            // A few rows' room is kept for the next key.
            partition.rows.shrink_to(4);
            *partition = Partition { rows: std::mem::take(&mut partition.rows), ..Partition::default() };
            self.sliders.iter_mut().for_each(|slider| slider.spans[*key as usize] = (0, 0));
        }
        self.sliders.iter_mut().for_each(|slider| slider.groups.clear(keys));
    }

    pub fn size(&self) -> usize {
        let sliders = self.sliders.iter().map(|slider| slider.groups.size() + size_of_val(&slider.spans[..]));
        self.arguments.size() + size_of_val(&self.partitions[..]) + sliders.sum::<usize>()
    }
}
