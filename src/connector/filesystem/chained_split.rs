//! Reads several splits as one, each after the other, for files whose order matters.

use std::collections::VecDeque;
use std::task::Waker;

use crate::connector::{Poll, Split, Splits};

struct ChainedSplit {
    /// Never empty before the last chunk is given.
    remaining: VecDeque<Box<dyn Split>>,
    size: Option<u64>,
}

/// One split, or none if there are none.
pub fn chain(splits: Splits) -> Splits {
    let size = splits.iter().map(|split| split.size()).sum();
    if splits.is_empty() { splits } else { vec![Box::new(ChainedSplit { remaining: splits.into(), size })] }
}

impl Split for ChainedSplit {
    fn size(&self) -> Option<u64> {
        self.size
    }

    fn poll(&mut self, waker: &Waker) -> Poll {
        match self.remaining.front_mut().map_or(Poll::Waiting, |split| split.poll(waker)) {
            Poll::Ready { chunk, is_last: true } => {
                self.remaining.pop_front();
                Poll::Ready { chunk, is_last: self.remaining.is_empty() }
            }
            poll => poll,
        }
    }
}
