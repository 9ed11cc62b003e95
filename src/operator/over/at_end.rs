//! OVER on input that ends: it holds every row, and at the end sorts them and takes one partition after another.

use std::ops::Range;

use super::frames::Frames;
use super::position::Positions;
use crate::data::{ChangeBatch, MAX_BATCH_ROWS, column};
use crate::error::Result;
use crate::operator::{END_OF_INPUT, Emit, Operator, SortKeys};
use crate::plan::SortKey;
use crate::plan::graph::OverStage;

/// Computes the results of whole partitions.
pub struct WholePartitions {
    order: SortKeys,
    positions: Positions,
    frames: Frames,
    arguments: Range<usize>,
}

impl WholePartitions {
    pub fn new(OverStage { over, kinds, arguments, ties_by_value, .. }: &OverStage) -> Result<Self> {
        let partition = over.partition.iter().map(|column| SortKey::ascending(*column));
        let ties = (arguments.start..kinds.len()).filter(|_| *ties_by_value).map(SortKey::ascending);
        Ok(WholePartitions {
            order: SortKeys::new(&partition.chain(over.keys.iter().copied()).chain(ties).collect::<Vec<_>>(), kinds)?,
            positions: Positions::new(&over.keys, kinds)?,
            frames: Frames::new(&over.calls, &kinds[arguments.clone()]),
            arguments: arguments.clone(),
        })
    }

    /// Gives `take` the rows in order, a part at a time: their positions in `all`, and their passed columns and results.
    pub fn compute(
        &mut self,
        all: &ChangeBatch,
        mut take: impl FnMut(&[u32], ChangeBatch) -> Result<()>,
    ) -> Result<()> {
        let order = self.order.sort(all)?.0;
        let same: Vec<_> = all.columns[..self.arguments.start].iter().map(column::same_value).collect();
        let partitions = order.chunk_by(|a, b| same.iter().all(|same| same(*a as usize, *b as usize)));
        // Small partitions are taken together.
        let (mut keys, mut done) = (Vec::new(), 0);
        for partition in partitions {
            keys.resize(keys.len() + partition.len(), keys.last().map_or(0, |last| last + 1));
            if keys.len() >= MAX_BATCH_ROWS || done + keys.len() == order.len() {
                let rows = &order[done..done + keys.len()];
                self.slide(all.take(rows.to_vec())?, &keys, |start, part| take(&rows[start..start + part.rows], part))?;
                done += std::mem::take(&mut keys).len();
            }
        }
        Ok(())
    }

    fn slide(
        &mut self,
        mut batch: ChangeBatch,
        keys: &[u32],
        mut take: impl FnMut(usize, ChangeBatch) -> Result<()>,
    ) -> Result<()> {
        let all_keys: Vec<u32> = (0..=keys[keys.len() - 1]).collect();
        let held = self.frames.hold(&batch.columns[self.arguments.clone()], batch.rows, all_keys.len())?;
        for ((key, position), arguments) in keys.iter().zip(self.positions.of(&batch)?).zip(held) {
            self.frames.push(*key, position, arguments);
        }
        batch.columns.drain(..self.arguments.end);
        for (keys, start) in keys.chunks(MAX_BATCH_ROWS).zip((0..).step_by(MAX_BATCH_ROWS)) {
            keys.iter().for_each(|key| self.frames.step(*key));
            let mut part = batch.slice(start, keys.len());
            part.columns.extend(self.frames.take_results()?);
            take(start, part)?;
        }
        self.frames.forget(&all_keys);
        Ok(())
    }
}

pub struct OverAtEnd {
    partitions: WholePartitions,
    batches: Vec<ChangeBatch>,
    bytes: usize,
}

impl OverAtEnd {
    pub fn new(stage: &OverStage) -> Result<Self> {
        Ok(OverAtEnd { partitions: WholePartitions::new(stage)?, batches: Vec::new(), bytes: 0 })
    }
}

impl Operator for OverAtEnd {
    fn process(&mut self, batch: ChangeBatch, _: i64, _: Emit) -> Result<()> {
        let batch = batch.detach();
        self.bytes += batch.memory_size();
        self.batches.push(batch);
        Ok(())
    }

    fn advance(&mut self, watermark: i64, _: i64, emit: Emit) -> Result<()> {
        if watermark != END_OF_INPUT || self.batches.is_empty() {
            return Ok(());
        }
        let all = ChangeBatch::concat(&std::mem::take(&mut self.batches))?;
        self.partitions.compute(&all, |_, part| emit(part))
    }

    fn state_bytes(&self) -> usize {
        self.bytes
    }
}
