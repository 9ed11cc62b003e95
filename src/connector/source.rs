//! What the runtime asks of a source. A source is a set of splits, and a split is a sequence of chunks.

use std::task::Waker;
use std::time::Instant;

use crate::data::ChangeBatch;
use crate::error::{DataPlace, Result};
use crate::format::{Block, Damage};

/// A part of a table that has its own order and its own watermark, such as one file.
pub trait Split: Send {
    /// The size of its input in bytes, if that is known.
    fn size(&self) -> Option<u64>;

    /// Must be quick and must not block: the work belongs in the chunk.
    fn poll(&mut self, waker: &Waker) -> Poll;
}

pub type Splits = Vec<Box<dyn Split>>;

pub enum Poll {
    Ready {
        chunk: Box<dyn Chunk>,
        is_last: bool,
    },
    NotBefore(Instant),
    /// The split calls the waker when it has more.
    Waiting,
}

pub trait Chunk: Send {
    /// Runs on any worker, while earlier chunks may still be under way. The rows are a guess until settled.
    fn decode(&mut self) -> ChangeBatch;

    /// Runs after every earlier chunk of the split has settled.
    fn settle(&mut self) -> Result<Settled> {
        Ok(Settled::default())
    }

    /// Where a settled row came from.
    fn place_of_row(&self, _row: usize) -> Option<DataPlace> {
        None
    }

    /// The line of each of these settled rows, which are in rising order. Empty if rows have no lines.
    fn lines_of(&self, _rows: &[usize]) -> Vec<u64> {
        Vec::new()
    }
}

#[derive(Default)]
pub struct Settled {
    /// The true rows, if the guess was wrong.
    pub correction: Option<ChangeBatch>,
    /// How much of the split's size the chunk covered.
    pub bytes: u64,
    pub damage: Damage,
}

impl Settled {
    /// For a chunk of text, which may have had no whole record.
    pub fn of(block: Option<&Block>, corrects: bool, bytes: u64) -> Settled {
        let correction = corrects.then(|| block.map(Block::batch).unwrap_or_default());
        Settled { correction, bytes, damage: block.map(Block::damage).unwrap_or_default() }
    }
}

/// A split of rows that are already made.
pub fn single_batch(batch: ChangeBatch) -> Box<dyn Split> {
    Box::new(Made(batch))
}

struct Made(ChangeBatch);

impl Split for Made {
    fn size(&self) -> Option<u64> {
        Some(0)
    }

    fn poll(&mut self, _: &Waker) -> Poll {
        Poll::Ready { chunk: Box::new(Made(std::mem::take(&mut self.0))), is_last: true }
    }
}

impl Chunk for Made {
    fn decode(&mut self) -> ChangeBatch {
        std::mem::take(&mut self.0)
    }
}
