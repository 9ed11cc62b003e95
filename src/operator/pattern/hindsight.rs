//! What a partition's attempts have learnt for those after them. Without it, each row of a long run that ends in no
//! match would go through all the rest again. It is noted at checkpoints, and forgotten as the start passes them.

use std::collections::{BTreeMap, VecDeque};

use super::memory::Memory;

/// Every position that is a multiple of this is a checkpoint.
pub const CHECKPOINT_ROWS: usize = 16;
pub const MOST_DEAD_ENDS_AT_A_ROW: usize = 32;

/// A thread's state and memory.
pub type Signature = (u32, Memory);

#[derive(Default)]
pub struct Hindsight {
    /// By position, the threads that lead to no match.
    dead_ends: BTreeMap<usize, Vec<Signature>>,
    /// A lone thread at one checkpoint after another, while one variable took every row and no match ended. An
    /// attempt that WITHIN cut short leaves no dead end, but the next can go on from where this stops.
    stretch: VecDeque<(usize, Signature)>,
}

impl Hindsight {
    pub fn dead_ends_at(&self, position: usize) -> &[Signature] {
        self.dead_ends.get(&position).map_or(&[], Vec::as_slice)
    }

    #[inline]
    pub fn note_dead_ends(&mut self, trail: &mut Vec<(usize, Signature)>) {
        while let Some((position, signature)) = trail.pop() {
            let known = self.dead_ends.entry(position).or_default();
            known.extend((known.len() < MOST_DEAD_ENDS_AT_A_ROW).then_some(signature));
        }
    }

    /// Where a lone thread is sure to get to. `goes_on` is whether it has kept to the stretch since its last
    /// checkpoint.
    pub fn travel(&mut self, here: (usize, Signature), goes_on: bool) -> (usize, Signature) {
        let index = self.stretch.front().and_then(|(first, _)| here.0.checked_sub(*first));
        if index.and_then(|rows| self.stretch.get(rows / CHECKPOINT_ROWS)) == Some(&here) {
            return self.stretch.back().cloned().unwrap_or(here);
        }
        if !goes_on || self.stretch.back().is_some_and(|(last, _)| last + CHECKPOINT_ROWS != here.0) {
            self.stretch.clear();
        }
        self.stretch.push_back(here.clone());
        here
    }

    #[inline]
    pub fn forget_up_to(&mut self, position: usize) {
        while !self.dead_ends.is_empty()
            && let Some(passed) = self.dead_ends.first_entry().filter(|entry| *entry.key() <= position)
        {
            passed.remove();
        }
        while self.stretch.pop_front_if(|(at, _)| *at <= position).is_some() {}
    }
}
